package submit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/timing"
	"tally/fsm"
	"tally/internal/wire"
)

// A modelNode is one node's link to a log in which commands take virtual time. Running real endless scripts by
// the hundred would take minutes; test/limits does that. A command with an argument "ms=N" takes N ms.
type modelNode struct {
	batcher *Batcher
	busyTil *atomic.Int64 // shared by the nodes: when the log's last entry will have been applied, in Unix ns
	applied map[*fsm.Request]bool
	mu      sync.Mutex

	payload, result []byte // of the last batch, for a resend
	doneAt          time.Time
}

const (
	modelEntryBudget = 60 * time.Millisecond
	modelPerMiB      = 15 * time.Millisecond
)

func modelCost(request *fsm.Request) (cost time.Duration) {
	for step := range request.Steps() {
		for args := range step.Commands() {
			for _, arg := range args {
				if _, text, ok := bytes.Cut(arg[:min(len(arg), 64)], []byte("ms=")); ok {
					ms, _ := strconv.Atoi(string(text))
					cost += time.Duration(ms) * time.Millisecond
				}
			}
		}
	}
	return cost
}

func (n *modelNode) Call(ctx context.Context, _ string, _ link.Method, payload []byte) ([]byte, error) {
	if n.batcher == nil {
		return []byte{byte(fsm.OutcomeApplied), 0}, nil // the registration
	}
	if !bytes.Equal(payload, n.payload) {
		n.payload = payload
		took := n.apply() + batchTime + time.Duration(len(payload))*modelPerMiB>>20
		for {
			busyTil := n.busyTil.Load()
			n.doneAt = time.Unix(0, max(busyTil, time.Now().UnixNano())).Add(took)
			if n.busyTil.CompareAndSwap(busyTil, n.doneAt.UnixNano()) {
				break
			}
		}
	}
	if !timing.SleepUnless(ctx.Done(), time.Until(n.doneAt)) {
		return nil, ctx.Err()
	}
	return n.result, nil
}

func (n *modelNode) apply() (work time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	b := n.batcher
	n.result = wire.AppendCount([]byte{byte(fsm.OutcomeApplied)}, b.sent)
	for i := range b.sent {
		request, ran := &b.marker, 0
		if i < len(b.taken) {
			request = b.taken[i].request
		}
		if work < modelEntryBudget {
			ran, n.applied[request] = request.Len(), true
			work += modelCost(request)
		}
		n.result = wire.AppendString(wire.AppendCount(wire.AppendCount(n.result, ran), 0), strings.Repeat("+OK\r\n", ran))
	}
	return work
}

// execute also checks that a request which is said not to be applied wasn't.
func (n *modelNode) execute(t *testing.T, request *fsm.Request) error {
	_, err := n.batcher.Execute(request, time.Now().Add(timeout))
	n.mu.Lock()
	defer n.mu.Unlock()
	if errors.Is(err, fsm.ErrNotApplied) && n.applied[request] {
		t.Error("an applied request was said not to be")
	}
	delete(n.applied, request)
	return err
}

func startModel(t *testing.T, nodes int) (model []*modelNode) {
	var busyTil atomic.Int64
	for range nodes {
		n := &modelNode{busyTil: &busyTil, applied: map[*fsm.Request]bool{}}
		n.batcher = startBatcher(t, n, func() bool { return false }, nil)
		model = append(model, n)
	}
	return model
}

func fromPort(port int, request *fsm.Request) *fsm.Request {
	copied := *request
	copied.ClientAddr = netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))
	return &copied
}

func padding(bytes int) string { return strings.Repeat("x", bytes) }

func numbered(i int) string { return "k" + strconv.Itoa(i) }

// A modelClient makes the request that has that number in the whole test.
type modelClient func(i int) *fsm.Request

func always(lines ...string) modelClient {
	request := requestOf(lines...)
	return func(int) *fsm.Request { return request }
}

func varying(format string) modelClient {
	return func(i int) *fsm.Request { return requestOf(fmt.Sprintf(format, i)) }
}

// A crowd is clients that send one request after another.
type crowd struct {
	t                *testing.T
	running          *sync.WaitGroup
	serial           *atomic.Int64
	until            time.Time
	answered, failed *atomic.Int64
}

func newCrowd(t *testing.T, d time.Duration) crowd {
	return crowd{t, new(sync.WaitGroup), new(atomic.Int64), time.Now().Add(d), new(atomic.Int64), new(atomic.Int64)}
}

