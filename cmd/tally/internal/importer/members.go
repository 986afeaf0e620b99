package importer

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"tally/cmd/tally/internal/redisconn"
	"tally/internal/reply"
)

const (
	// A list, set or sorted set with more members than one piece is read in pieces, which don't hold up the source.
	pieceMembers = 10_000
	// maxPiecedBytes bounds what the import holds of one key.
	maxPiecedBytes = 1 << 30
)

// readLarge reads the lists, sets and sorted sets that take several pieces. It returns the items that are left for
// an atomic read: the others, and those that were written to meanwhile.
func (s *source) readLarge(items []*item) (left []*item, err error) {
	for _, it := range items {
		if !it.hasMembers() || it.length <= pieceMembers {
			left = append(left, it)
			continue
		}
		switch unchanged, err := s.readWatched(it); {
		case redisconn.Code(err) == "NOPERM" && it.length <= maxAtomicFields:
			left = append(left, it)
		case err != nil:
			return nil, err
		case unchanged:
		case it.length <= maxAtomicFields:
			left = append(left, it)
		default:
			it.outcome = Changing
		}
	}
	return left, nil
}

// readWatched reads an item under WATCH, which tells whether its pieces belong to one state.
func (s *source) readWatched(it *item) (unchanged bool, err error) {
	if _, err := s.conn.Do("WATCH", it.key); err != nil {
		return false, err
	}
	if err := s.readPieces(it); err != nil && redisconn.Code(err) != "WRONGTYPE" {
		// The connection may be used again. If it is broken, the first error says so.
		_, _ = s.conn.Do("UNWATCH")
		return false, err
	}
	commands := pipeline{conn: s.conn}
	commands.add("MULTI")
	commands.add(s.deadlineCommand(), it.key)
	last := commands.add("EXEC")
	baseMs := s.deadlineBaseMs()
	replies, err := commands.mustRun()
	if err != nil || len(replies[last].Items) == 0 {
		return it.outcome == TooLarge, err
	}
	deadline := replies[last].Items[0]
	if err := firstError(deadline); err != nil {
		return false, err
	}
	switch it.setDeadline(deadline.Int, baseMs); {
	case it.outcome != pending:
	case deadline.Int == notFound:
		it.outcome = Vanished
	case len(it.fields) == 0: // it had another type by the time of the WATCH
		return false, nil
	case !it.fits():
		it.outcome = TooLarge
	}
	return true, nil
}

func (s *source) readPieces(it *item) error {
	it.fields = nil
	for cursor, sizeBytes := "0", 0; ; {
		piece, next, err := s.readPiece(it, cursor)
		if err != nil {
			return err
		}
		for _, f := range forms[it.kind].parse(piece) {
			it.fields, sizeBytes = append(it.fields, f), sizeBytes+f.sizeBytes()
		}
		if sizeBytes > maxPiecedBytes {
			it.outcome, it.fields = TooLarge, nil
			return nil
		}
		if cursor = next; cursor == "0" {
			break
		}
	}
	if it.kind == typeSet { // a scan may give a member twice
		slices.SortFunc(it.fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
		it.fields = slices.Compact(it.fields)
	}
	return nil
}

// readPiece gives the cursor "0" after the last piece. For a list or a sorted set, a cursor is an index.
func (s *source) readPiece(it *item, cursor string) (piece []redisconn.Value, next string, err error) {
	if it.kind == typeSet {
		page, err := s.conn.Do("SSCAN", it.key, cursor, "COUNT", strconv.Itoa(pieceMembers))
		if err == nil && (len(page.Items) != 2 || page.Items[1].Kind != reply.KindArray) {
			err = errors.New("malformed reply to SSCAN")
		}
		if err != nil {
			return nil, "", err
		}
		return page.Items[1].Items, page.Items[0].Text, nil
	}
	end := len(it.fields) + pieceMembers
	command := forms[it.kind].readCommand(it.key)
	command[2], command[3] = cursor, strconv.Itoa(end-1)
	page, err := s.conn.Do(command...)
	if len(page.Items) < pieceMembers*forms[it.kind].wordsPerField() {
		end = 0
	}
	return page.Items, strconv.Itoa(end), err
}
