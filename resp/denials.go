package resp

import (
	"bytes"
	"slices"
	"strconv"
	"sync"
	"time"

	"tally/fsm"
	"tally/internal/reply"
)

// These are Redis's.
const (
	maxLoggedDenials = 128
	shownDenials     = 10
	denialGrouping   = time.Minute

	contextTop    = "toplevel"
	contextMulti  = "multi"
	contextScript = "lua"
)

// denied is what equal denials have in common.
type denied struct {
	reason                fsm.DenialReason
	context, object, user string
}

type loggedDenial struct {
	denied
	id, count   int64
	first, last time.Time
	client      string // of the last
}

// A denialLog is what ACL LOG shows: the commands and sign-ins that this node has refused lately.
type denialLog struct {
	mu      sync.Mutex
	entries []loggedDenial // the latest last
	nextID  int64
}

func (l *denialLog) add(what denied, client string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := loggedDenial{denied: what, id: l.nextID, first: now}
	if at := slices.IndexFunc(l.entries, func(e loggedDenial) bool { return e.denied == what && now.Sub(e.last) <= denialGrouping }); at >= 0 {
		entry = l.entries[at]
		l.entries = slices.Delete(l.entries, at, at+1)
	} else if l.nextID++; len(l.entries) == maxLoggedDenials {
		l.entries = slices.Delete(l.entries, 0, 1)
	}
	entry.count, entry.last, entry.client = entry.count+1, now, client
	l.entries = append(l.entries, entry)
}

func (l *denialLog) latest(count int64) []loggedDenial {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries[len(l.entries)-int(min(max(count, 0), int64(len(l.entries)))):])
}

func (l *denialLog) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

func (c *conn) logDenial(what denied) {
	c.server.denials.add(what, string(bytes.TrimSpace(c.appendDescription(nil, &c.profile))), time.Now())
}

func (c *conn) showDenials(args [][]byte) {
	count := int64(shownDenials)
	switch {
	case len(args) > 3:
		c.fail(errACLSyntax(args))
		return
	case len(args) == 3 && is(args[2], "reset"):
		c.server.denials.reset()
		c.ok()
		return
	case len(args) == 3:
		var ok bool
		if count, ok = parseInt(args[2]); !ok {
			c.fail(errNotInteger)
			return
		}
	}
	number := func(name string, n int64) { c.out = reply.Int(reply.BulkString(c.out, name), n) }
	entries := c.server.denials.latest(count)
	c.out = reply.Array(c.out, len(entries))
	for _, e := range slices.Backward(entries) {
		c.out = c.protocol.Map(c.out, 10)
		number("count", e.count)
		c.bulks("reason", string(e.reason), "context", e.context, "object", e.object, "username", e.user, "age-seconds")
		c.out = c.protocol.Double(c.out, strconv.AppendFloat(nil, time.Since(e.last).Seconds(), 'f', 3, 64))
		c.bulks("client-info", e.client)
		number("entry-id", e.id)
		number("timestamp-created", e.first.UnixMilli())
		number("timestamp-last-updated", e.last.UnixMilli())
	}
}
