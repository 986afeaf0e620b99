package command

import (
	"bytes"

	"tally/fsm/internal/script"
	"tally/internal/reply"
)

const errNoScript failure = "NOSCRIPT No matching script. Please use EVAL."

func eval(c *call) error {
	keyCount, err := c.parseKeyCount()
	if err != nil {
		return err
	}
	cached, err := c.compile(c.args[1], false)
	if err != nil {
		return err
	}
	return c.runScript(cached, keyCount)
}

func evalSHA(c *call) error {
	if len(c.args[1]) != shaDigits {
		return errNoScript
	}
	keyCount, err := c.parseKeyCount()
	if err != nil {
		return err
	}
	sha, _ := parseSHA(c.args[1])
	cached := c.entry.Scripts.use(c.entry.Rules, sha, false)
	if cached == nil {
		return errNoScript
	}
	return c.runScript(cached, keyCount)
}

func (c *call) parseKeyCount() (int, error) {
	count, err := parseInt(c.args[2])
	if count > int64(len(c.args[3:])) {
		err = failure("ERR Number of keys can't be greater than number of args")
	} else if count < 0 {
		err = failure("ERR Number of keys can't be negative")
	}
	return int(count), err
}

// compile gives a script from the cache, where it puts it first if need be.
func (c *call) compile(source []byte, loaded bool) (*cacheEntry, error) {
	if cached := c.entry.Scripts.use(c.entry.Rules, shaOf(source), loaded); cached != nil {
		return cached, nil
	}
	if err := c.afford(script.CompileWork(min(len(source), script.MaxSourceBytes)) + evictionWork); err != nil {
		return nil, err
	}
	return c.entry.Scripts.add(c.entry.Rules, source, loaded)
}

// checkStart refuses a script before it runs. One with a shebang line has declared whether it writes.
func (c *call) checkStart(cached *cacheEntry) error {
	declaresWrites := bytes.HasPrefix(cached.Source, []byte("#!")) && !cached.program.ReadOnly()
	switch {
	case declaresWrites && c.cmd.has(readOnly):
		return failure("ERR Can not execute a script with write flag using *_ro command.")
	case declaresWrites && c.shortageFor(cached.program) != nil:
		return c.shortage
	case c.allowance < script.MaxWork:
		// It gets all of its budget or none, so that earlier commands of a transaction cannot stop it halfway.
		return errTooMuchWork
	}
	return nil
}

func (c *call) shortageFor(program *script.Program) error {
	if program.AllowOOM() && !c.entry.DiskLow {
		return nil
	}
	return c.shortage
}

func (c *call) runScript(cached *cacheEntry, keyCount int) error {
	if err := c.checkStart(cached); err != nil {
		return err
	}
	program, host := cached.program, &c.underScript
	*host = call{
		Executor: c.Executor, Session: c.Session,
		inScript: true, inOnce: c.inOnce, inAtomic: c.inAtomic, readOnly: c.cmd.has(readOnly) || program.ReadOnly(),
	}
	runner, shortage, workBefore, allowanceBefore := c.runner, c.shortage, c.work, c.allowance
	c.shortage = c.shortageFor(program)
	// A runner that panics is not used again.
	if c.runner = nil; runner == nil {
		runner = script.NewRunner()
	}
	out, work := runner.Run(c.out, program, script.Invocation{
		Keys: c.args[3 : 3+keyCount], Args: c.args[3+keyCount:],
		Protocol: c.Protocol, Host: (*scriptHost)(host), MaxReplyBytes: maxReplyBytes, Seed: c.random(),
	})
	c.out, c.runner, c.shortage = out, runner, shortage
	c.work, c.allowance = max(c.work, workBefore+work), max(min(c.allowance, allowanceBefore-work), 0)
	return nil
}

// scriptHost runs the commands that a script calls.
type scriptHost call

func (h *scriptHost) Call(out []byte, args [][]byte, p reply.Protocol) (result []byte, work int64) {
	c, workBefore := (*call)(h), h.work
	c.out, c.Protocol = out, p
	start := c.beginReply()
	c.dispatch(args)
	c.limitReply(start)
	if c.changedSince(start) {
		// As in Redis, a script that has begun to write is not stopped halfway for want of room.
		c.shortage = nil
	}
	return c.out, c.work - workBefore
}

func (c *call) admitToScript(cmd *Command, arityFits bool) error {
	switch {
	case cmd == nil:
		return failure("ERR Unknown Redis command called from script")
	case !arityFits:
		return failure("ERR Wrong number of args calling Redis command from script")
	case cmd.has(noScript) || cmd.run == nil:
		return failure("ERR This Redis command is not allowed from script")
	case cmd.has(write|noReadOnlyScript) && c.readOnly:
		return failure("ERR Write commands are not allowed from read-only scripts.")
	}
	return nil
}

func scriptLoad(c *call) error {
	cached, err := c.compile(c.args[2], true)
	if err == nil {
		c.out = reply.BulkString(c.out, cached.program.SHA())
	}
	return err
}

func scriptExists(c *call) error {
	c.array(len(c.args) - 2)
	for _, digits := range c.args[2:] {
		sha, ok := parseSHA(digits)
		c.truth(ok && c.entry.Scripts.has(sha))
	}
	return nil
}

func scriptFlush(c *call) error {
	if !isFlushMode(c.args[2:]) {
		return failure("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	*c.entry.Scripts = ScriptCache{}
	c.ok()
	return nil
}

// scriptKill comes after any running script in the log, so it never finds one.
func scriptKill(*call) error { return failure("NOTBUSY No scripts in execution right now.") }

func scriptHelp(c *call) error {
	subcommands := c.entry.Rules.Lookup(c.args[0]).subcommands
	c.array(len(subcommands))
	for _, sub := range subcommands {
		c.out = reply.Status(c.out, sub.name+": "+sub.summary)
	}
	return nil
}
