package roster

import (
	"context"
	"encoding/json"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/peer"
)

// A prober asks one address for its report, over a connection that it keeps.
type prober struct {
	link     *peer.Link
	addr     string
	question []byte
	conn     *peer.Conn
}

// ask returns the report and about when it was made, or nil if none came.
func (p *prober) ask(ctx context.Context) (*members.Report, time.Time) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reused := p.conn != nil
	report, at := p.attempt(ctx)
	if report == nil && reused {
		return p.attempt(ctx) // the node may just have restarted
	}
	return report, at
}

func (p *prober) attempt(ctx context.Context) (*members.Report, time.Time) {
	if p.conn == nil {
		conn, err := p.link.DialProbe(ctx, p.addr)
		if err != nil {
			return nil, time.Time{}
		}
		p.conn = conn
	}
	sent := time.Now()
	answer, err := p.conn.Call(ctx, peer.MethodDescribe, p.question)
	var report members.Report
	// An answer that was read late, as after this process was frozen, tells the wrong time.
	if err != nil || time.Since(sent) > probeTimeout || json.Unmarshal(answer, &report) != nil {
		p.close()
		return nil, time.Time{}
	}
	return &report, sent.Add(time.Since(sent) / 2)
}

func (p *prober) close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}
