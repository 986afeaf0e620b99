package fsm

import (
	"errors"
	"math"
	"net/netip"

	"tally/fsm/internal/command"
	"tally/internal/reply"
	"tally/internal/wire"
)

// ErrNotApplied says that a request has not been applied and never will be.
var ErrNotApplied = errors.New("request was not applied")

// Request is a run of steps from one connection. Each step gives exactly one reply.
// The Add methods copy their arguments.
type Request struct {
	DB       int
	Protocol reply.Protocol
	Admin    bool
	// Only a batch of level 2 carries these three.
	User       string         // empty for "default"
	UserID     uint64         // of an ACL user, whose rules then take the place of Admin; else 0
	ClientAddr netip.AddrPort // zero if it is not known; an IPv6 zone is left out
	// Level is the cluster's feature level as far as the front end has learnt it, which its node's replica may trail.
	Level int

	steps    []byte
	count    int
	needsLog int // the number of steps up to and including the last that Machine.Read may not answer
}

// Response answers the first Ran steps of a Request. The rest did not run and may be sent again.
type Response struct {
	Ran     int
	DB      int    // the connection's database after the last step that ran
	Replies []byte // Ran whole replies, back to back
}

// Reset drops all steps. It keeps the exported fields.
func (r *Request) Reset() { r.steps, r.count, r.needsLog = r.steps[:0], 0, 0 }

// Add appends a command: its name, then its arguments.
func (r *Request) Add(args [][]byte) {
	r.begin(stepCommand, command.Newest().Timeless(args))
	r.steps = wire.AppendList(r.steps, args)
}

// AddWatch appends a WATCH of keys. A connection uses one ID, never 0, until its EXEC or UNWATCH.
func (r *Request) AddWatch(watch uint64, keys [][]byte) {
	r.begin(stepWatch, false)
	r.steps = wire.AppendList(wire.AppendUint(r.steps, watch), keys)
}

// AddTransaction appends an EXEC, which ends the watch. Unless watch is 0, the transaction aborts if a
// watched key has changed, or if the number of WATCH steps that took effect is not watchCommands.
func (r *Request) AddTransaction(t *Transaction, watch uint64, watchCommands int) {
	r.begin(stepTransaction, false)
	r.steps = wire.AppendCount(wire.AppendUint(r.steps, watch), watchCommands)
	r.steps = append(wire.AppendCount(r.steps, t.count), t.commands...)
}

func (r *Request) begin(kind stepKind, timeless bool) {
	r.steps = append(r.steps, byte(kind))
	r.count++
	if !timeless {
		r.needsLog = r.count
	}
}

// Len is the number of steps.
func (r *Request) Len() int { return r.count }

// Size is the number of bytes that the steps take in a batch.
func (r *Request) Size() int { return len(r.steps) }

// Skip drops the first n steps.
func (r *Request) Skip(n int) {
	n = min(n, r.count)
	in := wire.NewReader(r.steps)
	for range n {
		skipStep(in)
	}
	r.steps = r.steps[:copy(r.steps, in.Rest())]
	r.count, r.needsLog = r.count-n, max(r.needsLog-n, 0)
}

// Timeless reports whether every step is a read that Machine.Read may answer.
func (r *Request) Timeless() bool { return r.needsLog == 0 }

// Transaction holds the commands queued between MULTI and EXEC. Its step replies with one array,
// with a null array when a watch aborts it, or with an EXECABORT error when it is refused whole.
type Transaction struct {
	commands []byte
	count    int
}

// Reset drops all commands.
func (t *Transaction) Reset() { t.commands, t.count = t.commands[:0], 0 }

// Add appends a copy of a command.
func (t *Transaction) Add(args [][]byte) {
	t.commands = wire.AppendList(t.commands, args)
	t.count++
}

// Len is the number of commands.
func (t *Transaction) Len() int { return t.count }

// Size is the number of bytes that the commands take in a batch.
func (t *Transaction) Size() int { return len(t.commands) }

type stepKind byte

const (
	stepCommand stepKind = iota + 1
	stepWatch
	stepTransaction
	stepUsers
)

// stepHead is the part of a step that comes before its lists of arguments.
type stepHead struct {
	kind          stepKind
	watch         uint64
	watchCommands int
	lists         int
}

func readStepHead(in *wire.Reader) stepHead {
	head := stepHead{kind: stepKind(in.Byte()), lists: 1}
	switch head.kind {
	case stepCommand, stepUsers:
	case stepWatch:
		head.watch = in.Uint()
	case stepTransaction:
		head.watch, head.watchCommands, head.lists = in.Uint(), in.Below(math.MaxInt), in.Count()
	default:
		in.Fail()
	}
	return head
}

func skipStep(in *wire.Reader) { skipLists(in, readStepHead(in).lists) }

func skipLists(in *wire.Reader, lists int) {
	for range lists {
		for range in.Count() {
			in.Bytes()
		}
	}
}
