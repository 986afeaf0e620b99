// Package fsm is Tally's deterministic state machine: machines that are given the same log entries
// give the same results and hold the same state. No network, disk, wall clock or goroutine decides a result.
//
// A connection's commands are gathered in a Request, and a node's requests in a Batch. An encoded batch
// is a proposal, as are the few other things that a node can ask for. The leader turns a proposal into an
// entry with a Stamp, and Machine.Apply turns the entry into an encoded Result.
package fsm

import (
	"errors"

	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
)

// Databases is the number of databases that SELECT chooses from.
const Databases = keyspace.Databases

// ErrNewer marks an entry or snapshot of a format or feature level that this build does not know.
var ErrNewer = errors.New("newer than this build knows; upgrade tally on this node")

// Command is a read-only row of the command table. Its methods are Name, Arity, Flags, KeyRange, Keys,
// Group, Summary, Subcommands, Local, Writes and Admin.
type Command = command.Command

// Commands lists the commands of the highest feature level, group by group.
func Commands() []*Command { return command.Newest().Commands() }

// Check finds the row for a command, which for SCRIPT is its subcommand's. errorText is Redis's error for
// an unknown command or subcommand or a wrong number of arguments, or empty. The row is nil if the name is unknown.
// It goes by the highest feature level; see RulesAt for the others.
func Check(args [][]byte) (cmd *Command, errorText string) { return command.Newest().Check(args) }
