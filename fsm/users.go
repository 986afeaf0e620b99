package fsm

import (
	"tally/fsm/internal/acl"
	"tally/fsm/internal/command"
	"tally/internal/reply"
	"tally/internal/wire"
)

// UsersLevel is the feature level that brought ACL users and the audit trail.
const UsersLevel = 2

type (
	// User is an ACL user at one moment. Its methods include Name, ID, Accepts and Describe.
	User = acl.User
	// UserDescription is a user as ACL GETUSER shows it.
	UserDescription = acl.Description
	// Users is all ACL users at one moment. It never changes. Its methods include All, Named and Deleted.
	Users = acl.Users
	// Categories is a set of ACL categories.
	Categories = acl.Categories
	// Permission is a command or subcommand that an ACL rule can name.
	Permission = command.Permission
	// Denial is what Command.Judge finds that a user may not do. The zero value is none.
	Denial = command.Denial
	// DenialReason is a reason as ACL LOG gives it.
	DenialReason = command.DenialReason
)

// The reasons for a Denial, and the starts of its errors outside and inside a script.
const (
	DeniedCommand  = command.DeniedCommand
	DeniedKey      = command.DeniedKey
	DenialCode     = command.DenialCode
	DenialInScript = command.DenialInScript
)

// EveryCategory holds all ACL categories.
const EveryCategory = acl.EveryCategory

// Category finds an ACL category by its name. It gives the empty set for an unknown one.
func Category(name string) Categories { return acl.Category(name) }

// RuleErrorStart is how the error for a rule of ACL SETUSER begins.
func RuleErrorStart(rule []byte) string { return command.RuleErrorStart(rule) }

// AddUsersQuery appends a read of the named users, or of all if there is no name, as the cluster has them now.
// It holds only the names' hashes. The cluster must have UsersLevel. ParseUsers reads the reply.
func (r *Request) AddUsersQuery(names ...[]byte) {
	r.begin(stepUsers, true)
	hashes := make([][]byte, len(names))
	for i, name := range names {
		hashes[i] = new(acl.HashName(name))[:]
	}
	r.steps = wire.AppendList(r.steps, hashes)
}

// ParseUsers reads the reply to AddUsersQuery's step: those of the users that exist.
func ParseUsers(encoded []byte) (users []*User, err error) {
	element, _ := reply.Next(encoded)
	in := wire.NewReader(element.Text)
	if element.Kind != reply.KindBulk {
		in.Fail()
	}
	for in.Len() > 0 {
		users = append(users, acl.ReadUser(in))
	}
	return users, in.Err()
}

// recordUsers is left out until the cluster has had a user.
const recordUsers byte = 5

func appendUsersRecord(records [][]byte, users Users) [][]byte {
	if users.LastID() == 0 {
		return records
	}
	record := wire.AppendCount(wire.AppendUint([]byte{recordUsers}, users.LastID()), len(users.All()))
	for _, user := range users.All() {
		record = append(record, user.Encoded()...)
	}
	return append(records, record)
}

func (s *state) loadUsers(in *wire.Reader) {
	lastID := in.Uint()
	var users []*User
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		users = append(users, acl.ReadUser(in))
	}
	ok := in.Err() == nil && s.users.LastID() == 0 && s.rules.Level() >= UsersLevel
	if ok {
		s.users, ok = acl.Restore(lastID, users)
	}
	if !ok {
		in.Fail()
	}
}

// UserFrom makes a user of a description, to judge commands by.
func UserFrom(name string, d UserDescription) *User { return acl.FromDescription(name, d) }
