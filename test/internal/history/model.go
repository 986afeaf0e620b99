// Package history records what clients asked and were told, and checks that it is linearizable.
package history

import (
	"fmt"

	"github.com/anishathalye/porcupine"
)

// Values are the two numbers of an object: two keys, two fields, or one counter and 0. Missing is 0.
type Values [2]int64

// Action is what an operation does to its object.
type Action string

// The actions of all workloads.
const (
	Read   Action = "read"   // gives the values
	Add    Action = "add"    // adds Delta unless the object is sealed, and gives the values that it changed
	Swap   Action = "swap"   // adds Delta, and may be applied only if the values are Expected
	Seal   Action = "seal"   // gives the values, which never change again
	Repeat Action = "repeat" // sends an answered ONCE again: changes nothing and gives Expected
	Gone   Action = "gone"   // a read after the object's window has surely ended
)

// Input is a call.
type Input struct {
	Object   string
	Expires  bool // the object may fall back to 0 at any moment, and never comes back from that
	Action   Action
	Delta    Values
	Expected Values
}

// Outcome is what a reply says of a call.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Sealed  Outcome = "sealed"  // refused because of a seal
	Refused Outcome = "refused" // not applied, and never will be
	Unknown Outcome = "unknown" // applied or not
)

// Output is a reply.
type Output struct {
	Outcome Outcome
	Values  Values
}

type state struct {
	values Values
	sealed bool
}

var model = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{state{}} },
	Step: func(before, input, output any) []any {
		s, in, out := before.(state), input.(Input), output.(Output)
		next := s.successors(in, out)
		if in.Expires && s != (state{}) {
			next = append(next, state{}.successors(in, out)...)
		}
		return next
	},
	Equal:             func(a, b any) bool { return a == b },
	DescribeOperation: func(in, out any) string { return describe(in.(Input), out.(Output)) },
	DescribeState:     func(s any) string { return fmt.Sprintf("%+v", s) },
}).ToModel()

// successors returns the states that can follow s, and none if s can't have given out.
func (s state) successors(in Input, out Output) []any {
	after, want := s.apply(in)
	switch {
	case out.Outcome == Unknown && after != s:
		return []any{s, after}
	case out.Outcome == Unknown, out == want:
		return []any{after}
	}
	return nil
}

func (s state) apply(in Input) (state, Output) {
	switch {
	case in.Action == Read:
		return s, Output{Done, s.values}
	case in.Action == Repeat:
		return s, Output{Done, in.Expected}
	case in.Action == Gone:
		return state{}, Output{Outcome: Done}
	case in.Action == Seal:
		return state{s.values, true}, Output{Done, s.values}
	case s.sealed:
		return s, Output{Outcome: Sealed}
	case in.Action == Swap && s.values != in.Expected:
		return s, Output{Outcome: Refused}
	}
	out := Output{Outcome: Done}
	for i, delta := range in.Delta {
		if s.values[i] += delta; delta != 0 && in.Action == Add {
			out.Values[i] = s.values[i]
		}
	}
	return s, out
}

func describe(in Input, out Output) string {
	call := string(in.Action)
	if in.Delta != (Values{}) {
		call += fmt.Sprint(" ", in.Delta)
	}
	if in.Action == Swap || in.Action == Repeat {
		call += fmt.Sprint(" expecting ", in.Expected)
	}
	if out.Outcome == Done {
		return fmt.Sprint(call, " → ", out.Values)
	}
	return fmt.Sprint(call, " → ", out.Outcome)
}
