package fsm

import (
	"tally/fsm/internal/journal"
	"tally/internal/ledger"
)

// A View is the ledger between two entries, with what it takes to read it. Reading it holds up no entry.
type View struct {
	index    uint64
	ledger   ledger.View
	journals journal.Set
	users    Users
}

// View takes a time that does not depend on the size of the data. Close it when done.
func (m *Machine) View() *View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &View{index: m.index, ledger: m.keyspace.Ledger().View(), journals: m.keyspace.Journals().Copy(), users: m.users}
}

// Index is that of the last entry that the view holds.
func (v *View) Index() uint64 { return v.index }

// Ledger is valid until Close.
func (v *View) Ledger() ledger.Reader { return v.ledger }

// Close lets go of the storage that the view holds.
func (v *View) Close() { v.ledger.Close() }
