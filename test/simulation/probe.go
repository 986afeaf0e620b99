package simulation

import (
	"errors"
	"strconv"
	"time"

	"tally/internal/client"
)

const probeEvery = 300 * time.Millisecond

// A probe writes rising numbers to a key of its own through one machine, and reads the number that each replaces.
// That shows whether the node serves, and at once whether a write was lost or a refused one was applied.
type probe struct {
	sent, acknowledged int
	refused, inDoubt   map[int]bool
}

func (w *world) probe(m *machine) {
	p := probe{refused: map[int]bool{}, inDoubt: map[int]bool{}}
	for ; ; time.Sleep(probeEvery / 4) {
		if conn, err := m.Connect(); err == nil {
			for p.write(w, m, conn) {
				time.Sleep(probeEvery)
			}
			conn.Close()
		}
	}
}

// write reports whether the connection is still good.
func (p *probe) write(w *world, m *machine, conn *client.Conn) bool {
	sentAt := time.Now()
	// A write that is stuck would hold up the reads of a read-only node.
	if m.condition.Load().readOnly || w.resting.Load() {
		return true
	}
	p.sent++
	before, err := conn.Do("SET", "probe:"+m.name, strconv.Itoa(p.sent), "GET")
	if refusal, answered := errors.AsType[client.Error](err); err != nil {
		p.inDoubt[p.sent] = !answered || refusal.Code() == "UNKNOWN"
		p.refused[p.sent] = !p.inDoubt[p.sent]
		return answered
	}
	found, _ := strconv.Atoi(before.Text)
	switch {
	case p.refused[found]:
		w.violate("a write through %s was refused, and shows", m)
	case found != p.acknowledged && !p.inDoubt[found]:
		w.violate("a write through %s is lost or was applied twice: number %d found %d, not %d", m, p.sent, found, p.acknowledged)
	}
	delete(p.inDoubt, found) // it has been applied, so it must never show again
	p.acknowledged = p.sent
	m.servedAt.Store(sentAt.UnixNano())
	return true
}
