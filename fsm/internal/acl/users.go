package acl

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// These limits decide results, so changing one needs a new feature level.
const (
	maxUsers      = 10_000
	maxTotalBytes = 8 << 20
)

// ErrFull is the error for a change that would pass a limit on all users together.
var ErrFull = fmt.Errorf("ERR the limit is %d users, with %d MiB of rules in all", maxUsers, maxTotalBytes>>20)

// Users is the ACL users at one moment. It never changes, so it is safe for concurrent use, and two that are equal
// hold the same users. The zero value is that of a cluster that has never had any.
type Users struct{ table *table }

type table struct {
	byName []*User
	lastID uint64
	bytes  int // of the users' encodings
}

func (s Users) contents() table {
	if s.table == nil {
		return table{}
	}
	return *s.table
}

func (t table) find(name string) (at int, found bool) {
	return slices.BinarySearchFunc(t.byName, name, func(u *User, name string) int { return strings.Compare(u.name, name) })
}

// All lists the users by name. The list must not be changed.
func (s Users) All() []*User { return s.contents().byName }

// LastID is the ID of the user that was made last, or 0.
func (s Users) LastID() uint64 { return s.contents().lastID }

// Named gives a user, or nil.
func (s Users) Named(name string) *User {
	t := s.contents()
	if at, found := t.find(name); found {
		return t.byName[at]
	}
	return nil
}

// Hashed gives the user for whose name HashName gives that hash, or nil.
func (s Users) Hashed(nameHash []byte) *User {
	for _, user := range s.All() {
		if bytes.Equal(user.nameHash[:], nameHash) {
			return user
		}
	}
	return nil
}

// Acting gives the user behind a request. One that has been deleted may do nothing, whoever has its name now.
func (s Users) Acting(name string, id uint64) *User {
	if user := s.Named(name); user != nil && user.id == id {
		return user
	}
	return &User{name: name, id: id}
}

// Deleted reports whether a user had been deleted by this moment. That is not so for one that was made later.
func (s Users) Deleted(user *User) bool {
	present := s.Named(user.name)
	return user.id <= s.LastID() && (present == nil || present.id != user.id)
}

// A RuleError says which rule could not be applied.
type RuleError struct {
	At    int
	Cause error
}

func (e RuleError) Error() string { return e.Cause.Error() }

// Set applies rules to a user, whom it makes if need be. Its error is ErrFull or a RuleError.
func (s Users) Set(name string, rules []Rule) (Users, error) {
	t := s.contents()
	t.byName = slices.Clone(t.byName)
	at, found := t.find(name)
	if !found {
		t.lastID++
		t.byName = slices.Insert(t.byName, at, &User{name: name, id: t.lastID})
	}
	before := t.byName[at]
	after, failed, err := before.with(rules)
	if err != nil {
		return s, RuleError{failed, err}
	}
	// A full table must not stand in the way of a revocation, and "off" or "-get" makes a user longer.
	grown := len(after.encoded) - len(before.encoded)
	gains := !found || len(after.patterns) > len(before.patterns) || len(after.passwords) > len(before.passwords)
	limit := maxTotalBytes
	if !gains {
		limit *= 2
	}
	if t.byName[at], t.bytes = after, t.bytes+grown; len(t.byName) > maxUsers || grown > 0 && t.bytes > limit {
		return s, ErrFull
	}
	return Users{&t}, nil
}

// Delete drops the users that have any of the names, and lists them.
func (s Users) Delete(names [][]byte) (rest Users, deleted []*User) {
	t, doomed := s.contents(), map[*User]bool{}
	for _, name := range names {
		if user := s.Named(string(name)); user != nil && !doomed[user] {
			doomed[user], deleted, t.bytes = true, append(deleted, user), t.bytes-len(user.encoded)
		}
	}
	if len(deleted) == 0 {
		return s, nil
	}
	t.byName = slices.DeleteFunc(slices.Clone(t.byName), func(u *User) bool { return doomed[u] })
	return Users{&t}, deleted
}

// Restore gives the Users whose LastID and All were these. ok is false if there can have been none.
func Restore(lastID uint64, users []*User) (s Users, ok bool) {
	t, ids := table{byName: users, lastID: lastID}, map[uint64]bool{}
	for i, user := range users {
		if user.id > lastID || ids[user.id] || i > 0 && users[i-1].name >= user.name {
			return s, false
		}
		ids[user.id], t.bytes = true, t.bytes+len(user.encoded)
	}
	if lastID == 0 {
		return s, true
	}
	return Users{&t}, len(users) <= maxUsers
}
