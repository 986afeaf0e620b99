package resp

import (
	"bytes"
	"sync/atomic"
	"time"

	"tally/fsm"
	"tally/internal/actor"
	"tally/internal/reply"
)

// maxJudgeSteps bounds the matching of one command here. What takes longer is left to the state machine.
const maxJudgeSteps = 1 << 20

// An account is what a connection knows of its ACL user.
//
// The state machine judges every command that reaches it. The copy here only decides whether to ask the cluster for
// a new one: before a command is refused, and before one runs that the state machine never sees.
type account struct {
	user *fsm.User // nil for "default" and "admin"
	// current says that user was fetched after every command of this round had arrived.
	current bool
	// changesUsers is set for good by an ACL SETUSER or DELUSER, which may outdate user within a round.
	changesUsers bool
	doubted      bool // the state machine has refused something that user allows

	shared atomic.Pointer[fsm.User] // user as of its sign-in, for other goroutines
}

func (c *conn) setAccount(user *fsm.User) {
	c.account.user, c.account.current, c.account.doubted = user, user != nil, false
	c.account.shared.Store(user)
}

func (c *conn) actor() actor.Actor {
	who := actor.Actor{User: c.user, Addr: c.clientAddr}
	if c.account.user != nil {
		who.UserID = c.account.user.ID()
	}
	return who
}

// fetchUsers asks the cluster for the named users, or all. It gives the error for the command in hand if
// there is no answer.
func (c *conn) fetchUsers(names ...[]byte) (users []*fsm.User, errorText string) {
	var query fsm.Request
	query.AddUsersQuery(names...)
	answer, errorText := c.ask(&query)
	if errorText != "" {
		return nil, errorText
	}
	users, err := fsm.ParseUsers(answer)
	if err != nil {
		return nil, "ERR cannot read the users: " + err.Error()
	}
	return users, ""
}

// fetchUser gives nil for a name that no ACL user has.
func (c *conn) fetchUser(name []byte) (user *fsm.User, errorText string) {
	if len(name) > maxLabelBytes {
		return nil, ""
	}
	if c.server.table() != c.server.levels.newest() {
		if errorText := c.askForLevel(); errorText != "" || c.server.levels.level() < fsm.UsersLevel {
			return nil, errorText
		}
	}
	users, errorText := c.fetchUsers(name)
	if len(users) == 0 {
		return nil, errorText
	}
	return users[0], ""
}

// signInUser is signIn for an ACL user.
func (c *conn) signInUser(name, password []byte) bool {
	user, errorText := c.fetchUser(name)
	switch {
	case errorText != "":
		c.fail(errorText)
		return false
	case user == nil || !user.Accepts(password):
		c.refuseSignIn(name)
		return false
	case !c.prove():
		return false
	}
	c.user, c.authenticated = user.Name(), true
	c.setAccount(user)
	c.server.sweepDue.Store(true) // the user may have been deleted since
	return true
}

func (c *conn) refuseSignIn(name []byte) {
	c.server.warn("a client gave a wrong user or password", "client", c.socket.RemoteAddr())
	c.logDenial(denied{reason: "auth", context: contextTop, object: "AUTH", user: string(clip(name))})
	c.fail(errWrongPassword)
}

// refreshAccount brings the user up to date, and ends the connection of one that has been deleted.
func (c *conn) refreshAccount() (errorText string) {
	a := &c.account
	user, errorText := c.fetchUser([]byte(c.user))
	switch {
	case errorText != "":
		return errorText
	case user == nil || user.ID() != a.user.ID():
		c.closing = true
		return fsm.DenialCode + "User " + c.user + " has been deleted"
	}
	a.user, a.current, a.doubted = user, true, false
	return ""
}

// permit reports whether the user's command may go on. If not, it has been answered.
func (c *conn) permit(row *fsm.Command, cmd *command, args [][]byte) bool {
	var errorText string
	if c.account.user != nil {
		errorText = c.judge(row, cmd.run != nil && !cmd.is(beforeAuth|judgedLater), args)
	} else if row.Admin() && !c.isAdmin() {
		errorText = c.deny(fsm.Denial{Reason: fsm.DeniedCommand, Object: row.Name()})
	}
	if errorText != "" {
		c.reject(cmd, errorText)
		// Or the rest of a pipeline might run outside its transaction, or in another database.
		c.closing = c.closing || cmd.is(setsUp) && c.failing()
	}
	return errorText == ""
}

