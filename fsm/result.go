package fsm

import (
	"fmt"

	"tally/internal/wire"
)

// Outcome says what became of a proposal.
type Outcome uint8

// The outcomes. With any but OutcomeApplied, the proposal had no effect.
const (
	// OutcomeApplied is also given for a batch or registration that had been applied before.
	OutcomeApplied Outcome = iota
	// OutcomeSuperseded means that a later batch of the origin, or a later boot of the member, came first.
	OutcomeSuperseded
	// OutcomeUnknownOrigin means that the batch's origin was never registered, or has ended.
	OutcomeUnknownOrigin
	// OutcomeRemoved means that the registering ID was removed from the cluster.
	OutcomeRemoved
	// OutcomeRefused means a full member table, a member below the cluster's feature level, a proposal above
	// that level, an EndWatches of an unknown member, or a SetRole or RaiseLevel that would change nothing or
	// is not allowed.
	OutcomeRefused
)

// Result is the state machine's answer to a proposal.
type Result struct {
	Outcome Outcome
	// Responses has one for each request of an applied batch. The first request runs at least one step.
	Responses []Response
}

// DecodeResult reads what Machine.Apply or Machine.Read returned. The replies point into result.
func DecodeResult(result []byte) (Result, error) {
	in := wire.NewReader(result)
	decoded := Result{Outcome: Outcome(in.Below(int(OutcomeRefused) + 1))}
	if n := in.Count(); n > 0 {
		decoded.Responses = make([]Response, n)
	}
	for i := range decoded.Responses {
		decoded.Responses[i] = Response{Ran: in.Count(), DB: in.Below(Databases), Replies: in.Bytes()}
	}
	if err := in.Finish(); err != nil {
		return Result{}, fmt.Errorf("result: %w", err)
	}
	return decoded, nil
}

func (r Result) encode() []byte {
	const headBytes = 8
	size := headBytes
	for _, response := range r.Responses {
		size += headBytes + len(response.Replies)
	}
	out := wire.AppendCount(append(make([]byte, 0, size), byte(r.Outcome)), len(r.Responses))
	for _, response := range r.Responses {
		out = wire.AppendCount(wire.AppendCount(out, response.Ran), response.DB)
		out = wire.AppendBytes(out, response.Replies)
	}
	return out
}
