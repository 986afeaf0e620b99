package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"
)

// Limits of a Load.
const (
	MaxClients  = 10_000
	MaxPipeline = 10_000
	MaxRate     = 100_000_000
	MaxDuration = 12 * time.Hour
)

const progressInterval = 200 * time.Millisecond

// A Load says how hard clients press.
type Load struct {
	Clients  int // spread evenly over the addresses
	Pipeline int // commands that a client sends before it reads their replies
	Duration time.Duration
	Rate     int  // commands a second from all clients together; 0 is as fast as replies come
	Wait     bool // ends each pipeline of writes with WAIT 1 0

	Progress func(elapsed time.Duration) // optional
}

// Validate names the first setting that is out of range.
func (l Load) Validate() error {
	switch {
	case l.Clients < 1 || l.Clients > MaxClients:
		return fmt.Errorf("--clients must be from 1 to %d", MaxClients)
	case l.Pipeline < 1 || l.Pipeline > MaxPipeline:
		return fmt.Errorf("--pipeline must be from 1 to %d", MaxPipeline)
	case l.Duration <= 0 || l.Duration > MaxDuration:
		return fmt.Errorf("--duration must be above zero and at most %v", MaxDuration)
	case l.Rate < 0 || l.Rate > MaxRate:
		return fmt.Errorf("--rate must be from 0 to %d", MaxRate)
	}
	return nil
}

// Outcomes count commands by what became of them.
type Outcomes struct {
	Acknowledged int64 `json:"acknowledged"`
	Refused      int64 `json:"refused"` // TRYAGAIN: not applied
	Unknown      int64 `json:"unknown"` // UNKNOWN, or the connection broke: perhaps applied
	Unsent       int64 `json:"unsent"`  // due at the fixed rate, but the client was still behind when time ran out
}

func (o *Outcomes) add(other Outcomes) {
	o.Acknowledged += other.Acknowledged
	o.Refused += other.Refused
	o.Unknown += other.Unknown
	o.Unsent += other.Unsent
}

// Latency runs from a pipeline's start, at a fixed rate its intended start, to its last reply or its failure.
type Latency struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

// A Result is what one run measured.
type Result struct {
	Outcomes
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"per_second"` // acknowledged commands
	LatencyMs Latency `json:"latency_ms"`
}

// A run is what the clients share.
type run struct {
	Load
	counters *Counters
	start    time.Time

	mu          sync.Mutex
	outcomes    Outcomes
	latenciesUs *hdr.Histogram
}

// Run applies the load until its time is up or ctx ends, and waits for the replies that are due.
// An error reply other than TRYAGAIN and UNKNOWN ends it with that error.
func (s *Counters) Run(ctx context.Context, load Load) (Result, error) {
	if err := load.Validate(); err != nil {
		return Result{}, err
	}
	r := &run{Load: load, counters: s, latenciesUs: hdr.New(1, (2 * MaxDuration).Microseconds(), 3)}
	r.Wait = r.Wait && s.Workload != Get
	senders := make([]*sender, load.Clients)
	for i := range senders {
		senders[i] = &sender{run: r, index: i, command: s.newCommand()}
		defer senders[i].disconnect()
		var err error
		if senders[i].conn, err = s.dial(ctx, i); err != nil {
			return Result{}, fmt.Errorf("client %d: %w", i+1, err)
		}
	}

	r.start = time.Now()
	ctx, cancel := context.WithTimeout(ctx, load.Duration)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, sender := range senders {
		group.Go(func() error { return sender.send(ctx) })
	}
	for sleep(ctx, progressInterval) {
		if load.Progress != nil {
			load.Progress(time.Since(r.start))
		}
	}
	err := group.Wait()
	if s.Workload != Get {
		s.atLeast += r.outcomes.Acknowledged
		s.atMost += r.outcomes.Acknowledged + r.outcomes.Unknown
	}
	if err == nil && r.outcomes.Acknowledged == 0 {
		err = errors.New("no command was acknowledged")
	}
	return r.result(), err
}

func (r *run) record(outcomes Outcomes, latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes.add(outcomes)
	commands := outcomes.Acknowledged + outcomes.Refused + outcomes.Unknown + outcomes.Unsent
	_ = r.latenciesUs.RecordValues(min(latency, MaxDuration).Microseconds(), commands) // fails only out of range
}

func (r *run) result() Result {
	seconds := time.Since(r.start).Seconds()
	ms := func(percentile float64) float64 { return float64(r.latenciesUs.ValueAtPercentile(percentile)) / 1000 }
	return Result{
		Outcomes:  r.outcomes,
		Seconds:   seconds,
		PerSecond: float64(r.outcomes.Acknowledged) / seconds,
		LatencyMs: Latency{P50: ms(50), P99: ms(99), P999: ms(99.9), Max: ms(100)},
	}
}

func sleep(ctx context.Context, d time.Duration) (goOn bool) {
	if d <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
