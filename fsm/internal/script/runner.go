package script

import (
	"fmt"

	"tally/fsm/internal/script/stdlib"
	"tally/fsm/internal/script/vm"
	"tally/internal/reply"
)

// Host runs the commands that a script calls.
type Host interface {
	// Call runs one command and appends its reply, errors too. It must not keep args. work is in instructions.
	Call(out []byte, args [][]byte, p reply.Protocol) (reply []byte, work int64)
}

// Invocation is everything besides the program that decides a run's result.
type Invocation struct {
	Keys, Args    [][]byte
	Protocol      reply.Protocol // of the caller
	Host          Host
	MaxReplyBytes int    // 0: as much as a script may allocate
	MaxWork       int64  // 0, or more than the constant MaxWork: that constant
	Seed          uint64 // starts math.random; must be the same on every replica, and should differ from run to run
}

// maxKeptBytes bounds each buffer that a Runner keeps between runs.
const maxKeptBytes = 64 << 10

// Runner runs one script at a time. It is not re-entrant. A run's result never depends on earlier runs.
type Runner struct {
	thread  *vm.Thread
	entry   *vm.Function
	lastSHA string // of the program last pinned

	// The run under way.
	program      *Program
	in           Invocation
	callProtocol reply.Protocol // as redis.setresp left it
	out          []byte
	replyEnd     int // out may not grow past this

	// The command under way.
	args     [][]byte
	argBytes []byte
	answer   []byte
}

// NewRunner returns a Runner. It takes its memory at the first run.
func NewRunner() *Runner {
	r := &Runner{thread: vm.NewThread(stdlib.StringMeta, len(variables))}
	r.thread.Owner, r.entry = r, vm.NewFunction(r.execute)
	return r
}

// Run appends the script's one reply to out. work is in instructions, includes the Host's, and never
// passes the budget. A panic of the Host passes through, and leaves the Runner fit for use.
func (r *Runner) Run(out []byte, p *Program, in Invocation) (result []byte, work int64) {
	if in.MaxWork <= 0 || in.MaxWork > MaxWork {
		in.MaxWork = MaxWork
	}
	if in.MaxReplyBytes <= 0 {
		in.MaxReplyBytes = vm.MaxAllocatedBytes
	}
	r.program, r.in, r.callProtocol, r.out, r.replyEnd = p, in, reply.RESP2, out, len(out)+in.MaxReplyBytes
	defer r.release()
	if p.sha != r.lastSHA {
		r.lastSHA = p.sha
		r.thread.Pin(p.Bytes())
	}
	r.thread.Seed, r.thread.Numerals = in.Seed, p.dialect.numerals
	if failure := r.thread.Run(in.MaxWork, r.entry); failure != nil {
		return reply.Error(out, r.errorText(failure)), r.thread.Work()
	}
	return r.out, r.thread.Work()
}

// execute is the whole of a run, so that the budget covers the arguments and the reply too.
func (r *Runner) execute(t *vm.Thread) int {
	for i, texts := range [...][][]byte{r.in.Keys, r.in.Args} {
		t.Spend(len(texts))
		list := t.NewTable(len(texts))
		for _, text := range texts {
			t.Append(list, t.NewString(text))
		}
		t.SetVariable(i, list)
	}
	r.writeValue(t.Call(t.Load(r.program.compiled.Main)), 1)
	return 0
}

func (r *Runner) release() {
	r.program, r.in, r.out = nil, Invocation{}, nil
	if cap(r.argBytes) > maxKeptBytes || cap(r.answer) > maxKeptBytes || cap(r.args) > maxKeptBytes/24 {
		r.args, r.argBytes, r.answer = nil, nil, nil
	}
}

// errorText is the error reply for a run that failed.
func (r *Runner) errorText(failure *vm.Error) string {
	var text string
	switch thrown := failure.Value.(type) {
	case *vm.Table:
		text = "ERR unknown error"
		if message, ok := thrown.Field(keyErr).(vm.String); ok {
			text = cut(string(message))
		}
	case vm.Number:
		text = "ERR " + vm.FormatNumber(float64(thrown))
	case *vm.Function:
		text = "ERR function"
	default:
		text = "ERR " + cut(thrown.String())
	}
	if failure.Chunk == nil {
		return text
	}
	return fmt.Sprintf("%s script: %s, on %s:%d.", text, r.program.sha, failure.Chunk.Origin, failure.Line)
}

// maxErrorBytes bounds the message of a run that failed.
const maxErrorBytes = 16 << 10

func cut(message string) string { return untilZero(message[:min(len(message), maxErrorBytes)]) }
