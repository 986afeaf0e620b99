package resp

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"tally/fsm"
	"tally/internal/reply"
)

// traits say when a local command may run.
type traits uint8

const (
	inPlace     traits = 1 << iota // its reply is small and needs no earlier result, so it does not end the request
	beforeAuth                     // allowed before AUTH
	unqueued                       // runs at once inside MULTI
	replicated                     // inside MULTI, the state machine runs it
	notInMulti                     // refused inside MULTI
	subscriber                     // allowed while a RESP2 connection is subscribed
	judgedLater                    // fsm checks an ACL user's right to it, as a step or as a read of the replica
	setsUp                         // it sets how later commands run, so none may run once it has failed for want of a quorum
)

// A local is the front end's half of a row of fsm's command table.
type local struct {
	run    func(c *conn, args [][]byte)
	traits traits
}

func locals() map[string]local {
	return map[string]local{
		"ping":         {(*conn).ping, inPlace | replicated | subscriber},
		"echo":         {(*conn).echo, inPlace | replicated},
		"time":         {(*conn).time, replicated},
		"select":       {(*conn).selectDB, replicated | setsUp},
		"quit":         {(*conn).quit, beforeAuth | unqueued | subscriber},
		"reset":        {(*conn).reset, beforeAuth | unqueued | subscriber},
		"auth":         {(*conn).auth, beforeAuth | notInMulti},
		"hello":        {(*conn).hello, beforeAuth | notInMulti},
		"multi":        {(*conn).multi, inPlace | unqueued | setsUp},
		"exec":         {(*conn).exec, inPlace | unqueued | judgedLater},
		"discard":      {(*conn).discard, inPlace | unqueued | setsUp},
		"watch":        {(*conn).watchKeys, inPlace | unqueued | judgedLater},
		"unwatch":      {(*conn).unwatch, inPlace | setsUp},
		"wait":         {(*conn).wait, inPlace},
		"waitaof":      {(*conn).waitAOF, inPlace},
		"role":         {(*conn).role, 0},
		"info":         {(*conn).info, 0},
		"acl":          {aclCommands.run, 0},
		"client":       {clientCommands.run, 0},
		"command":      {(*conn).describeCommands, 0},
		"config":       {configCommands.run, 0},
		"sentinel":     {sentinelCommands.run, 0},
		"subscribe":    {channels.subscribe, notInMulti | subscriber},
		"psubscribe":   {patterns.subscribe, notInMulti | subscriber},
		"unsubscribe":  {channels.unsubscribe, notInMulti | subscriber},
		"punsubscribe": {patterns.unsubscribe, notInMulti | subscriber},
		"xlen":         {(*conn).readJournal, notInMulti | judgedLater},
		"xrange":       {(*conn).readJournal, notInMulti | judgedLater},
		"xrevrange":    {(*conn).readJournal, notInMulti | judgedLater},
		"xread":        {(*conn).readJournal, notInMulti | judgedLater},
		"history":      {(*conn).readJournal, notInMulti | judgedLater},
		"tally":        {(*conn).operate, notInMulti},
	}
}

type command struct {
	local // zero for a data command
	name  string
	wraps bool // it holds other commands
	calls prometheus.Counter
}

func (cmd *command) is(trait traits) bool { return cmd.traits&trait != 0 }

// commandIndex has an entry for each row and subcommand of every level, and one under nil for unknown commands.
type commandIndex map[*fsm.Command]*command

func newCommandIndex(m *metrics) commandIndex {
	index := commandIndex{nil: {name: "unknown", calls: m.commands.WithLabelValues("unknown")}}
	handlers := locals()
	for level := 1; level <= fsm.Level; level++ {
		for _, row := range fsm.RulesAt(level).Commands() {
			cmd := &command{local: handlers[row.Name()], name: row.Name(), wraps: row.Wraps(), calls: m.commands.WithLabelValues(row.Name())}
			index[row] = cmd
			for _, subcommand := range row.Subcommands() {
				index[subcommand] = cmd
			}
		}
	}
	return index
}

