package members

import (
	"cmp"
	"slices"
	"time"

	"tally/fsm"
)

// Suffrage is a node's place in raft's configuration.
type Suffrage int

// The suffrages.
const (
	Absent Suffrage = iota
	NonVoter
	Voter
)

// A Member joins what the member table, raft and the probes say of one node.
type Member struct {
	fsm.Member      // unless Registered, only ID, Role and the Level that it last reported are set
	Registered bool // a founder is a voter before it registers
	Suffrage   Suffrage

	Live      bool          // it answers probes
	Report    Report        // empty unless Live
	SilentFor time.Duration // 0 if Live
	Gone      bool          // it has been silent for longer than a restart takes
	Refusing  bool          // its host is up and its port is closed, so its process is dead

	CaughtUp bool // by the leader's verdict
	// SetBack means that it has applied the entry of another member's configuration, and holds an older one.
	// A late snapshot could do that to a node of release 1.
	SetBack bool
}

// Healthy reports whether the cluster can count on the member.
func (m Member) Healthy() bool {
	return m.CaughtUp && !m.Report.DiskLow && !m.SetBack && !m.Report.Stopping()
}

// A View is the cluster as one node sees it at one moment. It never changes.
type View struct {
	Self    Report
	Peers   []Peer
	Members []Member // in order of registration
	Level   int      // the cluster's feature level, by this node's replica
	Verdict Verdict
}

// Find returns the member with that ID or name. While a replacement shares
// its name with the member that it replaces, the name means the old one.
func (v View) Find(nameOrID string) (Member, bool) {
	for _, member := range v.Members {
		if member.ID == nameOrID || member.Name == nameOrID && nameOrID != "" {
			return member, true
		}
	}
	return Member{}, false
}

// NameOf returns a member's name, or its ID while that is unknown.
func (v View) NameOf(id string) string {
	member, _ := v.Find(id)
	return cmp.Or(member.Report.Name, member.Name, id)
}

// Voters counts the voters that meet a condition.
func (v View) Voters(meets func(Member) bool) (count int) {
	for _, member := range v.Members {
		if member.Suffrage == Voter && meets(member) {
			count++
		}
	}
	return count
}

// Any is the condition that every member meets.
func Any(Member) bool { return true }

// Quorum is the size of a majority of the voters.
func Quorum(voters int) int { return voters/2 + 1 }

// CommonLevel is the highest feature level that every member knows, or 0.
func (v View) CommonLevel() int {
	if len(v.Members) == 0 {
		return 0
	}
	return slices.MinFunc(v.Members, func(a, b Member) int { return a.Level - b.Level }).Level
}
