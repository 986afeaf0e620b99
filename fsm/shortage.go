package fsm

import (
	"bytes"

	"tally/fsm/internal/command"
	"tally/internal/reply"
)

// Growth is what a step's text says about whether it is refused while the cluster is short of disk.
type Growth uint8

// A step with several commands has the last of these that fits any of them.
const (
	// GrowthNone is for reads, deletes and the like, which are served.
	GrowthNone Growth = iota
	// GrowthByScript is for a script that is refused if it comes to a write that grows the data.
	GrowthByScript
	// GrowthUnlessScriptRepeats is GrowthByScript for a script that may call ONCE: its text is not at hand, or has that word.
	GrowthUnlessScriptRepeats
	// GrowthUnlessRepeat is for ONCE, which is refused unless its ID is known.
	GrowthUnlessRepeat
	// GrowthCertain is for a step that is refused in every state.
	GrowthCertain
)

// Growth classifies the step.
func (s Step) Growth() (growth Growth) {
	for args := range s.asSent() {
		cmd, errorText := Check(args)
		switch {
		case errorText != "":
		case cmd.GrowsWith(args), s.head.kind == stepTransaction && cmd.AbortsTransaction():
			return GrowthCertain
		case cmd.Name() == "once":
			growth = GrowthUnlessRepeat
		case cmd.Name() == "evalsha", cmd.Name() == "eval" && mentionsOnce(args[1:]):
			return GrowthUnlessScriptRepeats
		case cmd.Name() == "eval", cmd.Name() == "script|load":
			return GrowthByScript
		}
	}
	return growth
}

// mentionsOnce looks for ONCE in a script's source, and among the arguments that it may pass on as a command.
func mentionsOnce(sourceAndArgs [][]byte) bool {
	word := []byte("once")
	for _, arg := range sourceAndArgs[1:] {
		if bytes.EqualFold(arg, word) {
			return true
		}
	}
	return bytes.Contains(bytes.ToLower(sourceAndArgs[0]), word)
}

// AppendDiskRefusal appends the reply that the state machine gives when it refuses the step for lack of disk.
func (s Step) AppendDiskRefusal(out []byte) []byte {
	if s.head.kind == stepTransaction {
		return reply.Error(out, "EXECABORT Transaction discarded because of: "+command.DiskLowText)
	}
	return reply.Error(out, command.DiskLowText)
}

// maxProbeBytes bounds a probe. The IDs of a longer transaction are left unasked.
const maxProbeBytes = 16 << 10

// OnceVerdict is what a probe has found.
type OnceVerdict uint8

// The verdicts.
const (
	OnceNotShort OnceVerdict = iota // the leader is refusing nothing
	OnceKnown                       // it is refusing new IDs, but these are known
	OnceNew                         // it would have refused the step
)

// AddOnceProbe appends two small steps that change nothing, and ask whether the ONCE IDs of s are known.
// ReadOnceProbe reads their replies.
//
// They rely on the order of ONCE's checks: a new ID is refused for lack of room before the command is looked
// at, and a read is refused after that. The second step asks about the empty ID, which is never known.
func (r *Request) AddOnceProbe(s Step) {
	ask := func(id []byte) [][]byte {
		const tooLongForAnID = 257
		return [][]byte{[]byte("ONCE"), id[:min(len(id), tooLongForAnID)], []byte("DBSIZE")}
	}
	var questions Transaction
	for args := range s.asSent() {
		if cmd, errorText := Check(args); errorText != "" || questions.Size() > maxProbeBytes {
			break
		} else if cmd.Name() == "once" {
			questions.Add(ask(args[1]))
		} else if cmd.Name() == "select" && len(args[1]) < maxProbeBytes {
			questions.Add(args)
		}
	}
	r.AddTransaction(&questions, 0, 0)
	r.Add(ask(nil))
}

// ReadOnceProbe reads the replies to AddOnceProbe's steps.
func ReadOnceProbe(replies []byte) OnceVerdict {
	ids, emptyID := reply.Cut(replies)
	switch refusal := []byte(command.DiskLowText); {
	case !bytes.Contains(emptyID, refusal):
		return OnceNotShort
	case bytes.HasPrefix(ids, []byte("-EXECABORT")) && bytes.Contains(ids, refusal):
		return OnceNew
	}
	return OnceKnown
}

// Repeat answers an encoded Batch of ONCE commands as a cluster that is short of disk would, and so changes
// nothing. ok is false if the batch holds anything else, or until this replica has applied the batch of that
// origin and sequence. So if that one was sent after the commands arrived, their replies are not stale.
func (m *Machine) Repeat(batch []byte) (result []byte, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.release()
	p := &m.proposal
	if p.decode(batch) != nil || !p.kind.isBatch() {
		return nil, false
	}
	if at := m.roster.indexOfOrigin(p.batch.Origin); at < 0 || m.roster.origins[at].sequence < p.batch.Sequence {
		return nil, false
	}
	for _, request := range p.requests {
		for step := range (&Request{steps: request.steps, count: request.count}).Steps() {
			if !step.IsOnce() {
				return nil, false
			}
		}
	}
	result = m.runner.run(m.entry(Stamp{DiskLow: true}), 0, p.requests)
	if m.keyspace.Ledger().Err() != nil {
		return nil, false
	}
	return result, true
}

// IsOnce reports whether the step is a single ONCE command.
func (s Step) IsOnce() bool { return s.head.kind == stepCommand && s.Growth() == GrowthUnlessRepeat }
