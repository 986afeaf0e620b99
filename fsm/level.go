package fsm

import (
	"slices"

	"tally/fsm/internal/command"
	"tally/internal/reply"
)

// Level is the highest feature level that this build knows.
const Level = command.NewestLevel

// Rules is one feature level's read-only view of the command table. Its methods are Level, Commands, Lookup,
// Check and Timeless.
type Rules = command.Rules

// RulesAt gives the rules of a feature level, or of the nearest one that this build knows.
func RulesAt(level int) *Rules { return command.RulesAt(min(max(level, 1), Level)) }

// AddLevelQuery appends a step that asks for the cluster's feature level, which a replica that lags cannot know.
// It is a command without a name, so a state machine of any release answers it. ParseLevel reads the reply.
func (r *Request) AddLevelQuery() { r.Add(nil) }

// ParseLevel reads the reply to AddLevelQuery's step. At level 1 that is the error for an unknown command.
func ParseLevel(encoded []byte) int {
	if element, _ := reply.Next(encoded); element.Kind == reply.KindInt {
		return int(element.Int)
	}
	return 1
}

// raiseLevel changes the rules, and brings what the old ones made in line with the new.
func (s *state) raiseLevel(level int) Outcome {
	if !s.mayRaiseTo(level) {
		return OutcomeRefused
	}
	s.adoptLevel(level)
	return OutcomeApplied
}

func (s *state) adoptLevel(level int) {
	s.rules = command.RulesAt(level)
	s.scripts.Recompile(s.rules)
}

func (s *state) mayRaiseTo(level int) bool {
	members := s.roster.members
	return level > s.rules.Level() && len(members) > 0 && !slices.ContainsFunc(members, func(m Member) bool { return m.Level < level })
}
