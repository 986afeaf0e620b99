package ledger

import "errors"

// ErrFailed is wrapped by the error of a state machine whose ledger could not be read or written.
var ErrFailed = errors.New("the ledger has failed")

// Unreadable is a Store that drops its writes, and whose reads fail with Cause.
type Unreadable struct{ Cause error }

func (u Unreadable) Get([]byte) ([]byte, bool, error)                    { return nil, false, u.Cause }
func (u Unreadable) Ascend(_, _ []byte, _ func(_, _ []byte) bool) error  { return u.Cause }
func (u Unreadable) Descend(_, _ []byte, _ func(_, _ []byte) bool) error { return u.Cause }
func (Unreadable) Set(_, _ []byte)                                       {}
func (Unreadable) Delete([]byte)                                         {}
func (Unreadable) DeleteRange(_, _ []byte)                               {}
func (Unreadable) Commit() error                                         { return nil }
func (u Unreadable) View() View                                          { return u }
func (Unreadable) Close()                                                {}
