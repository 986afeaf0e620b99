// Package workload runs clients on every node and records their history: counters, collections,
// transfers, windows, ONCE and SEAL, all mixed in the same pipelines. The commands of feature level 2 join in
// once a node has listed them, so it also runs against release 1 and against a cluster that is being upgraded.
package workload

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"tally/internal/client"
	"tally/test/internal/history"
)

const (
	maxPipeline = 40
	maxAmount   = 1 << 40
)

// A Node is one that clients can connect to, in a process or in the simulation.
type Node interface {
	Connect() (*client.Conn, error)
}

// A Pace says how hard the clients work.
type Pace struct {
	ClientsPerNode int
	MaxPause       time.Duration // between two pipelines of a client
}

// A Workload is safe for concurrent use.
type Workload struct {
	History *history.History

	pace      Pace
	objects   *objects
	onces     onces
	posts     map[Node]*post
	surprised atomic.Pointer[error]
	level2    atomic.Bool
	stop      context.CancelFunc
	clients   sync.WaitGroup
}

// A post is what the clients of one node share.
type post struct {
	readOnly atomic.Bool
	writing  atomic.Int64 // clients whose pipeline may hold a write
	served   atomic.Int64 // pipelines whose last operation succeeded
}

// Start starts the clients. They reconnect until Stop, and the nodes need not run yet.
func Start[N Node](seed uint64, nodes []N, pace Pace) *Workload {
	ctx, stop := context.WithCancel(context.Background())
	w := &Workload{History: history.New(), pace: pace, objects: newObjects(), posts: map[Node]*post{}, stop: stop}
	for _, node := range nodes {
		w.posts[node] = &post{}
	}
	for id := range len(nodes) * pace.ClientsPerNode {
		w.clients.Go(func() { w.runClient(ctx, id, nodes[id/pace.ClientsPerNode], rand.New(rand.NewPCG(seed, uint64(id)))) })
	}
	return w
}

// Stop waits for the replies that are under way.
func (w *Workload) Stop() {
	w.stop()
	w.clients.Wait()
}

// SetReadOnly has a node's clients send only reads that can skip the log.
func (w *Workload) SetReadOnly(node Node, readOnly bool) { w.posts[node].readOnly.Store(readOnly) }

// Writing reports whether a write may be under way through the node.
func (w *Workload) Writing(node Node) bool { return w.posts[node].writing.Load() > 0 }

// Served returns a number that rises while the node serves.
func (w *Workload) Served(node Node) int64 { return w.posts[node].served.Load() }

// Surprise returns the first reply that no fault explains, or nil.
func (w *Workload) Surprise() error {
	if err := w.surprised.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *Workload) surprise(err error) { w.surprised.CompareAndSwap(nil, &err) }

func (w *Workload) runClient(ctx context.Context, id int, node Node, random *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(w.pace.MaxPause) {
		conn, err := node.Connect()
		if err != nil {
			continue
		}
		s := &session{w: w, id: id, conn: conn}
		for ctx.Err() == nil && !s.broken {
			if s.learnLevel(); !s.broken {
				w.runPipeline(s, w.posts[node], random)
			}
			time.Sleep(time.Duration(random.Int64N(int64(w.pace.MaxPause))))
		}
		s.close()
	}
}

func (w *Workload) runPipeline(s *session, p *post, random *rand.Rand) {
	var attempts []attempt
	readOnly := p.readOnly.Load()
	if !readOnly {
		p.writing.Add(1)
		defer p.writing.Add(-1)
		attempts = w.onces.takeUnanswered()
	}
	for _, c := range w.draw(random, readOnly) {
		if c.watched {
			s.swap(c)
		} else {
			attempts = append(attempts, s.begin(c))
		}
	}
	if outputs := s.exchange(attempts...); len(outputs) > 0 && outputs[len(outputs)-1].Outcome == history.Done {
		p.served.Add(1)
	}
}

func (w *Workload) uses(k *kind) bool { return !k.level2 || w.level2.Load() }

// draw picks one call each for some of the lanes.
func (w *Workload) draw(random *rand.Rand, readOnly bool) (calls []call) {
	for _, at := range random.Perm(len(kinds) * lanesPerKind)[:1+random.IntN(maxPipeline)] {
		if !w.uses(&kinds[at%len(kinds)]) {
			continue
		}
		if readOnly || random.IntN(3) == 0 {
			if o := w.objects.forReading(at, random); w.uses(o.kind) && (!readOnly || !o.kind.timed) {
				calls = append(calls, o.read())
			}
			continue
		}
		o := w.objects.forWriting(at)
		write := o.kind.write
		if o.kind.writeAtLevel2 != nil && w.level2.Load() && random.IntN(2) == 0 {
			write = o.kind.writeAtLevel2
		}
		calls = append(calls, o.bind(write(o.key, 1+random.Int64N(maxAmount))))
	}
	if repeat, ok := w.onces.anyAnswered(random); ok && !readOnly && random.IntN(4) == 0 {
		calls = append(calls, repeat)
	}
	return calls
}
