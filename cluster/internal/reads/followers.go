package reads

import (
	"context"

	"tally/fsm"
)

// A lookout watches one journal's end for all readers that wait there, so that an entry which
// changes other keys wakes one goroutine and not each of them.
type lookout struct {
	moved   context.Context // ends when the journal has moved, the last reader has left, or the node stops
	end     context.CancelFunc
	readers int
}

// AfterChange calls wake from another goroutine once a journal no longer ends there, or the node stops.
// The caller must call stop in any case.
func (r *Reader) AfterChange(end fsm.JournalEnd, wake func()) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lookouts[end]
	if l == nil {
		l = &lookout{}
		l.moved, l.end = context.WithCancel(r.ctx)
		r.lookouts[end] = l
		go r.watch(l, end)
	}
	l.readers++
	forget := context.AfterFunc(l.moved, wake)
	return func() {
		forget()
		r.mu.Lock()
		defer r.mu.Unlock()
		if l.readers--; l.readers == 0 {
			l.end()
			delete(r.lookouts, end)
		}
	}
}

func (r *Reader) watch(l *lookout, end fsm.JournalEnd) {
	defer l.end()
	for l.moved.Err() == nil {
		_, applied := r.config.Machine.Progress()
		if r.config.Machine.Moved(end) {
			return
		}
		select {
		case <-applied:
		case <-l.moved.Done():
		}
	}
}
