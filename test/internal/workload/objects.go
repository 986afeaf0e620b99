package workload

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"tally/test/internal/history"
)

const (
	lanesPerKind    = 6
	writesPerObject = 60
)

type object struct {
	key  string
	kind *kind
}

func (o object) bind(c call) call {
	c.input.Object, c.input.Expires = o.key, o.kind.expires
	return c
}

func (o object) read() call {
	return o.bind(call{input: history.Input{Action: history.Read}, commands: [][]string{o.kind.read(o.key)}})
}

// A lane is a series of objects of one kind, of which all clients write the newest. The checker's
// work doubles with each write in doubt, so an object is retired at the first of those.
type lane struct {
	current object
	writes  int
}

type objects struct {
	mu    sync.Mutex
	lanes []lane
	all   []object
}

func newObjects() *objects {
	o := &objects{}
	for i := range len(kinds) * lanesPerKind {
		o.lanes = append(o.lanes, o.open(&kinds[i%len(kinds)]))
	}
	return o
}

// open pads the number in a key, so that none is a prefix of another.
func (o *objects) open(k *kind) lane {
	next := object{fmt.Sprintf("%s-%08d", k.name, len(o.all)), k}
	o.all = append(o.all, next)
	return lane{current: next}
}

func (o *objects) forWriting(at int) object {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := &o.lanes[at]
	if l.writes++; l.writes > writesPerObject {
		*l = o.open(l.current.kind)
	}
	return l.current
}

// forReading is mostly the lane's newest object, and at times any that there has been.
func (o *objects) forReading(at int, random *rand.Rand) object {
	o.mu.Lock()
	defer o.mu.Unlock()
	if random.IntN(5) == 0 {
		return o.all[random.IntN(len(o.all))]
	}
	return o.lanes[at].current
}

func (o *objects) retire(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, l := range o.lanes {
		if l.current.key == key {
			o.lanes[i] = o.open(l.current.kind)
		}
	}
}

// onces are the ONCE calls that any client may send again, through any node.
type onces struct {
	mu         sync.Mutex
	unanswered []attempt
	answered   []call // as repeats
}

func (o *onces) postpone(a attempt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unanswered = append(o.unanswered, a)
}

func (o *onces) remember(a attempt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	input := history.Input{Object: a.input.Object, Action: history.Repeat, Expected: a.op.Output.Values}
	o.answered = append(o.answered, call{input: input, commands: a.commands})
	if a.repeat != nil {
		o.answered = append(o.answered, call{input: input, commands: a.repeat})
	}
}

func (o *onces) takeUnanswered() (taken []attempt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken, o.unanswered = o.unanswered, nil
	return taken
}

func (o *onces) anyAnswered(random *rand.Rand) (call, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.answered) == 0 {
		return call{}, false
	}
	return o.answered[random.IntN(len(o.answered))], true
}
