package consensus

import (
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tally/cluster/internal/members"
)

const logTransfersEvery = 5 * time.Second

// transfers are the snapshots that this node is sending.
type transfers struct {
	mu       sync.Mutex
	underWay []*transfer
}

// A transfer counts what is read from a snapshot.
type transfer struct {
	data      io.Reader
	to        string
	bytes     int64
	sentBytes atomic.Int64
}

func (t *transfer) Read(data []byte) (int, error) {
	n, err := t.data.Read(data)
	t.sentBytes.Add(int64(n))
	return n, err
}

func (ts *transfers) begin(to string, bytes int64, data io.Reader) *transfer {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := &transfer{data: data, to: to, bytes: bytes}
	ts.underWay = append(ts.underWay, t)
	return t
}

func (ts *transfers) end(ended *transfer) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.underWay = slices.DeleteFunc(ts.underWay, func(t *transfer) bool { return t == ended })
}

func (ts *transfers) list() (list []members.Transfer) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.underWay {
		list = append(list, members.Transfer{To: t.to, SentBytes: t.sentBytes.Load(), Bytes: t.bytes})
	}
	return list
}

// A transferLog shows, at both ends, that a snapshot is on its way. One that is quick may go unmentioned.
type transferLog struct{ loggedAt time.Time }

func (l *transferLog) observe(view members.View, log *slog.Logger) {
	if time.Since(l.loggedAt) < logTransfersEvery {
		return
	}
	for _, t := range view.Self.Transfers {
		log.Info("sending a snapshot", "to", view.NameOf(t.To), "progress", t.Progress())
		l.loggedAt = time.Now()
	}
	if t, found := view.TransferTo(view.Self.NodeID); found {
		log.Info("receiving a snapshot", "progress", t.Progress())
		l.loggedAt = time.Now()
	}
}
