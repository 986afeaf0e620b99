package script

import (
	"math"
	"strings"

	"tally/fsm/internal/number"
	"tally/fsm/internal/script/vm"
	"tally/internal/reply"
)

const (
	logWarning = 3
	replAll    = 3
	callWork   = 4 // besides what the Host charges
)

var redisLibrary = vm.NewLibrary(map[string]vm.Builtin{
	"call": call, "pcall": protectedCall, "error_reply": errorReply, "status_reply": statusReply,
	"sha1hex": sha1hex, "log": log, "setresp": setProtocol, "set_repl": setReplication,
	"replicate_commands": func(t *vm.Thread) int { return t.Return(vm.Bool(true)) },
	"breakpoint":         func(t *vm.Thread) int { return t.Return(vm.Bool(false)) },
	"debug":              func(*vm.Thread) int { return 0 },
}, map[string]vm.Value{
	"LOG_DEBUG": vm.Number(0), "LOG_VERBOSE": vm.Number(1), "LOG_NOTICE": vm.Number(2), "LOG_WARNING": vm.Number(logWarning),
	"REPL_NONE": vm.Number(0), "REPL_AOF": vm.Number(1), "REPL_SLAVE": vm.Number(2), "REPL_REPLICA": vm.Number(2), "REPL_ALL": vm.Number(replAll),
	"REDIS_VERSION": vm.String("8.8.0"), "REDIS_VERSION_NUM": vm.Number(0x080800),
})

func runnerOf(t *vm.Thread) *Runner { return t.Owner.(*Runner) }

func call(t *vm.Thread) int {
	result, failed := runnerOf(t).command()
	if failed {
		t.Raise(result)
	}
	return t.Return(result)
}

func protectedCall(t *vm.Thread) int {
	result, _ := runnerOf(t).command()
	return t.Return(result)
}

// command runs the command in the running builtin's arguments.
func (r *Runner) command() (result vm.Value, failed bool) {
	t := r.thread
	if t.Count() == 0 {
		return errorTable(t, "ERR Please specify at least one argument for this redis lib call"), true
	}
	if !r.collectArgs() {
		return errorTable(t, "ERR Lua redis lib command arguments must be strings or integers"), true
	}
	var work int64
	r.answer, work = r.in.Host.Call(r.answer[:0], r.args, r.callProtocol)
	t.Spend(int(work))
	result, _ = r.readValue(r.answer)
	return result, reply.Kind(r.answer[0]) == reply.KindError
}

// collectArgs fills r.args, unless an argument is neither a string nor a number.
func (r *Runner) collectArgs() bool {
	t := r.thread
	t.Spend(callWork + t.Count())
	size := 0
	for i := range t.Count() {
		switch arg := t.Arg(i + 1).(type) {
		case vm.String:
			size += len(arg)
		case vm.Number:
			size += number.MaxDoubleBytes
			t.Spend(1)
		default:
			return false
		}
	}
	// One long string can be passed thousands of times, and the Host may store what it gets.
	t.Allocate(size)
	if size > cap(r.argBytes) {
		r.argBytes = make([]byte, 0, size)
	}
	r.args = r.args[:0]
	text := r.argBytes[:0]
	for i := range t.Count() {
		start := len(text)
		switch arg := t.Arg(i + 1).(type) {
		case vm.String:
			text = append(text, arg...)
		case vm.Number:
			text = appendArgument(text, float64(arg))
		}
		r.args = append(r.args, text[start:len(text):len(text)])
	}
	return true
}

func errorTable(t *vm.Thread, text string) *vm.Table { return t.NewRecord(keyErr, t.Substring(text)) }

// refuse throws an error as the redis library does: in a table, without a line.
func refuse(t *vm.Thread, problem string) { t.Raise(errorTable(t, "ERR "+problem)) }

// onlyString returns the argument of error_reply or status_reply, or else the error to return.
func onlyString(t *vm.Thread) (text vm.String, problem *vm.Table) {
	text, ok := t.Arg(1).(vm.String)
	if !ok || t.Count() != 1 {
		return "", errorTable(t, "ERR wrong number or type of arguments")
	}
	return text, nil
}

func errorReply(t *vm.Thread) int {
	given, problem := onlyString(t)
	if problem != nil {
		return t.Return(problem)
	}
	t.Allocate(len(given))
	code, message, found := strings.Cut(strings.TrimPrefix(untilZero(string(given)), "-"), " ")
	if !found {
		code, message = "ERR", code
	}
	return t.Return(errorTable(t, code+" "+strings.Trim(message, "\r\n")))
}

func statusReply(t *vm.Thread) int {
	text, problem := onlyString(t)
	if problem != nil {
		return t.Return(problem)
	}
	return t.Return(t.NewRecord(keyOK, text))
}

func sha1hex(t *vm.Thread) int {
	if t.Count() != 1 {
		refuse(t, "wrong number of arguments")
	}
	text, _ := t.ToString(t.Arg(1))
	t.Spend(8 + len(text)/16)
	return t.Return(t.NewString([]byte(sha1Hex([]byte(text)))))
}

// log checks its arguments and writes nothing: every replica would write the line, and again at each replay.
func log(t *vm.Thread) int {
	if t.Count() < 2 {
		refuse(t, "redis.log() requires two arguments or more.")
	}
	level, ok := t.ToNumber(t.Arg(1))
	if !ok {
		refuse(t, "First argument must be a number (log level).")
	}
	if n := vm.Truncate(level); n < 0 || n > logWarning {
		refuse(t, "Invalid log level.")
	}
	return 0
}

func setProtocol(t *vm.Thread) int {
	if t.Count() != 1 {
		refuse(t, "redis.setresp() requires one argument.")
	}
	switch version, _ := t.ToNumber(t.Arg(1)); math.Trunc(version) {
	case 2:
		runnerOf(t).callProtocol = reply.RESP2
	case 3:
		runnerOf(t).callProtocol = reply.RESP3
	default:
		refuse(t, "RESP version must be 2 or 3.")
	}
	return 0
}

// setReplication checks its argument and changes nothing: every replica runs the whole script.
func setReplication(t *vm.Thread) int {
	if t.Count() != 1 {
		refuse(t, "redis.set_repl() requires one argument.")
	}
	if flags, _ := t.ToNumber(t.Arg(1)); vm.Truncate(flags)&^replAll != 0 {
		refuse(t, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	return 0
}
