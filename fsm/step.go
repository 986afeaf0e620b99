package fsm

import (
	"iter"

	"tally/fsm/internal/command"
	"tally/internal/wire"
)

// Step is one step of a Request: a command, a WATCH or a transaction. It is valid until the request changes.
type Step struct {
	head    stepHead
	encoded []byte
	lists   []byte // the end of encoded, after the head
}

// Steps yields the request's steps in order.
func (r *Request) Steps() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		in := wire.NewReader(r.steps)
		for range r.count {
			start := in.Rest()
			head := readStepHead(in)
			lists := in.Rest()
			skipLists(in, head.lists)
			if !yield(Step{head, start[:len(start)-in.Len()], lists[:len(lists)-in.Len()]}) {
				return
			}
		}
	}
}

// Sibling gives a request of the same connection that has no steps.
func (r *Request) Sibling() *Request {
	sibling := *r
	sibling.steps = nil
	sibling.Reset()
	return &sibling
}

// AddStep appends a copy of a step of another request.
func (r *Request) AddStep(s Step) {
	r.begin(s.head.kind, s.head.kind == stepUsers || s.head.kind == stepCommand && command.Newest().Timeless(wire.NewReader(s.lists).List(nil)))
	r.steps = append(r.steps, s.encoded[1:]...) // begin has written the kind
}

// Size is the number of bytes that the step takes in a batch.
func (s Step) Size() int { return len(s.encoded) }

// EndedWatch is the watch that the step ends if it runs, or 0.
func (s Step) EndedWatch() uint64 {
	if s.head.kind != stepTransaction {
		return 0
	}
	return s.head.watch
}

// Commands yields the commands that the step runs, each without a ONCE or an ATOMIC around it. A WATCH has none.
// Each is valid until the next.
func (s Step) Commands() iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		for args := range s.asSent() {
			if !command.Unwrap(args, yield) {
				return
			}
		}
	}
}

func (s Step) asSent() iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		if s.head.kind == stepWatch || s.head.kind == stepUsers {
			return
		}
		var args [][]byte
		in := wire.NewReader(s.lists)
		for range s.head.lists {
			if args = in.List(args[:0]); !yield(args) {
				return
			}
		}
	}
}
