package resp

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"

	"tally/internal/reply"
)

const (
	defaultUser = "default"
	adminUser   = "admin"

	// redisVersion is the release whose replies Tally gives.
	redisVersion = "8.8.0"

	errWrongPassword = "WRONGPASS invalid username-password pair or user is disabled."
)

func (c *conn) signOut() {
	c.user, c.authenticated = defaultUser, c.server.config.Password == ""
	c.setAccount(nil)
}

// isAdmin is false for every ACL user, whose rules decide instead.
func (c *conn) isAdmin() bool {
	return c.user == adminUser || c.server.config.AdminPassword == "" && c.account.user == nil
}

// signIn changes nothing but the reply if it fails.
func (c *conn) signIn(user, password []byte) bool {
	config, name := &c.server.config, defaultUser
	switch {
	case string(user) == defaultUser && (config.Password == "" || matchesEither(password, config.Password, config.SecondPassword)):
	case string(user) == adminUser && config.AdminPassword != "" && matchesEither(password, config.AdminPassword, config.SecondAdminPassword):
		name = adminUser
	case string(user) == defaultUser || string(user) == adminUser:
		c.refuseSignIn(user)
		return false
	default:
		return c.signInUser(user, password)
	}
	if !c.prove() {
		return false
	}
	c.user, c.authenticated = name, true
	c.setAccount(nil)
	return true
}

// matchesEither takes as long for the one as for the other. An empty second password is none.
func matchesEither(given []byte, first, second string) bool {
	isFirst, isSecond := matches(given, first), matches(given, second)
	return isFirst || isSecond && second != ""
}

// matches compares hashes, so that its time tells neither the secret's bytes nor its length.
func matches(given []byte, secret string) bool {
	a, b := sha256.Sum256(given), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func (c *conn) auth(args [][]byte) {
	user := []byte(defaultUser)
	switch {
	case len(args) > 3:
		c.fail(errSyntax)
		return
	case len(args) == 3:
		user = args[1]
	case c.server.config.Password == "":
		c.fail("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
		return
	}
	if c.signIn(user, args[len(args)-1]) {
		c.ok()
	}
}

// A greeting is HELLO's arguments.
type greeting struct {
	protocol    reply.Protocol
	credentials [][]byte // user and password, or none
	name        []byte   // nil to keep the present one
}

func parseGreeting(args [][]byte, present reply.Protocol) (g greeting, errorText string) {
	if len(args) == 0 {
		return greeting{protocol: present}, ""
	}
	switch version, ok := parseInt(args[0]); {
	case !ok:
		return g, "ERR Protocol version is not an integer or out of range"
	case version == 3:
		g.protocol = reply.RESP3
	case version != 2:
		return g, "NOPROTO unsupported protocol version"
	}
	for args = args[1:]; len(args) > 0; {
		switch {
		case is(args[0], "auth") && len(args) >= 3:
			g.credentials, args = args[1:3], args[3:]
		case is(args[0], "setname") && len(args) >= 2:
			g.name, args = args[1], args[2:]
			if errorText := checkLabel("Client names", g.name); errorText != "" {
				return g, errorText
			}
		default:
			return g, fmt.Sprintf("ERR Syntax error in HELLO option '%s'", clip(args[0]))
		}
	}
	return g, ""
}

func (c *conn) hello(args [][]byte) {
	g, errorText := parseGreeting(args[1:], c.protocol)
	if errorText != "" {
		c.fail(errorText)
		return
	}
	if g.credentials != nil && !c.signIn(g.credentials[0], g.credentials[1]) {
		return
	}
	if !c.authenticated {
		c.fail("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and " +
			"select the RESP protocol version at the same time")
		return
	}
	if g.name != nil {
		c.name = string(g.name)
	}
	c.protocol = g.protocol

	c.out = c.protocol.Map(c.out, 7)
	c.bulks("server", "redis", "version", redisVersion, "proto")
	c.out = reply.Int(c.out, c.protocolVersion())
	c.out = reply.Int(reply.BulkString(c.out, "id"), c.id)
	c.bulks("mode", "standalone", "role", c.helloRole(), "modules")
	c.out = reply.Array(c.out, 0)
}
