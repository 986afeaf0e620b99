package command

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"tally/fsm/internal/keyspace"
	"tally/internal/glob"
	"tally/internal/reply"
	"tally/internal/wire"
)

// A page of SCAN ends early, whatever its COUNT, once it has taken this much.
const (
	scanPageBytes = 4 << 20
	scanPageWork  = entryWork
)

// walk is a pass over keys, fields or members that appends those that match to the reply.
type walk struct {
	*call
	pattern   []byte // nil for all
	kind      []byte // nil for all
	noValues  bool
	left      int64 // how many more live names to look at
	stopBytes int   // the length of the reply, and
	stopWork  int64 // the work, at which to stop

	start, items int
	err          error
}

func (c *call) beginWalk() walk {
	return walk{call: c, left: math.MaxInt64, stopBytes: math.MaxInt, stopWork: math.MaxInt64, start: len(c.out)}
}

func (w *walk) setPattern(pattern []byte) {
	if w.pattern = present(pattern); string(pattern) == "*" {
		w.pattern = nil
	}
}

// selects pays for looking at a name, and reports whether it is alive and matches.
func (w *walk) selects(name []byte, live bool) bool {
	if w.err == nil {
		w.err = w.afford(visitWork)
	}
	if w.err != nil || !live {
		return false
	}
	if w.left--; w.pattern == nil {
		return true
	}
	steps := w.allowance * globStepsPerWork
	matched, finished := glob.MatchWithin(w.pattern, name, &steps)
	if w.spend(w.allowance - max(steps, 0)/globStepsPerWork); !finished {
		w.err, w.limitMet = errTooMuchWork, errTooMuchWork
	}
	return matched
}

func (w *walk) add(text []byte) {
	w.bulk(text)
	w.items++
}

func (w *walk) more() bool {
	return w.err == nil && !w.overflow && w.left > 0 && len(w.out) < w.stopBytes && w.work < w.stopWork
}

func (w *walk) visitKey(name []byte, kind keyspace.Kind) bool {
	if w.selects(name, kind != keyspace.Missing) && (w.kind == nil || is(w.kind, kind.String())) {
		w.add(name)
	}
	return w.more()
}

func (w *walk) visitField(field keyspace.Field, live bool) bool {
	if w.selects(field.Name, live) {
		if w.add(field.Name); !w.noValues {
			w.add(field.Text)
		}
	}
	return w.more()
}

// finish puts head and the header of an array in front of the items.
func (w *walk) finish(head []byte) error {
	w.out = slices.Insert(w.out, w.start, reply.Array(head, w.items)...)
	return w.err
}

func (w *walk) finishPage(next uint64) error {
	return w.finish(reply.BulkString(reply.Array(nil, 2), strconv.FormatUint(next, 10)))
}

// parsePage reads the options of SCAN, or of the scan of one key of a kind.
func (w *walk) parsePage(rest [][]byte, of keyspace.Kind) (err error) {
	const defaultCount = 10
	w.left, w.stopBytes, w.stopWork = defaultCount, w.start+scanPageBytes, w.work+scanPageWork
	for len(rest) > 0 && err == nil {
		taken := 2
		switch word, hasValue := rest[0], len(rest) > 1; {
		case is(word, "count") && hasValue:
			if w.left, err = parseInt(rest[1]); err == nil && w.left < 1 {
				err = errSyntax
			}
		case is(word, "match") && hasValue:
			w.setPattern(rest[1])
		case is(word, "type") && hasValue && of == keyspace.Missing:
			w.kind = present(rest[1])
		case is(word, "novalues") && of == keyspace.Hash:
			w.noValues, taken = true, 1
		case is(word, "novalues"):
			return failure("ERR NOVALUES option can only be used in HSCAN")
		default:
			return errSyntax
		}
		rest = rest[taken:]
	}
	return err
}

func parseCursor(text []byte) (uint64, error) {
	digits := bytes.TrimPrefix(bytes.TrimLeft(text, " \t\n\v\f\r"), []byte("+"))
	cursor, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil {
		return 0, failure("ERR invalid cursor")
	}
	return cursor, nil
}

func scan(c *call) error {
	cursor, err := parseCursor(c.args[1])
	if err != nil {
		return err
	}
	w := c.beginWalk()
	if err := w.parsePage(c.args[2:], keyspace.Missing); err != nil {
		return err
	}
	return w.finishPage(c.db().Scan(cursor, w.visitKey))
}

func hScan(c *call) error {
	return c.scanKey(keyspace.Hash, func(w *walk, value *keyspace.Value, cursor uint64) uint64 {
		return value.ScanFields(cursor, w.visitField)
	})
}

// scanKey replies with a page of the first key's fields or members.
func (c *call) scanKey(kind keyspace.Kind, page func(w *walk, value *keyspace.Value, cursor uint64) (next uint64)) error {
	cursor, err := parseCursor(c.args[2])
	if err != nil {
		return err
	}
	value, err := c.read(kind)
	if err != nil {
		return err
	}
	w := c.beginWalk()
	if value.Kind == keyspace.Missing {
		return w.finishPage(0)
	}
	if err := w.parsePage(c.args[3:], kind); err != nil {
		return err
	}
	// A small hash is sorted before its first field is visited, which must not happen for free.
	if err := c.afford(storeWork); err != nil {
		return err
	}
	return w.finishPage(page(&w, &value, cursor))
}

func keys(c *call) error {
	w := c.beginWalk()
	w.setPattern(c.args[1])
	c.db().Scan(0, w.visitKey)
	return w.finish(nil)
}

// randomKey chooses among the keys that follow a random cursor. Taking the first would favour keys behind wide gaps.
func randomKey(c *call) error {
	const candidates = 16
	live, err := c.countKeys()
	if live == 0 {
		c.null()
		return err
	}
	w, random := c.beginWalk(), c.random()
	w.left = 1 + int64(random%uint64(min(live, candidates)))
	visit := func(name []byte, kind keyspace.Kind) bool {
		if w.selects(name, kind != keyspace.Missing) && w.left == 0 {
			w.bulk(name)
		}
		return w.more()
	}
	if c.db().Scan(random>>11, visit); w.more() {
		c.db().Scan(0, visit)
	}
	return w.err
}

// random is the same on every replica, and differs from one command to the next.
func (c *call) random() uint64 {
	c.scratch = wire.AppendInt(wire.AppendUint(c.scratch[:0], c.entry.Index), c.work)
	digest := c.space().Digest(c.scratch)
	return binary.LittleEndian.Uint64(digest[:])
}
