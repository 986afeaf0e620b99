//go:build linux

package faults

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"tally/test/internal/faultfs"
	"tally/test/internal/rig"
)

var processFaults = []fault{
	func(w *world) func() { return w.kill("kill one", w.pick(1)...) },
	func(w *world) func() { return w.kill("kill two", w.pick(2)...) },
	killAll,
	freeze,
	func(w *world) func() { return w.cutPower("power loss on one", w.victim()) },
	powerLossOnAll,
}

func (w *world) kill(fault string, machines ...*machine) (heal func()) {
	w.count(fault, machines...)
	killAtOnce(machines)
	return func() { w.start(machines...) }
}

func killAll(w *world) (heal func()) { return w.kill("kill all", w.machines...) }

func killAtOnce(machines []*machine) {
	for _, m := range machines {
		m.Signal(syscall.SIGKILL)
	}
	for _, m := range machines {
		m.Kill()
	}
}

func freeze(w *world) (heal func()) {
	m := w.victim()
	w.count("SIGSTOP", m)
	m.Signal(syscall.SIGSTOP)
	return m.Thaw
}

func powerLossOnAll(w *world) (heal func()) { return w.cutPower("power loss on all", w.machines...) }

func (w *world) cutPower(fault string, machines ...*machine) (heal func()) {
	torn := w.random.IntN(2) == 0
	if torn {
		fault += ", torn"
	}
	w.count(fault, machines...)
	for _, m := range machines {
		m.disk.PowerOff()
	}
	killAtOnce(machines)
	for _, m := range machines {
		w.reboot(m, torn)
	}
	return func() { w.start(machines...) }
}

func (w *world) reboot(m *machine, torn bool) {
	m.excuse = "data directory"
	rig.WithoutSpawning(func() {
		if torn {
			must(w.t, m.disk.RebootTorn(w.random.Uint64()))
		} else {
			must(w.t, m.disk.Reboot())
		}
	})
}

// crashAt ends a node just before the first disk operation that moment accepts, with or without
// its power. It starts the nodes that are down once the trap is set.
func (w *world) crashAt(fault string, m *machine, moment func(faultfs.Op) bool) {
	reached, killed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	m.disk.SetHook(func(op faultfs.Op) {
		if moment(op) {
			reach()
			<-killed
		}
	})
	w.start(w.machines...)
	powerLoss := w.random.IntN(2) == 0
	select {
	case <-reached:
		w.count(fault, m)
	case <-time.After(recoveryLimit):
		w.t.Errorf("%s: %s never got that far", fault, m.Name)
	}
	if powerLoss {
		m.disk.PowerOff()
	}
	m.Signal(syscall.SIGKILL)
	m.disk.SetHook(nil)
	close(killed)
	m.Kill()
	if powerLoss {
		w.reboot(m, true)
	}
}

// nth accepts the nth operation that match accepts, and all after it.
func nth(n int, match func(faultfs.Op) bool) func(faultfs.Op) bool {
	var seen atomic.Int64
	return func(op faultfs.Op) bool { return match(op) && seen.Add(1) >= int64(n) }
}

func onSnapshot(op faultfs.Op) bool { return strings.Contains(op.Path, "snapshot") }

func crashInBootstrap(w *world) {
	w.crashAt("crash in bootstrap", w.victim(), nth(1+w.random.IntN(40), func(faultfs.Op) bool { return true }))
}

func crashInSnapshot(w *world) {
	w.crashAt("crash in a snapshot", w.victim(), nth(1+w.random.IntN(4), onSnapshot))
}

// crashInCompaction aims at the writes to the log that follow a new snapshot.
func crashInCompaction(w *world) {
	var renamed atomic.Bool
	w.crashAt("crash in compaction", w.victim(), nth(1+w.random.IntN(12), func(op faultfs.Op) bool {
		if op.Kind == faultfs.Rename && onSnapshot(op) {
			renamed.Store(true)
		}
		return renamed.Load() && strings.Contains(op.Path, "log")
	}))
}

// crashInInstall relies on an empty node's first snapshot being the leader's.
func crashInInstall(w *world) {
	m := w.victim()
	w.wipe(m)
	w.crashAt("crash in a snapshot install", m, nth(1+w.random.IntN(4), onSnapshot))
	w.verify()
}

// wipe is the runbook for a lost volume, up to starting the node.
func (w *world) wipe(m *machine) {
	w.count("wiped node", m)
	m.Kill()
	m.Wipe()
	m.Expect = 0
}

func killInReplacement(w *world) {
	pair := w.pick(2)
	w.wipe(pair[1])
	w.start(pair[1])
	w.linger(0, time.Second)
	w.kill("kill in a replacement", pair[0])()
	w.verify()
}

func killInDemotion(w *world) {
	pair := w.pick(2)
	through, demoted := pair[0], pair[1]
	args := slices.Concat(through.Prefix, []string{through.Binary, "member", "demote", demoted.Name, "--addr", through.Addr(), "--timeout", "5s"})
	command := rig.Spawn(w.t, "member demote", rig.Command{Args: args})
	w.linger(10*time.Millisecond, 150*time.Millisecond)
	w.kill("kill in a demotion", w.leader)()
	command.Wait()
	w.awaitService()
	w.mustCLI(through, "member", "promote", demoted.Name)
	w.verify()
}

// startCopy runs a copy of a data directory on another machine, beside its original.
func startCopy(w *world) {
	pair := w.pick(2)
	original, neighbor := pair[0], pair[1]
	twin := rig.NewNode(w.t, original.Name, original.Flags...)
	twin.Binary, twin.Host, twin.Prefix, twin.Seeds = original.Binary, neighbor.Host, neighbor.Prefix, original.Seeds
	original.Kill()
	must(w.t, os.CopyFS(twin.DataDir, os.DirFS(original.DataDir)))
	w.awaitService()
	w.count("copied directory", original)
	twin.Start()
	w.expectStop(twin.Wait(), "copy")
}

// expectStop requires a failure with one line of reason and no stack trace.
func (w *world) expectStop(result rig.Result, word string) {
	_, reason, _ := strings.Cut(result.Stderr, "tally: error: ")
	if result.Code <= 0 || strings.Count(reason, "\n") != 1 || !strings.Contains(reason, word) || strings.Contains(result.Stderr, "goroutine ") {
		w.t.Fatalf("want one last line that mentions %q, got %v", word, result)
	}
	w.note("stopped: %s", strings.TrimSpace(reason))
}
