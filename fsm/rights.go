package fsm

import (
	"errors"

	"tally/fsm/internal/acl"
	"tally/internal/actor"
)

// maxReadSteps bounds the matching for one key that is read outside the state machine. Past it, the answer is no.
const maxReadSteps = 64 << 20

// Rights is what an actor may read of one state, outside the state machine. The zero value is everything.
type Rights struct {
	user *User // nil for one that comes from the flags
}

func rightsOf(who actor.Actor, users Users) Rights {
	if who.UserID == 0 {
		return Rights{}
	}
	return Rights{users.Acting(who.User, who.UserID)}
}

// Level is the feature level as of the snapshot.
func (s *Snapshot) Level() int { return s.level }

// RightsOf gives an actor's rights as of the snapshot.
func (s *Snapshot) RightsOf(who actor.Actor) Rights { return rightsOf(who, s.users) }

// MayRun gives the error reply for an ACL user who may not run a command, whatever its keys.
// Its words are its name, and perhaps that of a subcommand.
func (r Rights) MayRun(words ...string) error {
	if r.user == nil {
		return nil
	}
	var args [][]byte
	for _, word := range words {
		args = append(args, []byte(word))
	}
	if p := RulesAt(Level).Lookup(args[0]).Permission(args); !r.user.MayRun(p.Name, p.Categories, new(int64)) {
		return r.refuse(Denial{Reason: DeniedCommand, Object: p.Name})
	}
	return nil
}

func (r Rights) refuse(denial Denial) error {
	return errors.New(DenialCode + denial.Text(r.user.Name()))
}

// MayRead reports whether the actor may read a key.
func (r Rights) MayRead(key []byte) bool {
	return r.user == nil || r.user.MayAccess(key, acl.Read, new(int64(maxReadSteps)))
}

// MayReadAll reports whether the actor may read every key that starts with a prefix.
func (r Rights) MayReadAll(prefix []byte) bool {
	return r.user == nil || r.user.MayAccessPrefix(prefix, acl.Read, new(int64(maxReadSteps)))
}

// MayReadSome is false only if the actor may read no key that starts with a prefix.
func (r Rights) MayReadSome(prefix []byte) bool {
	return r.user == nil || r.user.MayAccessSome(prefix, acl.Read, new(int64(maxReadSteps)))
}
