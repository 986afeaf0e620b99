package command

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tally/fsm/internal/script"
)

// NewestLevel is the highest feature level that this build knows.
const NewestLevel = 2

// Rules is one feature level: all that may differ between levels and decide a result. It is immutable.
//
// The rules of a released level never change, because old logs are replayed under them. What a later level
// does differently becomes a field here, or a row of the command table with that level.
type Rules struct {
	level        int
	lua          *script.Dialect
	scripts      poolLimits
	tellsLevel   bool               // a node can ask for the level and the index; see answerQuery
	receipts     bool               // ONCE takes AS, and remembers the time
	watchesNames bool               // a watch keeps the names of its keys, for sealed prefixes
	audits       bool               // what an admin's command does goes into the audit trail
	refusals     map[string]failure // of commands that are left out on purpose

	commands []*Command // in the order of the table
	byName   map[string]*Command
}

// newLevels describes every level, the first first.
func newLevels(families []family) []*Rules {
	levels := []*Rules{
		{level: 1, lua: script.Level1, scripts: poolLimits{count: 1000, sourceBytes: 4 << 20, compiledBytes: math.MaxInt}},
		{level: 2, lua: script.Level2, scripts: poolLimits{count: 1000, sourceBytes: 4 << 20, compiledBytes: 32 << 20}, tellsLevel: true, receipts: true, watchesNames: true, audits: true, refusals: leftOut()},
	}
	for _, rules := range levels {
		rules.index(families)
	}
	return levels
}

var levels = newLevels(table())

// RulesAt gives the rules of a level from 1 to NewestLevel.
func RulesAt(level int) *Rules { return levels[level-1] }

// Newest gives the rules of NewestLevel.
func Newest() *Rules { return RulesAt(NewestLevel) }

// index takes the rows that the level has. A row replaces an earlier one of its name.
func (r *Rules) index(families []family) {
	r.byName = map[string]*Command{}
	for _, family := range families {
		for _, row := range family.rows {
			if row.level <= r.level {
				r.add(row, family.group)
			}
		}
	}
}

func (r *Rules) add(row row, group string) {
	siblings := &r.commands
	parent, _, nested := strings.Cut(row.name, "|")
	if nested {
		siblings = &r.byName[parent].subcommands
	}
	if r.audits && row.flags&adminOnly != 0 && row.run != nil {
		row.run = audited(row.run)
	}
	cmd := &Command{
		row: row, rules: r, group: group,
		categories: categoriesOf(&row, group), unlisted: unlistedSubcommands[row.name], access: accessOf(&row),
	}
	if at := slices.IndexFunc(*siblings, func(c *Command) bool { return c.name == row.name }); at >= 0 {
		cmd.subcommands = (*siblings)[at].subcommands
		*(*siblings)[at] = *cmd
		return
	}
	if *siblings = append(*siblings, cmd); !nested {
		r.byName[row.name] = cmd
	}
}

// Level is the feature level.
func (r *Rules) Level() int { return r.level }

// Commands lists the level's commands in the order of the table.
func (r *Rules) Commands() []*Command { return slices.Clone(r.commands) }

const maxNameBytes = 24

// Lookup finds a command by its name in any letter case.
func (r *Rules) Lookup(name []byte) *Command {
	var lowered [maxNameBytes]byte
	if len(name) > len(lowered) {
		return nil
	}
	for i, letter := range name {
		lowered[i] = lower(letter)
	}
	return r.byName[string(lowered[:len(name)])]
}

// Check finds the row for args, or Redis's error for a name or a number of arguments that fits none.
func (r *Rules) Check(args [][]byte) (cmd *Command, errorText string) {
	if len(args) > 0 {
		cmd = r.Lookup(args[0])
	}
	if cmd == nil {
		return nil, cmp.Or(string(r.refusalOf(args)), unknownCommand(args))
	}
	if cmd.subcommands != nil && len(args) > 1 {
		at := slices.IndexFunc(cmd.subcommands, func(sub *Command) bool { return is(args[1], sub.name[len(cmd.name)+1:]) })
		if at < 0 {
			return nil, fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.", quotable(args[1], maxQuotedBytes), strings.ToUpper(cmd.name))
		}
		cmd = cmd.subcommands[at]
	}
	if !cmd.accepts(len(args)) {
		return cmd, wrongArity(cmd.name)
	}
	return cmd, ""
}

// Timeless reports whether args is a read whose reply depends only on which keys are alive and what they hold.
func (r *Rules) Timeless(args [][]byte) bool {
	if len(args) == 0 {
		return false
	}
	cmd := r.Lookup(args[0])
	return cmd != nil && cmd.flags&(readOnly|timed) == readOnly || r.isIndexQuery(args)
}