// dispatch answers one command, or adds it to the request or the open transaction. Its checks are in Redis's order.
func (c *conn) dispatch(args [][]byte) {
	row, errorText := c.check(args)
	cmd := c.server.commands[row]
	c.countCall(cmd)
	if cmd.wraps && errorText == "" && c.authenticated {
		errorText = row.RefuseSecrets(args)
	}
	toBeCached := c.cachingRefused
	c.cachingRefused = false
	switch {
	case errorText != "":
		c.reject(cmd, errorText)
	case !c.authenticated && !cmd.is(beforeAuth):
		c.reject(cmd, "NOAUTH Authentication required.")
	case c.transaction.open && cmd.is(notInMulti):
		c.reject(cmd, "ERR Command not allowed inside a transaction")
	case !c.permit(row, cmd, args):
	case c.onlyListens() && !cmd.is(subscriber):
		c.reject(cmd, fmt.Sprintf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET "+
			"are allowed in this context", row.Name()))
	case toBeCached && c.refuseCached(row, cmd):
	case c.transaction.open && cmd.name == "acl":
		c.queueACL(row, cmd, args)
	case c.transaction.open && !cmd.is(unqueued):
		c.queue(cmd, args)
	case cmd.run != nil:
		if !cmd.is(inPlace) && len(c.gaps) > 0 {
			c.submit()
		}
		if !c.closing {
			cmd.run(c, args)
		}
	case c.failing():
		c.fail(errBehindFailure)
	default:
		c.request.Add(args)
		c.step()
	}
}

// reject refuses a command before it runs, which dooms an open transaction.
func (c *conn) reject(cmd *command, errorText string) {
	if cmd.name == "exec" {
		c.endTransaction()
		c.endWatch()
		errorText = "EXECABORT Transaction discarded because of: " + strings.TrimPrefix(errorText, "ERR ")
	} else if c.transaction.open {
		c.abortTransaction()
	}
	c.fail(errorText)
}

func (c *conn) countCall(cmd *command) {
	if cmd != c.counted {
		c.settleCount()
		c.counted, c.lastCommand = cmd, cmd.name
	}
	c.count++
}

func (c *conn) settleCount() {
	if c.count > 0 {
		c.counted.calls.Add(float64(c.count))
		c.server.metrics.commandsServed.Add(uint64(c.count))
	}
	c.counted, c.count = nil, 0
}

// A family is the subcommands of one local command.
type family struct {
	name    string
	members []subcommand
}

type subcommand struct {
	name  string
	arity int // as in the command table, counting both names
	run   func(c *conn, args [][]byte)
	help  string
}

func (f *family) run(c *conn, args [][]byte) {
	if is(args[1], "help") {
		c.out = f.appendHelp(c.out)
		return
	}
	for _, sub := range f.members {
		switch {
		case !is(args[1], sub.name):
			continue
		case len(args) == sub.arity || sub.arity < 0 && len(args) >= -sub.arity:
			sub.run(c, args)
		default:
			c.fail(wrongArity(f.name + "|" + sub.name))
		}
		return
	}
	c.fail(fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.", clip(args[1]), strings.ToUpper(f.name)))
}

const errSyntax = "ERR syntax error"

func wrongArity(name string) string {
	return "ERR wrong number of arguments for '" + name + "' command"
}

// is compares an argument with a word, in any letter case.
func is(arg []byte, word string) bool {
	return len(arg) == len(word) && bytes.EqualFold(arg, []byte(word))
}

// clip shortens an argument that an error quotes.
func clip(arg []byte) []byte { return arg[:min(len(arg), 128)] }

func (f *family) appendHelp(out []byte) []byte {
	out = reply.Array(out, 1+2*len(f.members))
	out = reply.Status(out, strings.ToUpper(f.name)+" <subcommand> [<arg> ...]. Subcommands are:")
	for _, sub := range f.members {
		out = reply.Status(reply.Status(out, strings.ToUpper(sub.name)), "    "+sub.help)
	}
	return out
}
