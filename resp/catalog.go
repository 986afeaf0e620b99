package resp

import (
	"bytes"
	"fmt"
	"slices"

	"tally/fsm"
	"tally/internal/reply"
)

// A name of a few bytes asks for an entry of some hundred.
const maxDescribedCommands = 1024

var catalogCommands = &family{"command", []subcommand{
	{"count", 2, (*conn).countCommands, "Counts the commands."},
	{"list", -2, (*conn).listCommands, "Lists their names, perhaps with FILTERBY PATTERN, ACLCAT or MODULE."},
	{"info", -2, (*conn).commandInfo, "Describes the named commands, or all."},
	{"docs", -2, (*conn).commandDocs, "Says what the named commands do, or all."},
	{"getkeys", -3, (*conn).commandKeys, "Picks the keys out of a command."},
}}

func (c *conn) describeCommands(args [][]byte) {
	if len(args) == 1 {
		c.describeRows(c.server.table().Commands())
	} else {
		catalogCommands.run(c, args)
	}
}

func (c *conn) countCommands([][]byte) {
	c.out = reply.Int(c.out, int64(len(c.server.table().Commands())))
}

func (c *conn) listCommands(args [][]byte) {
	wanted := func(*fsm.Command) bool { return true }
	names := newNameFilter(args[min(len(args), 4):])
	switch filtered := len(args) == 5 && is(args[2], "filterby"); {
	case len(args) == 2:
	case filtered && is(args[3], "pattern"):
		wanted = func(row *fsm.Command) bool { return names.matches(row.Name()) }
	case filtered && is(args[3], "aclcat"):
		wanted = func(row *fsm.Command) bool { return slices.Contains(categories(row), "@"+string(clip(args[4]))) }
	case filtered && is(args[3], "module"):
		wanted = func(*fsm.Command) bool { return false }
	default:
		c.fail(errSyntax)
		return
	}
	var found []string
	for _, parent := range c.server.table().Commands() {
		for _, row := range append([]*fsm.Command{parent}, parent.Subcommands()...) {
			if wanted(row) {
				found = append(found, row.Name())
			}
		}
	}
	if names.exhausted() {
		c.fail(errGlobWork)
		return
	}
	c.out = reply.Array(c.out, len(found))
	c.bulks(found...)
}

// namedRows gives a row or nil for each name, or all rows if there is no name.
func (c *conn) namedRows(names [][]byte) (rows []*fsm.Command, ok bool) {
	if len(names) > maxDescribedCommands {
		c.fail(fmt.Sprintf("ERR the limit is %d command names", maxDescribedCommands))
		return nil, false
	}
	if len(names) == 0 {
		return c.server.table().Commands(), true
	}
	table := c.server.table()
	for _, name := range names {
		row, _ := table.Check(bytes.SplitN(name, []byte("|"), 2))
		if row != nil && !is(name, row.Name()) {
			row = nil
		}
		rows = append(rows, row)
	}
	return rows, true
}

func (c *conn) commandInfo(args [][]byte) {
	if rows, ok := c.namedRows(args[2:]); ok {
		c.describeRows(rows)
	}
}

func (c *conn) describeRows(rows []*fsm.Command) {
	c.out = reply.Array(c.out, len(rows))
	for _, row := range rows {
		if row == nil {
			c.out = c.protocol.Null(c.out)
			continue
		}
		first, last, step := row.KeyRange()
		c.out = reply.Int(reply.BulkString(reply.Array(c.out, 10), row.Name()), int64(row.Arity()))
		c.statusSet(row.Flags())
		c.out = reply.Int(reply.Int(reply.Int(c.out, int64(first)), int64(last)), int64(step))
		c.statusSet(categories(row))
		c.statusSet(nil) // tips
		c.describeKeys(row)
		c.describeRows(row.Subcommands())
	}
}

func (c *conn) statusSet(members []string) {
	c.out = c.protocol.Set(c.out, len(members))
	for _, member := range members {
		c.out = reply.Status(c.out, member)
	}
}

// describeKeys gives the key range again, as a key specification. Keys that move have none: GETKEYS finds them.
func (c *conn) describeKeys(row *fsm.Command) {
	first, last, step := row.KeyRange()
	if first == 0 {
		c.out = c.protocol.Set(c.out, 0)
		return
	}
	if last > 0 {
		last -= first
	}
	flags := []string{"RO", "access"}
	if row.Writes() {
		flags = []string{"RW", "access", "update"}
	}
	number := func(name string, n int) { c.out = reply.Int(reply.BulkString(c.out, name), int64(n)) }
	search := func(name, kind string, fields int) {
		c.out = c.protocol.Map(reply.BulkString(c.out, name), 2)
		c.bulks("type", kind, "spec")
		c.out = c.protocol.Map(c.out, fields)
	}
	c.out = reply.BulkString(c.protocol.Map(c.protocol.Set(c.out, 1), 3), "flags")
	c.statusSet(flags)
	search("begin_search", "index", 1)
	number("index", first)
	search("find_keys", "range", 3)
	number("lastkey", last)
	number("keystep", step)
	number("limit", 0)
}

func categories(row *fsm.Command) []string {
	names := row.Categories().Names()
	for i := range names {
		names[i] = "@" + names[i]
	}
	return names
}

func (c *conn) commandDocs(args [][]byte) {
	if rows, ok := c.namedRows(args[2:]); ok {
		c.documentRows(slices.DeleteFunc(rows, func(row *fsm.Command) bool { return row == nil }))
	}
}

func (c *conn) documentRows(rows []*fsm.Command) {
	c.out = c.protocol.Map(c.out, len(rows))
	for _, row := range rows {
		subcommands := row.Subcommands()
		c.out = c.protocol.Map(reply.BulkString(c.out, row.Name()), 2+min(len(subcommands), 1))
		c.bulks("summary", row.Summary(), "group", row.Group())
		if len(subcommands) > 0 {
			c.bulks("subcommands")
			c.documentRows(subcommands)
		}
	}
}

func (c *conn) commandKeys(args [][]byte) {
	row, errorText := c.server.table().Check(args[2:])
	if row == nil {
		c.fail("ERR Invalid command specified")
		return
	}
	first, _, _ := row.KeyRange()
	switch keys := row.Keys(args[2:]); {
	case first == 0 && !slices.Contains(row.Flags(), "movablekeys"):
		c.fail("ERR The command has no key arguments")
	case errorText != "":
		c.fail("ERR Invalid number of arguments specified for command")
	case len(keys) == 0 && row.Group() != "scripting":
		c.fail("ERR Invalid arguments specified for command")
	default:
		c.out = reply.Array(c.out, len(keys))
		for _, key := range keys {
			c.out = reply.Bulk(c.out, key)
		}
	}
}