func (c crowd) apart() crowd {
	c.answered, c.failed = new(atomic.Int64), new(atomic.Int64)
	return c
}

func (c crowd) add(n *modelNode, client modelClient, reconnects bool, pause time.Duration) {
	port := int(c.serial.Add(1))
	c.running.Go(func() {
		for ; time.Now().Before(c.until); time.Sleep(pause) {
			i := int(c.serial.Add(1))
			if reconnects {
				port = i
			}
			if n.execute(c.t, fromPort(port, client(i))) == nil {
				c.answered.Add(1)
			} else {
				c.failed.Add(1)
			}
		}
	})
}

func TestLightClientsGetNoErrorBesideHeavyOnes(t *testing.T) {
	lights := []modelClient{always("INCR n"), varying("ONCE %d INCR n"), varying("GET %d"), varying("EVAL cheap 1 %d"), varying("EVALSHA cheap 1 %d")}
	for name, heavy := range map[string]modelClient{
		"endless scripts":       always("EVAL while,ms=200 0"),
		"ever new scripts":      varying("EVAL while,%d,ms=200 0"),
		"EVALSHA":               varying("EVALSHA ms=200 1 %d"),
		"a cheap script's args": always("EVALSHA cheap 0 ms=200"),
		"under ONCE":            varying("ONCE %d EVAL while,ms=200 0"),
		"half an entry each":    always("EVAL while,ms=35 0"),
		"transactions":          always("MULTI INCR n;EVAL while,ms=150 0;EVAL while,ms=150 0;EVAL while,ms=150 0"),
		"KEYS":                  always("KEYS ms=400"),
		"huge GETs":             always("GET ms=100"),
		"large SETs":            always("SET k " + padding(2*maxBatchBytes) + " ms=200"),
		"full pipelines":        always(strings.Repeat("DEL "+padding(1000)+"\n", 128) + "DEL ms=5"),
	} {
		for _, nodes := range []int{1, 3} {
			for _, reconnects := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%d nodes/reconnecting=%t", name, nodes, reconnects), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { crowdOut(t, startModel(t, nodes), heavy, lights, reconnects) })
				})
			}
		}
	}
}

func crowdOut(t *testing.T, model []*modelNode, heavy modelClient, lights []modelClient, reconnects bool) {
	const lightPause = 50 * time.Millisecond
	heavies := newCrowd(t, 15*time.Second)
	early, late := heavies.apart(), heavies.apart()
	for _, light := range lights {
		early.add(model[0], light, false, lightPause)
	}
	time.Sleep(time.Second)
	for i := range 64 * len(model) {
		heavies.add(model[i%len(model)], heavy, reconnects, 0)
	}
	time.Sleep(time.Second)
	for _, light := range append(lights, always("EVAL another 0")) {
		late.add(model[len(model)-1], light, true, lightPause)
	}
	heavies.running.Wait()
	if early.failed.Load() > 0 || late.failed.Load() > 0 || heavies.answered.Load() < 10 {
		t.Errorf("%d errors for light clients that came first, %d for new ones; %d heavy requests were answered",
			early.failed.Load(), late.failed.Load(), heavies.answered.Load())
	}
}

func TestEachKindOfHeavyRequestMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, all := startModel(t, 1)[0], newCrowd(t, 30*time.Second)
		all.add(n, always("INCR n"), false, 10*time.Millisecond)
		kinds := map[string]crowd{}
		for _, command := range []string{"EVAL while,ms=150 0", "GET ms=70", "SET k " + padding(4*maxBatchBytes)} {
			kinds[command] = all.apart()
			for range 16 {
				kinds[command].add(n, always(command), false, 0)
				time.Sleep(50 * time.Millisecond)
			}
		}
		all.running.Wait()
		for command, kind := range kinds {
			if kind.answered.Load() < 5 {
				t.Errorf("%.20s was answered %d times", command, kind.answered.Load())
			}
		}
	})
}

func TestAHeavyClientThatIsAloneNeverRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startModel(t, 1)[0]
		for range 5 {
			started := time.Now()
			if err := n.execute(t, requestOf("EVAL while,ms=2000 0")); err != nil || time.Since(started) > 2010*time.Millisecond {
				t.Fatalf("got %v after %s", err, time.Since(started))
			}
		}
	})
}
