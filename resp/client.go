package resp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tally/fsm"
	"tally/internal/reply"
)

const maxLabelBytes = 256

// A profile is the part of a connection's state that CLIENT LIST shows.
type profile struct {
	db             int
	protocol       reply.Protocol
	user           string
	name           string
	libraryName    string
	libraryVersion string
	tracking       bool
	channelCount   int
	patternCount   int
	lastCommand    string
	activeAt       time.Time

	// As show last saw them.
	queuedCommands int // -1 outside MULTI
	queuedBytes    int
	inputBytes     int // read, and not yet run
	inputCapacity  int
}

func (p *profile) protocolVersion() int64 {
	if p.protocol == reply.RESP3 {
		return 3
	}
	return 2
}

var clientCommands = &family{"client", []subcommand{
	{"id", 2, (*conn).clientID, "Gives the connection's ID."},
	{"setname", 3, (*conn).setName, "Names the connection."},
	{"getname", 2, (*conn).getName, "Gives the connection's name."},
	{"setinfo", 4, (*conn).setInfo, "Records the client's LIB-NAME or LIB-VER."},
	{"info", 2, (*conn).clientInfo, "Describes the connection."},
	{"list", -2, (*conn).listClients, "Describes this node's connections, perhaps by TYPE or ID."},
	{"tracking", -3, (*conn).setTracking, "Accepts OFF and ON OPTIN, under which no key is tracked."},
	{"caching", 3, (*conn).refuseCaching, "Is refused, since no invalidation is ever sent."},
	{"no-evict", 3, (*conn).acceptSwitch, "Accepts ON and OFF, and changes nothing."},
	{"no-touch", 3, (*conn).acceptSwitch, "Accepts ON and OFF, and changes nothing."},
}}

// checkLabel keeps what a client calls itself from breaking the lines of CLIENT LIST.
func checkLabel(what string, label []byte) (errorText string) {
	if len(label) > maxLabelBytes {
		return fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes)
	}
	if slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }) {
		return "ERR " + what + " cannot contain spaces, newlines or special characters."
	}
	return ""
}

func (c *conn) setLabel(field *string, what string, label []byte) {
	if errorText := checkLabel(what, label); errorText != "" {
		c.fail(errorText)
		return
	}
	*field = string(label)
	c.ok()
}

func (c *conn) clientID([][]byte) { c.out = reply.Int(c.out, c.id) }

func (c *conn) setName(args [][]byte) { c.setLabel(&c.name, "Client names", args[2]) }

func (c *conn) getName([][]byte) {
	if c.name == "" {
		c.out = c.protocol.Null(c.out)
	} else {
		c.bulks(c.name)
	}
}

func (c *conn) setInfo(args [][]byte) {
	switch attribute := args[2]; {
	case is(attribute, "lib-name"):
		c.setLabel(&c.libraryName, string(attribute), args[3])
	case is(attribute, "lib-ver"):
		c.setLabel(&c.libraryVersion, string(attribute), args[3])
	default:
		c.fail(fmt.Sprintf("ERR Unrecognized option '%s'", clip(attribute)))
	}
}

const errNoCaching = "ERR client-side caching is not supported: Tally sends no invalidations, so cached counts would go stale"

// setTracking accepts the one mode in which nothing is cached without CLIENT CACHING. Some clients do not start otherwise.
func (c *conn) setTracking(args [][]byte) {
	optIn := func(option []byte) bool { return is(option, "optin") }
	other := func(option []byte) bool { return !optIn(option) && !is(option, "noloop") }
	switch options := args[3:]; {
	case is(args[2], "off"):
		c.tracking = false
		c.ok()
	case !is(args[2], "on"):
		c.fail(errSyntax)
	case slices.ContainsFunc(options, optIn) && !slices.ContainsFunc(options, other):
		c.tracking = true
		c.ok()
	default:
		c.fail(errNoCaching + "; only CLIENT TRACKING ON OPTIN is accepted")
	}
}

func (c *conn) refuseCaching([][]byte) {
	c.cachingRefused = true
	c.fail(errNoCaching)
}

