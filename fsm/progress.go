package fsm

import (
	"tally/fsm/internal/command"
	"tally/internal/reply"
)

// Progress gives the index of the last entry applied, and a channel that is closed when the state next changes.
// It does not wait for an entry that is being applied.
func (m *Machine) Progress() (index uint64, moved <-chan struct{}) {
	m.summaryMu.Lock()
	defer m.summaryMu.Unlock()
	if m.moved == nil {
		m.moved = make(chan struct{})
	}
	return m.summary.stats.Index, m.moved
}

// announceProgress needs summaryMu. It costs nothing while nobody waits.
func (m *Machine) announceProgress() {
	if m.moved != nil {
		close(m.moved)
		m.moved = nil
	}
}

// AddIndexQuery appends a step that asks for the index of the state that answers it. The step is Timeless, so the
// leader answers it like any read. ParseIndex reads the reply.
func (r *Request) AddIndexQuery() { r.Add(command.IndexQuery()) }

// ParseIndex reads the reply to AddIndexQuery's step. Level 1 does not know the step, and gives 0.
func ParseIndex(encoded []byte) uint64 {
	if element, _ := reply.Next(encoded); element.Kind == reply.KindInt {
		return uint64(element.Int)
	}
	return 0
}
