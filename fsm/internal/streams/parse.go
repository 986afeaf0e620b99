// Package streams answers the commands that read journals, in the shapes of Redis's streams.
package streams

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tally/fsm/internal/journal"
	"tally/fsm/internal/number"
)

const maxFollowed = 256 // journals in one XREAD

// A refusal is the text of an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errSyntax     refusal = "ERR syntax error"
	errInvalidID  refusal = "ERR Invalid stream ID specified as stream command argument"
	errNotInteger refusal = "ERR value is not an integer or out of range"
)

// Parse reads XLEN, XRANGE, XREVRANGE, XREAD or HISTORY, whose number of arguments must fit its row.
// The error is the reply. The query keeps nothing of args.
func Parse(args [][]byte) (Query, error) {
	switch strings.ToLower(string(args[0])) {
	case "xlen":
		return lengthQuery{bytes.Clone(args[1])}, nil
	case "xrange":
		return parseRange(args[1], args[2], args[3], args[4:], false)
	case "xrevrange":
		return parseRange(args[1], args[3], args[2], args[4:], true)
	case "history":
		return parseHistory(args[1], args[2:])
	case "xread":
		return parseFollow(args[1:])
	}
	return nil, errors.New("ERR not a command that reads a journal")
}

func parseRange(name, from, to []byte, options [][]byte, reverse bool) (_ Query, err error) {
	q := rangeQuery{name: bytes.Clone(name), count: noCount}
	if q.span, err = parseSpan(from, to, reverse); err != nil {
		return nil, err
	}
	for ; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "count") {
			return nil, errSyntax
		}
		if q.count, err = parseCount(options[1]); err != nil {
			return nil, err
		}
	}
	return q, nil
}

func parseHistory(key []byte, options [][]byte) (_ Query, err error) {
	q := historyQuery{key: bytes.Clone(key), count: noCount}
	from, to, reverse := []byte("-"), []byte("+"), false
	for len(options) > 0 {
		switch word := options[0]; {
		case is(word, "rev"):
			reverse, options = true, options[1:]
			continue
		case len(options) < 2:
			return nil, errSyntax
		case is(word, "field"):
			q.field = append([]byte{}, options[1]...)
		case is(word, "from"):
			from = options[1]
		case is(word, "to"):
			to = options[1]
		case is(word, "count"):
			if q.count, err = parseCount(options[1]); err != nil {
				return nil, err
			}
		default:
			return nil, errSyntax
		}
		options = options[2:]
	}
	q.span, err = parseSpan(from, to, reverse)
	return q, err
}

func parseFollow(args [][]byte) (_ Query, err error) {
	q := &FollowQuery{count: noCount}
	for ; len(args) > 1; args = args[2:] {
		switch word := args[0]; {
		case is(word, "streams"):
			return q, q.parseStreams(args[1:])
		case is(word, "count"):
			if q.count, err = parseCount(args[1]); q.count == 0 {
				q.count = noCount
			}
		case is(word, "block"):
			q.Blocks = true
			q.BlockMs, err = parseTimeout(args[1])
		case is(word, "group") && len(args) > 2:
			err = refusal("ERR The GROUP option is only supported by XREADGROUP. You called XREAD instead.")
		default:
			err = errSyntax
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errSyntax
}

func (q *FollowQuery) parseStreams(words [][]byte) (err error) {
	switch {
	case len(words)%2 != 0:
		return refusal("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
	case len(words) > 2*maxFollowed:
		return refusal(fmt.Sprintf("ERR the limit is %d journals in one XREAD", maxFollowed))
	}
	q.cursors = make([]cursor, len(words)/2)
	for i := range q.cursors {
		c := &q.cursors[i]
		c.name = bytes.Clone(words[i])
		switch id := words[len(q.cursors)+i]; string(id) {
		case "$":
			c.start = afterNewest
		case "+":
			c.start = atNewest
		case ">":
			return refusal("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
		default:
			if c.seen, err = parseID(id, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func parseSpan(from, to []byte, reverse bool) (s journal.Span, err error) {
	var excluded bool
	if s.From, excluded, err = parseBound(from, 0); err != nil {
		return s, err
	}
	if excluded {
		if s.From == journal.MaxID() {
			return s, refusal("ERR invalid start ID for the interval")
		}
		s.From = s.From.Next()
	}
	switch s.To, excluded, err = parseBound(to, math.MaxUint64); {
	case err != nil || !excluded:
	case s.To.Seq > 0:
		s.To.Seq--
	case s.To.Ms > 0:
		s.To = journal.ID{Ms: s.To.Ms - 1, Seq: math.MaxUint64}
	default:
		err = refusal("ERR invalid end ID for the interval")
	}
	s.Reverse = reverse
	return s, err
}

func parseBound(text []byte, missingSeq uint64) (id journal.ID, excluded bool, err error) {
	switch string(text) {
	case "-":
		return journal.ID{}, false, nil
	case "+":
		return journal.MaxID(), false, nil
	}
	text, excluded = bytes.CutPrefix(text, []byte("("))
	id, err = parseID(text, missingSeq)
	return id, excluded, err
}

func parseID(text []byte, missingSeq uint64) (id journal.ID, err error) {
	const maxIDBytes = 127
	if len(text) > maxIDBytes {
		return id, errInvalidID
	}
	ms, seq, hasSeq := strings.Cut(string(text), "-")
	id.Seq = missingSeq
	if id.Ms, err = strconv.ParseUint(ms, 10, 64); err == nil && hasSeq {
		id.Seq, err = strconv.ParseUint(seq, 10, 64)
	}
	if err != nil {
		return id, errInvalidID
	}
	return id, nil
}

func parseCount(text []byte) (int64, error) {
	count, ok := number.ParseInt(text)
	if !ok {
		return 0, errNotInteger
	}
	return max(count, 0), nil
}

func parseTimeout(text []byte) (ms int64, err error) {
	ms, ok := number.ParseInt(text)
	switch {
	case !ok:
		return 0, refusal("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, refusal("ERR timeout is negative")
	}
	return ms, nil
}

func is(arg []byte, word string) bool {
	return len(arg) == len(word) && bytes.EqualFold(arg, []byte(word))
}
