package command

import (
	"bytes"
	"slices"

	"tally/fsm/internal/acl"
	"tally/fsm/internal/journal"
	"tally/internal/reply"
)

const (
	errNoJournal    failure = "ERR no such journal"
	errKeep         failure = "ERR KEEP needs a positive number of seconds"
	errFlushJournal failure = "ERR a database that has a journal can't be flushed; JOURNAL DROP it first"
)

func journalRows() []row {
	const manages = write | adminOnly | noScript | noAtomic
	return []row{
		{"journal", -2, noAtomic, noKeys, 2, nil, "Manages the journals, which record every change to the keys under a prefix."},
		{"journal|create", -4, manages, noKeys, 2, journalCreate, "Starts a journal, or changes how long it keeps its records."},
		{"journal|drop", 3, manages, noKeys, 2, journalDrop, "Deletes a journal and its records."},
		{"journal|list", 2, readOnly | timed | noAtomic, noKeys, 2, journalList, "Describes the database's journals."},
		{"journal|help", 2, loading | stale | noAtomic, noKeys, 2, scriptHelp, "Lists the subcommands."},
		{"amend", -3, write | adminOnly | movableKeys | noAtomic, keySpec{find: amendKeys}, 2, amend, "Runs a write through a seal, and records why."},
	}
}

func journalCreate(c *call) error {
	var keepSeconds int64
	if options := c.args[4:]; len(options) == 2 && is(options[0], "keep") {
		seconds, err := parseCount(options[1], journal.MaxKeepSeconds, errKeep)
		if err != nil {
			return err
		}
		keepSeconds = int64(seconds)
	} else if len(options) > 0 {
		return errSyntax
	}
	if err := c.affordJournalChange(); err != nil {
		return err
	}
	c.ok()
	return c.db().CreateJournal(c.args[2], c.args[3], keepSeconds)
}

func journalDrop(c *call) error {
	if err := c.affordJournalChange(); err != nil {
		return err
	}
	var prefix []byte // only who may write every key learns that a journal doesn't exist
	if j := c.space().Journals().Named(c.DB, c.args[2]); j != nil {
		prefix = j.Prefix
	}
	if err := c.authorizePrefix(prefix, acl.Write); err != nil {
		return err
	}
	if !c.db().DropJournal(c.args[2]) {
		return errNoJournal
	}
	c.ok()
	return nil
}

func (c *call) affordJournalChange() error {
	const seeksWork = 5000 // to trim a journal, or to delete its ranges
	return c.afford(seeksWork + int64(c.space().Journals().Len())*visitWork)
}

func journalList(c *call) error {
	all := slices.Clone(c.space().Journals().In(c.DB))
	if err := c.afford(int64(len(all)) * storeWork); err != nil {
		return err
	}
	all, err := readable(c, all, func(j *journal.Journal) []byte { return j.Prefix })
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b *journal.Journal) int { return bytes.Compare(a.Name, b.Name) })
	c.array(len(all))
	for _, j := range all {
		c.out = reply.Bulk(reply.BulkString(c.Protocol.Map(c.out, 5), "name"), j.Name)
		c.out = reply.BulkString(reply.Bulk(reply.BulkString(c.out, "prefix"), j.Prefix), "keep")
		if j.KeepSeconds == 0 {
			c.null()
		} else {
			c.integer(j.KeepSeconds)
		}
		c.out = reply.Int(reply.BulkString(c.out, "length"), int64(j.Length))
		c.out = reply.Int(reply.BulkString(c.out, "since"), j.SinceMs)
	}
	return nil
}

// touchesJournal reports whether a command may itself change a key that a journal covers.
func (c *call) touchesJournal(cmd *Command, args [][]byte) bool {
	switch {
	case c.space().Journals().Len() == 0 || cmd.flags&(write|noAtomic) != write:
		return false
	case cmd.keys.first == 1 && cmd.keys.last == 1:
		return c.db().Journaled(args[1])
	case cmd.name == "copy": // its target may lie in another database
		db, _, err := parseCopyOptions(args[3:], c.DB)
		return err == nil && c.space().DB(db).Journaled(args[2])
	}
	return slices.ContainsFunc(cmd.Keys(args), c.db().Journaled)
}

// growsJournal reports whether a command takes disk for its records, as even a delete does.
// Sealing and unsealing stay possible.
func (c *call) growsJournal(cmd *Command, args [][]byte) bool {
	return cmd.name != "unseal" && c.touchesJournal(cmd, args)
}

// runJournaled runs a command all or nothing, since it may meet a journal's limits halfway.
func (c *call) runJournaled() error {
	start, committed := c.record(), false
	defer func() {
		if !committed {
			c.undo(start)
		}
	}()
	err := c.runRecorded()
	if committed = err == nil; committed {
		c.space().Commit()
	}
	return err
}

// causes is what the journals are told of the command that is running.
type causes struct {
	onceID        []byte // valid while the call is inOnce
	reason        []byte // nil outside AMEND
	command, user []byte // kept for their room
}

// beginCommand tells the journals who makes the changes that follow, and why.
func (c *call) beginCommand() {
	all := &c.causes
	all.command, all.user = append(all.command[:0], c.cmd.name...), append(all.user[:0], c.userName()...)
	cause := journal.Cause{Command: all.command, User: all.user, Reason: all.reason}
	if c.inOnce {
		cause.Once = all.onceID
	}
	c.space().BeginCommand(cause)
}
