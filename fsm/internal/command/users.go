package command

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tally/fsm/internal/acl"
	"tally/fsm/internal/audit"
)

// The front end answers those without a handler, from the users that Executor.Users gives it.
func userRows() []row {
	const change, query = noScript | noAtomic | mayWrite | adminOnly, session | noAtomic
	return []row{
		{"acl", -2, query, noKeys, 2, nil, "Manages users and their rights."},
		{"acl|setuser", -3, change, noKeys, 2, aclSetUser, "Makes a user, or changes its rules."},
		{"acl|deluser", -3, change, noKeys, 2, aclDelUser, "Deletes users, and ends their connections."},
		{"acl|getuser", 3, query | adminOnly, noKeys, 2, nil, "Gives a user's rules."},
		{"acl|list", 2, query | adminOnly, noKeys, 2, nil, "Gives every user's rules."},
		{"acl|users", 2, query | adminOnly, noKeys, 2, nil, "Lists the users' names."},
		{"acl|dryrun", -4, query | adminOnly, noKeys, 2, nil, "Says whether a user may run a command."},
		{"acl|log", -2, query | adminOnly, noKeys, 2, nil, "Lists what this node has refused lately, or forgets it with RESET."},
		{"acl|whoami", 2, query, noKeys, 2, nil, "Gives the connection's user."},
		{"acl|cat", -2, query, noKeys, 2, nil, "Lists the categories, or the commands of one."},
		{"acl|genpass", -2, query, noKeys, 2, nil, "Makes a random password."},
		{"acl|help", 2, query, noKeys, 2, nil, "Lists the subcommands."},
	}
}

// AdminUser is the other user that comes from a node's flags.
const AdminUser = "admin"

const (
	maxUserNameBytes = 128
	// maxSetUserBytes lets the audit trail hold all of an ACL SETUSER.
	maxSetUserBytes = audit.MaxDetailsBytes / 2
	ruleWork        = 500 // to apply one rule, or to describe one
)

func isBuiltIn(name []byte) bool { return string(name) == DefaultUser || string(name) == AdminUser }

func checkUserName(name []byte) error {
	switch {
	case slices.ContainsFunc(name, func(b byte) bool { return b <= ' ' || b == 0x7f }):
		return failure("ERR Usernames can't contain spaces or null characters")
	case len(name) == 0 || len(name) > maxUserNameBytes:
		return failure(fmt.Sprintf("ERR A username has 1 to %d bytes", maxUserNameBytes))
	case name[0] == '>' || name[0] == '<': // most likely a password, behind a name that was left out
		return failure("ERR A username can't start with > or <")
	case isBuiltIn(name):
		return failure("ERR The '" + string(name) + "' user comes from the nodes' flags, and cannot be changed")
	}
	return nil
}

// RuleErrorStart is how the error for a rule of ACL SETUSER begins.
func RuleErrorStart(rule []byte) string {
	return fmt.Sprintf("ERR Error in ACL SETUSER modifier '%s': ", quotable(rule, maxQuotedBytes))
}

// parseSetUser checks all that the arguments of ACL SETUSER say by themselves.
func (r *Rules) parseSetUser(args [][]byte) (rules []acl.Rule, err error) {
	if err := checkUserName(args[2]); err != nil {
		return nil, err
	}
	totalBytes := 0
	for _, text := range args[3:] {
		rule, err := acl.ParseRule(text, r.isPermission)
		if err != nil {
			return nil, failure(RuleErrorStart(text) + err.Error())
		}
		if totalBytes += len(rule.String()) + 1; totalBytes > maxSetUserBytes {
			return nil, failure(fmt.Sprintf("ERR one ACL SETUSER is limited to %d KiB of rules", maxSetUserBytes>>10))
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// HashPasswords gives an ACL SETUSER as it may enter the log, with a hash for each password. It refuses a malformed
// one, since a rule that makes no sense may be a password too.
func (r *Rules) HashPasswords(args [][]byte) (hashed [][]byte, errorText string) {
	rules, err := r.parseSetUser(args)
	if err != nil {
		return nil, err.Error()
	}
	hashed = slices.Clone(args[:3])
	for _, rule := range rules {
		hashed = append(hashed, []byte(rule.String()))
	}
	return hashed, ""
}

func (e *Executor) findUser() { e.user = e.entry.Users.Acting(string(e.step.User), e.step.UserID) }

// setUsers holds from the next command on, even one of the same transaction.
func (e *Executor) setUsers(users acl.Users) {
	if *e.entry.Users = users; e.user != nil {
		e.findUser()
	}
}

func aclSetUser(c *call) error {
	rules, err := c.entry.Rules.parseSetUser(c.args)
	if err != nil {
		return err
	}
	name, users := string(c.args[2]), *c.entry.Users
	work := len(users.All()) + ruleWork*len(rules)
	if user := users.Named(name); user != nil {
		work += len(user.Encoded())
	}
	if err := c.afford(int64(work)); err != nil {
		return err
	}
	users, err = users.Set(name, rules)
	if refused, ok := errors.AsType[acl.RuleError](err); ok {
		return failure(RuleErrorStart(c.args[3+refused.At]) + refused.Error())
	} else if err != nil {
		return err
	}
	c.setUsers(users)
	details := []string{name}
	for _, rule := range rules {
		details = append(details, acl.Masked([]byte(rule.String())))
	}
	c.audit(details...)
	c.ok()
	return nil
}

func aclDelUser(c *call) error {
	names := c.args[2:]
	if at := slices.IndexFunc(names, isBuiltIn); at >= 0 {
		return failure("ERR The '" + string(names[at]) + "' user cannot be removed")
	}
	if err := c.afford(int64(len(c.entry.Users.All())*visitWork + len(names)*storeWork)); err != nil {
		return err
	}
	rest, deleted := c.entry.Users.Delete(names)
	c.setUsers(rest)
	for _, user := range deleted {
		c.audit(user.Name())
	}
	c.count(len(deleted))
	return nil
}

// Users runs a step that only a front end can send. It replies with the users whose names have these hashes, or
// with all if there is no hash: their encodings, in one bulk string.
func (e *Executor) Users(nameHashes [][]byte) {
	c, _ := e.beginStep()
	c.chargeArguments(nameHashes)
	var encoded [][]byte
	for _, hash := range nameHashes {
		if user := e.entry.Users.Hashed(hash); user != nil {
			encoded = append(encoded, user.Encoded())
		}
	}
	if len(nameHashes) == 0 {
		for _, user := range e.entry.Users.All() {
			encoded = append(encoded, user.Encoded())
		}
	}
	all := bytes.Join(encoded, nil)
	c.charge(int64(len(all) / copiedBytesPerWork))
	c.bulk(all)
}
