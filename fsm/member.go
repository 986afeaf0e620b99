package fsm

import (
	"math"

	"tally/internal/wire"
)

// Role is the part that a member should play. The leader brings raft's configuration in line with it.
type Role uint8

// The roles.
const (
	RoleVoter Role = iota
	RoleNonVoter
	RoleLeaving
)

// Member is a row of the replicated member table.
type Member struct {
	ID         string
	Name       string
	PeerAddr   string
	GossipAddr string
	ClientAddr string
	Version    string
	Level      int    // the highest feature level that its build knows
	Boot       uint64 // rises with each of its registrations
	Joins      bool   // it runs with --join
	Role       Role   // a new member gets its registration's; a known one keeps its own
}

func (m Member) append(out []byte) []byte {
	for _, text := range []string{m.ID, m.Name, m.PeerAddr, m.GossipAddr, m.ClientAddr, m.Version} {
		out = wire.AppendString(out, text)
	}
	out = wire.AppendUint(wire.AppendCount(out, m.Level), m.Boot)
	return append(wire.AppendBool(out, m.Joins), byte(m.Role))
}

func readMember(in *wire.Reader) Member {
	return Member{
		ID: in.Text(), Name: in.Text(),
		PeerAddr: in.Text(), GossipAddr: in.Text(), ClientAddr: in.Text(),
		Version: in.Text(), Level: in.Below(math.MaxInt32),
		Boot: in.Uint(), Joins: in.Bool(), Role: readRole(in),
	}
}

func readRole(in *wire.Reader) Role { return Role(in.Below(int(RoleLeaving) + 1)) }
