//go:build linux

package faults

import (
	"os"
	"strconv"
	"time"
)

// farJump outlasts long windows and ONCE IDs.
const farJump = 72 * time.Hour

var clockFaults = []fault{jumpAhead, jumpBack, skew}

func jumpAhead(w *world) (heal func()) { return w.jump("clock jumps ahead", farJump) }
func jumpBack(w *world) (heal func())  { return w.jump("clock jumps back", -farJump) }

func (w *world) jump(fault string, offset time.Duration) (heal func()) {
	m := w.victim()
	w.count(fault, m)
	w.setClock(m, offset)
	return func() { w.setClock(m, 0) }
}

// skew sets every clock wrong by up to two seconds, either way.
func skew(w *world) (heal func()) {
	w.count("clock skew")
	for _, m := range w.machines {
		w.setClock(m, time.Duration(w.random.IntN(4000)-2000)*time.Millisecond)
	}
	return func() {
		for _, m := range w.machines {
			w.setClock(m, 0)
		}
	}
}

func (w *world) setClock(m *machine, offset time.Duration) {
	must(w.t, os.WriteFile(m.clockFile+".new", strconv.AppendInt(nil, offset.Milliseconds(), 10), 0o644))
	must(w.t, os.Rename(m.clockFile+".new", m.clockFile))
}
