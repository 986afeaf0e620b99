package fsm

import (
	"slices"

	"tally/internal/actor"
)

const (
	maxMembers    = 32
	maxRemovedIDs = 1024
)

// roster is the member table. members and removed are replaced and never changed in place, so that
// summaries and snapshots can share them.
type roster struct {
	members []Member
	origins []origin // origins[i] is the one origin of members[i]
	removed []string // the oldest first
}

// origin is one boot of a member. It is what lets a node resend a batch without counting it twice.
type origin struct {
	id       uint64
	sequence uint64 // of the last batch applied; a batch with a lower one is never applied
	result   []byte // of that batch, to answer it again; empty before the first batch, and never changed in place
}

func (r *roster) indexOf(id string) int {
	return slices.IndexFunc(r.members, func(m Member) bool { return m.ID == id })
}

func (r *roster) indexOfOrigin(id uint64) int {
	return slices.IndexFunc(r.origins, func(o origin) bool { return o.id == id })
}

func (r *roster) add(member Member, o origin) {
	r.members, r.origins = append(slices.Clip(r.members), member), append(r.origins, o)
}

func (r *roster) replace(at int, member Member) {
	r.members = slices.Clone(r.members)
	r.members[at] = member
}

// applyControl applies any proposal but a batch.
func (s *state) applyControl(p *proposal) Outcome {
	switch p.kind {
	case proposalRegistration:
		return s.register(p.registration)
	case proposalSetRole, proposalSetRoleBy:
		return s.setRole(p.event.Actor, p.memberID, p.role)
	case proposalAudit:
		s.record(p.event)
	case proposalBackup:
		return s.noteBackup(p.backup)
	case proposalRemoveMember:
		s.removeMember(p.memberID)
	case proposalRaiseLevel:
		return s.raiseLevel(p.level)
	case proposalEndWatches:
		return s.endWatches(p.memberID)
	case proposalTick:
		s.keyspace.Collect(collectedPerTick)
	}
	return OutcomeApplied
}

func (s *state) register(r Registration) Outcome {
	roster, member := &s.roster, r.Member
	at, originAt := roster.indexOf(member.ID), roster.indexOfOrigin(r.Origin)
	known := at >= 0
	switch {
	case slices.Contains(roster.removed, member.ID):
		return OutcomeRemoved
	case known && member.Boot == roster.members[at].Boot && originAt == at:
		return OutcomeApplied
	case known && member.Boot <= roster.members[at].Boot:
		return OutcomeSuperseded
	case member.Level < s.rules.Level(), originAt >= 0 && originAt != at, !known && len(roster.members) == maxMembers:
		return OutcomeRefused
	}
	if !s.seeded {
		s.keyspace.SetSeed(r.Seed)
		s.seeded = true
	}
	if !known {
		roster.add(member, origin{id: r.Origin})
		s.audit(actor.Actor{}, "member join", member.Name, member.ID, member.PeerAddr)
		return OutcomeApplied
	}
	member.Role = roster.members[at].Role
	roster.replace(at, member)
	if originAt != at {
		s.keyspace.EndWatchesOf(roster.origins[at].id)
		roster.origins[at] = origin{id: r.Origin}
	}
	return OutcomeApplied
}

func (s *state) setRole(who actor.Actor, id string, role Role) Outcome {
	at := s.roster.indexOf(id)
	if at < 0 {
		return OutcomeRefused
	}
	member := s.roster.members[at]
	if member.Role == role || member.Role == RoleLeaving {
		return OutcomeRefused
	}
	member.Role = role
	s.roster.replace(at, member)
	s.audit(who, roleActions[role], member.Name, member.ID)
	return OutcomeApplied
}

func (s *state) endWatches(id string) Outcome {
	at := s.roster.indexOf(id)
	if at < 0 {
		return OutcomeRefused
	}
	s.keyspace.EndWatchesOf(s.roster.origins[at].id)
	return OutcomeApplied
}

func (s *state) removeMember(id string) {
	roster := &s.roster
	if at := roster.indexOf(id); at >= 0 {
		s.audit(actor.Actor{}, "member leave", roster.members[at].Name, id)
		s.keyspace.EndWatchesOf(roster.origins[at].id)
		roster.members = slices.Delete(slices.Clone(roster.members), at, at+1)
		roster.origins = slices.Delete(roster.origins, at, at+1)
	}
	if !slices.Contains(roster.removed, id) {
		kept := roster.removed[max(len(roster.removed)+1-maxRemovedIDs, 0):]
		roster.removed = append(slices.Clip(kept), id)
	}
}
