package command

import (
	"bytes"
	"strings"

	"tally/fsm/internal/audit"
	"tally/internal/actor"
	"tally/internal/reply"
)

const auditWork = 2000 // to put a record into the ledger

// Audited lists what the entry's commands have done that belongs in the audit trail. It is valid until End.
func (e *Executor) Audited() []audit.Record { return e.audited }

// audit notes that the command has done its work. An ATOMIC that is undone takes the note back.
func (c *call) audit(details ...string) { c.auditAs(c.cmd, details) }

func (c *call) auditAs(cmd *Command, details []string) {
	record := audit.Record{
		Actor: actor.Actor{User: c.userName(), Addr: c.ClientAddr}, Action: strings.ReplaceAll(cmd.name, "|", " "),
		DB: c.DB, Details: details,
	}
	if cmd.name == "flushall" || cmd.group == "scripting" || strings.HasPrefix(cmd.name, "acl|") {
		record.DB = audit.NoDB
	}
	c.audited = append(c.audited, record)
}

// audited wraps the handler of an admin's command.
func audited(run handler) handler { return func(c *call) error { return c.runAudited(run) } }

// runAudited runs an admin's command, and notes it unless it failed or found nothing to do.
func (c *call) runAudited(run handler) error {
	cmd, args, start := c.cmd, c.args, len(c.out)
	if err := c.afford(auditWork); err != nil {
		return err
	}
	if err := run(c); err != nil || strings.HasPrefix(cmd.name, "acl|") { // which note themselves, without passwords
		return err
	}
	answer := c.out[min(start, len(c.out)):]
	failed := len(answer) > 0 && reply.Kind(answer[0]) == reply.KindError
	if idle := !cmd.Wraps() && bytes.Equal(answer, []byte(":0\r\n")); !failed && !idle {
		c.auditAs(cmd, audit.Clip(args[1+strings.Count(cmd.name, "|"):]))
	}
	return nil
}
