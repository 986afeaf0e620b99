package script

import (
	lua "github.com/yuin/gopher-lua"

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
	MaxReplyBytes int
	MaxWork       int64  // 0, or more than the constant MaxWork: that constant
	Seed          uint64 // starts math.random; must be the same on every replica, and should differ from run to run
}

// Runner runs one script at a time. It is not re-entrant.
type Runner struct{}

// NewRunner returns a Runner.
func NewRunner() *Runner { return &Runner{} }

// Run appends the script's one reply to out. work is in instructions, and includes the Host's.
func (r *Runner) Run(out []byte, p *Program, in Invocation) (result []byte, work int64) {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	for name, texts := range map[string][][]byte{"KEYS": in.Keys, "ARGV": in.Args} {
		list := state.NewTable()
		for _, text := range texts {
			list.Append(lua.LString(text))
		}
		state.SetGlobal(name, list)
	}
	state.SetGlobal("redis", state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{"call": func(*lua.LState) int {
		var args [][]byte
		for i := range state.GetTop() {
			args = append(args, []byte(state.ToString(i+1)))
		}
		answer, cost := in.Host.Call(nil, args, reply.RESP2)
		work += cost
		if element, _ := reply.Next(answer); element.Kind == reply.KindInt {
			state.Push(lua.LNumber(element.Int))
		} else {
			state.Push(lua.LString(element.Text))
		}
		return 1
	}}))
	state.Push(state.NewFunctionFromProto(p.main))
	if err := state.PCall(0, 1, nil); err != nil {
		return reply.Error(out, "ERR "+err.Error()), work
	}
	switch v := state.Get(-1).(type) {
	case lua.LNumber:
		return reply.Int(out, int64(v)), work
	case lua.LString:
		return reply.BulkString(out, string(v)), work
	}
	return in.Protocol.Null(out), work
}