// refuseCached fails the read or the transaction that follows CLIENT CACHING, and reports whether this
// command is it. rueidis ignores the refusal itself, and would cache any reply but an error for good.
func (c *conn) refuseCached(row *fsm.Command, cmd *command) bool {
	switch {
	case c.transaction.open:
		return false
	case cmd.name == "multi":
		c.multi(nil)
		c.abortTransaction()
	case cmd.run == nil && !row.Writes():
		c.fail(errNoCaching)
	default:
		return false
	}
	return true
}

func (c *conn) acceptSwitch(args [][]byte) {
	if is(args[2], "on") || is(args[2], "off") {
		c.ok()
	} else {
		c.fail(errSyntax)
	}
}

func (c *conn) clientInfo([][]byte) {
	c.lastCommand = "client|info"
	c.show()
	c.out = c.protocol.Verbatim(c.out, "txt", c.appendDescription(nil, &c.profile))
}

func (c *conn) listClients(args [][]byte) {
	wanted, errorText := parseClientFilter(args[2:])
	if errorText != "" {
		c.fail(errorText)
		return
	}
	c.lastCommand = "client|list"
	c.show()
	all := c.server.connections()
	slices.SortFunc(all, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	var lines []byte
	for _, other := range all {
		if other.hasPlace.Load() && wanted(other) {
			other.shownMu.Lock()
			lines = other.appendDescription(lines, &other.shown)
			other.shownMu.Unlock()
		}
	}
	c.out = c.protocol.Verbatim(c.out, "txt", lines)
}

// show lets other connections see this one's profile as it is now.
func (c *conn) show() {
	c.queuedCommands, c.queuedBytes = -1, c.transaction.bytes()
	if t := &c.transaction; t.open {
		c.queuedCommands = t.commands.Len() + len(t.locals)
	}
	c.inputBytes, c.inputCapacity = c.in.Buffered(), c.in.Capacity()
	c.shownMu.Lock()
	c.shown = c.profile
	c.shownMu.Unlock()
}

func parseClientFilter(args [][]byte) (wanted func(*conn) bool, errorText string) {
	switch {
	case len(args) == 0:
		return func(*conn) bool { return true }, ""
	case len(args) == 2 && is(args[0], "type"):
		kind := strings.ToLower(string(clip(args[1])))
		if !slices.Contains([]string{"normal", "pubsub", "master", "replica", "slave"}, kind) {
			return nil, fmt.Sprintf("ERR Unknown client type '%s'", clip(args[1]))
		}
		return func(c *conn) bool {
			subscribed := c.subscribed.Load()
			return kind == "pubsub" && subscribed || kind == "normal" && !subscribed
		}, ""
	case len(args) >= 2 && is(args[0], "id"):
		ids := map[int64]bool{}
		for _, arg := range args[1:] {
			id, ok := parseInt(arg)
			if !ok {
				return nil, "ERR Invalid client ID"
			}
			ids[id] = true
		}
		return func(c *conn) bool { return ids[c.id] }, ""
	}
	return nil, errSyntax
}

// appendDescription reads only what is safe on another's connection. redis-py fails without any of the numbers,
// so those that Tally has no use for are there as 0.
func (c *conn) appendDescription(out []byte, p *profile) []byte {
	flags := ""
	if p.channelCount+p.patternCount > 0 {
		flags += "P"
	}
	if p.queuedCommands >= 0 {
		flags += "x"
	}
	if p.tracking {
		flags += "t"
	}
	unsent := c.socket.UnsentBytes()
	out = fmt.Appendf(out, "id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), p.name, time.Since(c.created)/time.Second, time.Since(p.activeAt)/time.Second,
		cmp.Or(flags, "N"), p.db, p.channelCount, p.patternCount)
	out = fmt.Appendf(out, "ssub=0 multi=%d qbuf=%d qbuf-free=%d argv-mem=0 multi-mem=%d obl=0 oll=0 omem=%d tot-mem=%d ",
		p.queuedCommands, p.inputBytes, p.inputCapacity-p.inputBytes, p.queuedBytes, unsent, p.inputCapacity+p.queuedBytes+unsent)
	return fmt.Appendf(out, "cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
		cmp.Or(p.lastCommand, "NULL"), p.user, p.protocolVersion(), p.libraryName, p.libraryVersion)
}