// judge gives the error for a command that the ACL user may not run. final says that nothing judges it after this.
func (c *conn) judge(row *fsm.Command, final bool, args [][]byte) (errorText string) {
	a := &c.account
	denial, settled := judgeWithin(row, a.user, args)
	if current := a.current && !a.changesUsers && !c.failing(); !current && (final || settled && denial.Reason != "") {
		if errorText := c.refreshAccount(); errorText != "" {
			return errorText
		}
		denial, settled = judgeWithin(row, a.user, args)
	}
	if !settled || denial.Reason == "" {
		return ""
	}
	return c.deny(denial)
}

// judgeWithin always settles whether the command itself may run. Only its keys can take too long, and those are
// judged again wherever they are used.
func judgeWithin(row *fsm.Command, user *fsm.User, args [][]byte) (denial fsm.Denial, settled bool) {
	steps := int64(maxJudgeSteps)
	denial = row.Judge(user, args, &steps)
	return denial, steps >= 0
}

// deny logs a denial, and gives its error.
func (c *conn) deny(denial fsm.Denial) (errorText string) {
	context := contextTop
	if c.transaction.open {
		context = contextMulti
	}
	c.logDenial(denied{reason: denial.Reason, context: context, object: denial.Object, user: c.user})
	return fsm.DenialCode + denial.Text(c.user)
}

// judgeQueued is for a local command at its EXEC, which may come long after it was queued.
func (c *conn) judgeQueued(args [][]byte) (errorText string) {
	if c.account.user == nil {
		return ""
	}
	row, _ := c.server.levels.table().Check(args)
	return c.judge(row, true, args)
}

// noteDenials logs what the state machine has refused an ACL user. Its errors name no key.
func (c *conn) noteDenials(replies []byte) {
	for len(replies) > 0 {
		var element reply.Element
		if element, replies = reply.Next(replies); element.Kind != reply.KindError {
			continue
		}
		context := contextTop
		text, aborted := bytes.CutPrefix(element.Text, []byte("EXECABORT Transaction discarded because of: "))
		if aborted {
			context = contextMulti
		}
		if bytes.HasPrefix(text, []byte(fsm.DenialInScript)) {
			context = contextScript
		} else if !bytes.HasPrefix(text, []byte(fsm.DenialCode)) {
			continue
		}
		entry := denied{reason: fsm.DeniedKey, context: context, user: c.user}
		if _, rest, found := bytes.Cut(text, []byte(" to run the '")); found {
			name, _, _ := bytes.Cut(rest, []byte("'"))
			entry.reason, entry.object = fsm.DeniedCommand, string(clip(name))
		}
		c.logDenial(entry)
		c.account.current, c.account.doubted = false, c.account.doubted || context != contextScript
	}
}

// settleDoubt ends the connection if its user was refused for having been deleted. It runs once all replies are sent.
func (c *conn) settleDoubt() {
	if c.account.doubted && !c.failing() && !c.closing {
		_ = c.refreshAccount() // after a failure, the next denial asks again
		c.failingUntil = time.Time{}
	}
	c.account.current, c.account.doubted = false, false
}

// userDeleted goes by this node's replica, and so may be late but never wrong.
func (c *conn) userDeleted() bool {
	return c.account.user != nil && c.server.config.Backend.Status().State.Users.Deleted(c.account.user)
}

// wakeDeleted makes the connections of deleted users end, idle or not. Only watchMaster calls it.
func (s *Server) wakeDeleted(users fsm.Users) {
	if !s.sweepDue.Swap(false) && users == s.sweptUsers {
		return
	}
	s.sweptUsers = users
	for _, c := range s.connections() {
		if user := c.account.shared.Load(); user != nil && users.Deleted(user) {
			c.wake()
		}
	}
}
