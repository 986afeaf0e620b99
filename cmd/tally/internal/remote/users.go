package remote

import (
	"fmt"
	"strings"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/redisconn"
)

// A User is a line of ACL LIST.
type User struct {
	Name        string   `json:"name"`
	Enabled     bool     `json:"enabled"`
	AnyPassword bool     `json:"any_password"`
	Passwords   int      `json:"passwords"` // 0 for "default" and "admin", whose are in the nodes' flags
	Keys        []string `json:"keys"`
	Commands    []string `json:"commands"`

	Hashes []string `json:"-"` // of the passwords, the oldest first
}

func parseUser(line string) (u User) {
	u.Name, line, _ = strings.Cut(strings.TrimPrefix(line, "user "), " ")
	u.Keys = []string{}
	for rule := range strings.SplitSeq(line, " ") {
		switch {
		case rule == "on":
			u.Enabled = true
		case rule == "nopass":
			u.AnyPassword = true
		case strings.HasPrefix(rule, "#"):
			u.Passwords, u.Hashes = u.Passwords+1, append(u.Hashes, rule[1:])
		case strings.HasPrefix(rule, "~"), strings.HasPrefix(rule, "%"):
			u.Keys = append(u.Keys, rule)
		case strings.HasPrefix(rule, "+"), strings.HasPrefix(rule, "-"):
			u.Commands = append(u.Commands, rule)
		}
	}
	return u
}

// Users lists the users by name.
func (n *Node) Users() (users []User, err error) {
	lines, err := n.acl("LIST")
	for _, line := range lines.Items {
		users = append(users, parseUser(line.Text))
	}
	return users, err
}

// SetUser applies rules to a user.
func (n *Node) SetUser(name string, rules ...string) error {
	_, err := n.acl(append([]string{"SETUSER", name}, rules...)...)
	return err
}

// DeleteUser reports whether there was such a user.
func (n *Node) DeleteUser(name string) (existed bool, err error) {
	count, err := n.acl("DELUSER", name)
	return count.Int > 0, err
}

func (n *Node) acl(args ...string) (redisconn.Value, error) {
	answer, err := n.Do(append([]string{"ACL"}, args...)...)
	switch code := redisconn.Code(err); {
	case err == nil:
		return answer, nil
	case strings.HasPrefix(err.Error(), "ERR unknown command"):
		return answer, fmt.Errorf("%w: users come once every member is upgraded; see 'tally status'", ErrRefused)
	case code == "ERR":
		return answer, fmt.Errorf("%w: %s", ErrRefused, strings.TrimPrefix(err.Error(), "ERR "))
	case code == "TRYAGAIN":
		return answer, fmt.Errorf("%w: %s has no quorum", ErrUnavailable, n.Status.Name)
	case code == admin.CodeUnknown:
		return answer, fmt.Errorf("%s did not confirm the change; 'tally user list' shows whether it was made", n.Status.Name)
	}
	return answer, n.explain(err)
}
