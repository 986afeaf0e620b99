package hll

import "slices"

const (
	copiedBytesPerStep = 16

	// PassSteps is the price of a pass over all registers.
	PassSteps = registerCount / 2
)

// Editor works out how a sketch changes, and leaves the stored bytes alone.
type Editor struct {
	// Steps counts the work so far. One is about the time to pass over a run.
	Steps int

	sketch Sketch
	owned  bool       // sketch is a copy, which has changed
	hint   place      // a run at which a search may start
	floor  *Registers // no higher than the sketch's; it saves searching for elements that raise nothing
	raised []ranked   // registers of a dense sketch that is not owned
}

type ranked struct {
	index int
	rank  byte
}

// Edit starts from a sketch, to which about that many elements will be added.
func Edit(s Sketch, elements int) Editor {
	const worthAFloor = 64
	e := Editor{sketch: s}
	if elements >= worthAFloor && !s.Dense() {
		e.floor, e.Steps = new(Registers), PassSteps
	}
	return e
}

func (e *Editor) own() {
	if !e.owned {
		e.sketch, e.owned = slices.Clone(e.sketch), true
		e.Steps += len(e.sketch) / copiedBytesPerStep
	}
}

// Add counts an element.
func (e *Editor) Add(element []byte) error {
	index, rank := locate(element)
	if e.floor != nil {
		if e.floor[index] >= rank {
			return nil
		}
		e.floor[index] = rank
	}
	return e.raise(index, rank)
}

func (e *Editor) raise(index int, rank byte) error {
	if !e.sketch.Dense() {
		if fits, err := e.raiseSparse(index, rank); fits {
			return err
		}
		if err := e.densify(new(Registers)); err != nil {
			return err
		}
	}
	if group := e.sketch[groupAt(index):]; e.owned {
		raiseDense(group, index, rank)
	} else if rank > denseRank(group, index) {
		e.raised = append(e.raised, ranked{index, rank})
	}
	return nil
}

// densify makes the sketch dense, with no register lower than in r.
func (e *Editor) densify(r *Registers) error {
	if err := r.Merge(e.sketch); err != nil {
		return err
	}
	e.sketch, e.owned = r.dense(e.sketch), true
	e.Steps += 2 * PassSteps
	return nil
}

// Merge raises the sketch to r, which it may change. Like Redis, it then always calls the sketch changed.
func (e *Editor) Merge(r *Registers, makeDense bool) error {
	if makeDense || e.sketch.Dense() {
		return e.densify(r)
	}
	e.own()
	e.Steps += PassSteps
	for index, rank := range r {
		if rank == 0 {
			continue
		}
		if err := e.raise(index, rank); err != nil {
			return err
		}
	}
	return nil
}

// Change is a sketch's new bytes: all of them, or some that go over the old ones.
type Change struct {
	Text   []byte // nil if nothing has changed
	Whole  bool
	Offset int
}

// Change gives what has to be stored. always makes it the whole sketch, even if no register has risen.
func (e *Editor) Change(always bool) Change {
	if _, cached := e.sketch.Cached(); always || cached && len(e.raised) > 0 {
		e.own()
	}
	if e.owned {
		e.sketch[staleAt] |= staleBit
		return Change{Text: e.withRaised(e.sketch, 0), Whole: true}
	}
	if len(e.raised) == 0 {
		return Change{}
	}
	from, to := denseBytes, 0
	for _, r := range e.raised {
		from, to = min(from, groupAt(r.index)), max(to, groupAt(r.index)+groupBytes)
	}
	e.Steps += (to - from) / copiedBytesPerStep
	return Change{Text: e.withRaised(slices.Clone(e.sketch[from:to]), from), Offset: from}
}

func (e *Editor) withRaised(part []byte, offset int) []byte {
	for _, r := range e.raised {
		raiseDense(part[groupAt(r.index)-offset:], r.index, r.rank)
	}
	return part
}
