package command

import (
	"tally/fsm/internal/acl"
)

// A Denial says what a user may not do. The zero value is none.
type Denial struct {
	Reason DenialReason
	Object string // the command's name, or the start of the key
}

// DenialReason is a reason as ACL LOG gives it.
type DenialReason string

// The reasons.
const (
	DeniedCommand DenialReason = "command"
	DeniedKey     DenialReason = "key"
)

// The starts of the errors for a denial, outside and inside a script.
const (
	DenialCode     = "NOPERM "
	DenialInScript = "ERR ACL failure in script: "
)

const maxDeniedKeyBytes = 512

func keyDenial(key []byte) Denial {
	return Denial{DeniedKey, string(key[:min(len(key), maxDeniedKeyBytes)])}
}

// Text is what follows an error's code. Like Redis's, it doesn't name a key.
func (d Denial) Text(user string) string {
	if d.Reason == DeniedKey {
		return "No permissions to access a key"
	}
	return "User " + user + " has no permissions to run the '" + d.Object + "' command"
}

// maxWrappers is how deep commands can hold each other: ONCE, then AMEND, then ATOMIC.
const maxWrappers = 3

// Judge checks a command that has passed Check, and those that it holds, against a user's rules. What a script
// calls is judged when it is called. Judge counts *steps down as it matches; once they are negative its answer is void.
func (c *Command) Judge(user *acl.User, args [][]byte, steps *int64) Denial {
	return c.judge(user, args, steps, maxWrappers)
}

func (c *Command) judge(user *acl.User, args [][]byte, steps *int64, wrappers int) (denial Denial) {
	if p := c.Permission(args); !c.has(noAuth) && !user.MayRun(p.Name, p.Categories, steps) {
		return Denial{DeniedCommand, p.Name}
	}
	if denial = c.judgeSubject(user, args, steps); denial.Reason != "" {
		return denial
	}
	held := c.held(args)
	if held == nil {
		return judgeKeys(user, c.Keys(args), c.accessWith(args), steps)
	}
	for inner := range held {
		if cmd, errorText := c.rules.Check(inner); errorText == "" && wrappers > 0 {
			if denial = cmd.judge(user, inner, steps, wrappers-1); denial.Reason != "" {
				break
			}
		}
	}
	return denial
}

// judgeSubject checks an argument that is no key, but is guarded like one or like many.
func (c *Command) judgeSubject(user *acl.User, args [][]byte, steps *int64) Denial {
	switch c.name {
	case "once":
		return judgeKeys(user, args[1:2], keyAccess{first: acl.ReadWrite}, steps)
	case "receipt":
		return judgeKeys(user, args[1:2], keyAccess{first: acl.Read}, steps)
	case "sealprefix", "unsealprefix":
		return judgePrefix(user, args[1], acl.Write, steps)
	case "journal|create":
		return judgePrefix(user, args[3], acl.Write, steps)
	}
	return Denial{}
}

func judgeKeys(user *acl.User, keys [][]byte, access keyAccess, steps *int64) Denial {
	need := access.first
	for _, key := range keys {
		if !user.MayAccess(key, need, steps) {
			return keyDenial(key)
		}
		need = access.others
	}
	return Denial{}
}

func judgePrefix(user *acl.User, prefix []byte, need acl.Access, steps *int64) Denial {
	if !user.MayAccessPrefix(prefix, need, steps) {
		return keyDenial(prefix)
	}
	return Denial{}
}

// authorize checks that the request's user may run a command.
func (c *call) authorize(cmd *Command, args [][]byte) error {
	if c.user != nil {
		return c.enforce(func(steps *int64) Denial { return cmd.Judge(c.user, args, steps) })
	}
	if cmd.has(adminOnly) && !c.Admin {
		return failure(DenialCode + Denial{DeniedCommand, cmd.name}.Text(c.userName()))
	}
	return nil
}

// authorizeStep is authorize for a command that the front end has made a step of.
func (c *call) authorizeStep(name string, keys [][]byte) error {
	if c.user == nil {
		return nil
	}
	return c.authorize(c.entry.Rules.byName[name], append([][]byte{nil}, keys...))
}

// authorizePrefix checks that the request's user has some access to all keys that start with a prefix.
func (c *call) authorizePrefix(prefix []byte, need acl.Access) error {
	if c.user == nil {
		return nil
	}
	return c.enforce(func(steps *int64) Denial { return judgePrefix(c.user, prefix, need, steps) })
}

// enforce charges a judgement as work, and turns its denial into an error.
func (c *call) enforce(judge func(steps *int64) Denial) error {
	budget := c.allowance * globStepsPerWork
	steps := budget
	denial := judge(&steps)
	c.spend((budget - steps + globStepsPerWork - 1) / globStepsPerWork)
	switch {
	case steps < 0:
		c.limitMet = errTooMuchWork
		return errTooMuchWork
	case denial.Reason == "":
		return nil
	case c.inScript:
		return failure(DenialInScript + denial.Text(c.userName()))
	}
	return failure(DenialCode + denial.Text(c.userName()))
}

// readable picks the items whose whole prefix the request's user may read.
func readable[Item any](c *call, items []Item, prefixOf func(Item) []byte) (picked []Item, err error) {
	if c.user == nil {
		return items, nil
	}
	err = c.enforce(func(steps *int64) Denial {
		for _, item := range items {
			if c.user.MayAccessPrefix(prefixOf(item), acl.Read, steps) {
				picked = append(picked, item)
			}
		}
		return Denial{}
	})
	return picked, err
}
