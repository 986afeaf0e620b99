package consensus

import (
	"io"
	"time"
)

func (c *compactor) pace(sink io.Writer) io.Writer {
	return &pacedWriter{sink: sink, compactor: c, began: c.total(), due: c.limit(), resumed: time.Now()}
}

// pacedWriter rests for four times as long as it has worked, so that a snapshot leaves most of a core to
// clients, unless the log grows too fast for that or room is short. It gives up before the disk is full.
type pacedWriter struct {
	*compactor
	sink       io.Writer
	began, due backlog
	resumed    time.Time
}

func (p *pacedWriter) Write(data []byte) (int, error) {
	if err := p.Reserve.Draft(int64(len(data))); err != nil {
		return 0, err
	}
	hurry := p.Reserve.Low() || p.total().since(p.began).shareOf(p.due) > 0.5
	if worked := time.Since(p.resumed); worked > time.Millisecond/2 && !hurry {
		time.Sleep(4 * min(worked, 2*time.Millisecond))
		p.resumed = time.Now()
	}
	return p.sink.Write(data)
}
