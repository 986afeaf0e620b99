package command

import (
	"strconv"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/list"
)

func parseListEnd(word []byte) (listEnd, error) {
	if !is(word, "left") && !is(word, "right") {
		return head, errSyntax
	}
	return listEnd(is(word, "right")), nil
}

func popFrom(end listEnd) handler {
	return func(c *call) (err error) {
		count, hasCount := int64(1), len(c.args) > 2
		if len(c.args) > 3 {
			return failure(wrongArity(c.cmd.name))
		} else if hasCount {
			if count, err = parseAtLeast(c.args[2], 0, errNegativeCount); err != nil {
				return err
			}
		}
		switch key, err := c.open(keyspace.List); {
		case err != nil:
			return err
		case key.Kind == keyspace.Missing && hasCount:
			c.out = c.Protocol.NullArray(c.out)
		case key.Kind == keyspace.Missing:
			c.null()
		case count == 0:
			c.array(0)
		case hasCount:
			return c.popElements(&key, end, count, 0)
		default:
			all := key.Elements()
			from, to := end.span(all.Len(), 1)
			if err := c.afford(listEditPrice(&key, from, to)); err != nil {
				return err
			}
			c.element(all.At(from))
			key.ReplaceElements(from, to, nil, 0)
		}
		return nil
	}
}

// bulkBytes is the size in a reply of a text of some length.
func bulkBytes(length int) int {
	var room list.Digits
	return len("$\r\n\r\n") + len(strconv.AppendInt(room[:0], int64(length), 10)) + length
}

// popElements refuses to pop what it could not hand over. The reply has nameBytes besides the elements.
func (c *call) popElements(key *keyspace.Writer, end listEnd, most int64, nameBytes int) error {
	const headsBytes = 32
	all := key.Elements()
	from, to := end.span(all.Len(), int(min(most, int64(all.Len()))))
	if err := c.afford(int64(to-from)*2*visitWork + listEditPrice(key, from, to)); err != nil {
		return err
	}
	replyBytes := headsBytes + nameBytes
	if !all.Each(from, to, false, func(entry list.Entry) bool {
		var room list.Digits
		replyBytes += bulkBytes(len(entry.Text(&room)))
		return replyBytes <= maxReplyBytes
	}) {
		c.limitMet = errReplyTooLarge
		return errReplyTooLarge
	}
	c.elements(&key.Value, from, to, end)
	key.ReplaceElements(from, to, nil, 0)
	return nil
}

func lMPop(c *call) error {
	names, fromTail, count, err := c.parseMultiPop("left", "right")
	if err != nil {
		return err
	}
	for _, name := range names {
		key, err := c.openList(name)
		if err != nil {
			return err
		}
		if key.Kind == keyspace.List {
			c.array(2)
			c.bulk(name)
			return c.popElements(&key, listEnd(fromTail), count, len(name))
		}
	}
	c.out = c.Protocol.NullArray(c.out)
	return nil
}

func (c *call) openList(name []byte) (keyspace.Writer, error) {
	key, err := c.db().Open(name)
	if err == nil {
		err = checkKind(key.Kind, keyspace.List)
	}
	return key, err
}

func rPopLPush(c *call) error { return c.moveElement(tail, head) }

func lMove(c *call) error {
	sourceEnd, err := parseListEnd(c.args[3])
	if err != nil {
		return err
	}
	targetEnd, err := parseListEnd(c.args[4])
	if err != nil {
		return err
	}
	return c.moveElement(sourceEnd, targetEnd)
}

// moveElement pushes before it pops, so that a list of one that is turned keeps its deadline.
func (c *call) moveElement(sourceEnd, targetEnd listEnd) error {
	if err := c.checkUnsealed(c.args[1:3], 1); err != nil {
		return err
	}
	source, err := c.openList(c.args[1])
	if err != nil || source.Kind == keyspace.Missing {
		c.null()
		return err
	}
	all := source.Elements()
	at, _ := sourceEnd.span(all.Len(), 1)
	entry := all.At(at)
	if err := c.afford(2*listEditWork + int64(len(entry)/storedBytesPerWork)); err != nil {
		return err
	}
	c.scratch = append(c.scratch[:0], entry...)
	target, err := c.openList(c.args[2])
	if err != nil {
		return err
	}
	c.element(c.scratch)
	if sameKey := string(c.args[1]) == string(c.args[2]); sameKey && sourceEnd == targetEnd {
		target.ReplaceElements(0, 0, nil, 0) // only a WATCH can tell
		return nil
	}
	at, _ = targetEnd.span(target.Len(), 0)
	target.ReplaceElements(at, at, c.scratch, 1)
	if source, err = c.openList(c.args[1]); err == nil {
		from, to := sourceEnd.span(source.Len(), 1)
		source.ReplaceElements(from, to, nil, 0)
	}
	return err
}
