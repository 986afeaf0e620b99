package fsm

import (
	"fmt"
	"math"

	"tally/fsm/internal/audit"
	"tally/internal/wire"
)

// entryFormat is the first byte of every log entry.
const entryFormat = 1

type proposalKind byte

const (
	proposalBatch proposalKind = iota + 1
	proposalRegistration
	proposalTick
	proposalSetRole
	proposalRemoveMember
	proposalRaiseLevel
	proposalBatchWithUsers
	proposalEndWatches
	proposalAudit
	proposalSetRoleBy
	proposalBackup
)

// level is the feature level that brought the kind.
func (k proposalKind) level() int {
	if k >= proposalBatchWithUsers {
		return 2
	}
	return 1
}

func (k proposalKind) isBatch() bool { return k == proposalBatch || k == proposalBatchWithUsers }

// Registration records a member at its boot and gives it a new origin, which ends its previous one.
type Registration struct {
	Member Member
	Origin uint64
	Seed   [16]byte // random; the first one applied becomes the seed of the keyspace's hash
}

// Encode gives the registration as a proposal.
func (r Registration) Encode() []byte {
	out := r.Member.append([]byte{byte(proposalRegistration)})
	return append(wire.AppendUint(out, r.Origin), r.Seed[:]...)
}

// Tick is a proposal that only moves the clock and collects what has expired.
func Tick() []byte { return []byte{byte(proposalTick)} }

// SetRole is a proposal that changes a member's wanted role. There is no way back from RoleLeaving.
func SetRole(id string, role Role) []byte {
	return append(wire.AppendString([]byte{byte(proposalSetRole)}, id), byte(role))
}

// RemoveMember is a proposal that forgets a member, ends its origin and bars its ID from registering.
func RemoveMember(id string) []byte {
	return wire.AppendString([]byte{byte(proposalRemoveMember)}, id)
}

// RaiseLevel is a proposal that has no effect unless every member has recorded support for level.
func RaiseLevel(level int) []byte {
	return wire.AppendCount([]byte{byte(proposalRaiseLevel)}, level)
}

// EndWatches is a proposal of level 2 that drops all watches of a member's clients, whose EXECs then abort.
func EndWatches(memberID string) []byte {
	return wire.AppendString([]byte{byte(proposalEndWatches)}, memberID)
}

// ProposalLevel is the feature level that a proposal needs. A leader keeps it out of the log until its own
// Machine has that level: every replica would refuse it, and one of an older release would stop.
func ProposalLevel(encoded []byte) int { return proposalKind(wire.NewReader(encoded).Byte()).level() }

// IsRegistration reports whether a proposal is an encoded Registration.
func IsRegistration(encoded []byte) bool {
	return proposalKind(wire.NewReader(encoded).Byte()) == proposalRegistration
}

// CheckProposal reports a proposal that Machine.Apply would find malformed. In the log it would stop
// every node, so a leader checks what it is forwarded.
func CheckProposal(encoded []byte) error {
	var p proposal
	return p.decode(encoded)
}

// Stamp is what the leader adds to a proposal: all that is local to a node and may decide a result.
type Stamp struct {
	TimeMs         int64
	MaxMemoryBytes uint64 // 0 for no limit
	DiskLow        bool
}

// Entry gives the log entry for a proposal, as a new slice.
func (s Stamp) Entry(proposal []byte) []byte {
	const headBytes = 22
	out := append(make([]byte, 0, headBytes+len(proposal)), entryFormat)
	out = wire.AppendUint(wire.AppendInt(out, s.TimeMs), s.MaxMemoryBytes)
	return append(wire.AppendBool(out, s.DiskLow), proposal...)
}

// proposal is any proposal, decoded. Its slices point into the encoding.
type proposal struct {
	kind         proposalKind
	batch        Batch
	requests     []decodedRequest // the batch's, in place of batch.Requests
	registration Registration
	memberID     string
	role         Role
	level        int
	event        AuditRecord // of a change of role, only its Actor
	backup       Backup
}

func (p *proposal) decodeEntry(entry []byte) (Stamp, error) {
	in := wire.NewReader(entry)
	if format := in.Byte(); format > entryFormat {
		return Stamp{}, fmt.Errorf("entry format %d is %w", format, ErrNewer)
	} else if format < entryFormat {
		in.Fail()
	}
	stamp := Stamp{TimeMs: in.Int(), MaxMemoryBytes: in.Uint(), DiskLow: in.Bool()}
	return stamp, p.decode(in.Rest())
}

// release lets go of the encoding. A request left in the slice's spare room would keep its whole entry alive.
func (p *proposal) release() {
	clear(p.requests)
	if p.requests = p.requests[:0]; cap(p.requests) > maxKeptElements || cap(p.batch.Released) > maxKeptElements {
		*p = proposal{}
	}
}

// decode reuses the room in p's slices.
func (p *proposal) decode(encoded []byte) error {
	in := wire.NewReader(encoded)
	switch p.kind = proposalKind(in.Byte()); p.kind {
	case proposalBatch, proposalBatchWithUsers:
		p.decodeBatch(in)
	case proposalRegistration:
		p.registration = Registration{Member: readMember(in), Origin: in.Uint()}
		copy(p.registration.Seed[:], in.Fixed(len(p.registration.Seed)))
	case proposalTick:
	case proposalSetRole:
		p.memberID, p.role, p.event = in.Text(), readRole(in), AuditRecord{}
	case proposalSetRoleBy:
		p.memberID, p.role, p.event = in.Text(), readRole(in), audit.ReadRecord(in)
	case proposalAudit:
		p.event = audit.ReadRecord(in)
	case proposalBackup:
		p.backup = readBackup(in)
	case proposalRemoveMember, proposalEndWatches:
		p.memberID = in.Text()
	case proposalRaiseLevel:
		p.level = in.Below(math.MaxInt32)
	case 0:
		in.Fail()
	default:
		return fmt.Errorf("proposal kind %d is %w", p.kind, ErrNewer)
	}
	return in.Finish()
}
