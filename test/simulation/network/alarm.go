package network

import (
	"sync"
	"time"
)

// An alarm lets one goroutine sleep until a moment that others can bring forward. A message under way
// thus wakes its reader once, when it arrives. All calls are made under the network's lock.
type alarm struct {
	timer    *time.Timer
	sleeping bool
	at       time.Time // zero for never
}

// sleep gives up the lock until the alarm rings, at the latest at the earlier of two times. Zero is never.
func (a *alarm) sleep(lock *sync.Mutex, first, second time.Time) {
	if a.timer == nil {
		a.timer = time.NewTimer(time.Hour)
	}
	a.timer.Stop()
	a.sleeping, a.at = true, time.Time{}
	a.ringBy(first)
	a.ringBy(second)
	lock.Unlock()
	<-a.timer.C
	lock.Lock()
	a.sleeping = false
}

func (a *alarm) ringBy(at time.Time) {
	if a.sleeping && !at.IsZero() && (a.at.IsZero() || at.Before(a.at)) {
		a.at = at
		a.timer.Reset(time.Until(at))
	}
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }
