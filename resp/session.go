package resp

import (
	"strconv"
	"time"

	"tally/fsm"
	"tally/internal/reply"
)

const errNotInteger = "ERR value is not an integer or out of range"

// parseInt accepts only the canonical form, as Redis does.
func parseInt(text []byte) (int64, bool) {
	var printed [len("-9223372036854775808")]byte
	if len(text) > len(printed) {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil && string(strconv.AppendInt(printed[:0], n, 10)) == string(text)
}

func (c *conn) ping(args [][]byte) {
	switch {
	case len(args) > 2:
		c.fail(wrongArity("ping"))
	case c.onlyListens():
		c.out = reply.BulkString(reply.Array(c.out, 2), "pong")
		if len(args) == 1 {
			c.bulks("")
		} else {
			c.echo(args)
		}
	case len(args) == 2:
		c.echo(args)
	default:
		c.out = reply.Status(c.out, "PONG")
	}
}

func (c *conn) echo(args [][]byte) { c.out = reply.Bulk(c.out, args[1]) }

func (c *conn) time([][]byte) {
	now := time.Now()
	c.out = reply.Array(c.out, 2)
	c.bulks(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/int(time.Microsecond)))
}

func (c *conn) selectDB(args [][]byte) {
	switch db, ok := parseInt(args[1]); {
	case !ok:
		c.fail(errNotInteger)
	case db != int64(int32(db)):
		c.fail("ERR value is out of range, value must between -2147483648 and 2147483647")
	case db < 0 || db >= fsm.Databases:
		c.fail("ERR DB index is out of range")
	default:
		c.db = int(db)
		c.ok()
	}
}

func (c *conn) quit([][]byte) {
	c.ok()
	c.closing = true
}

func (c *conn) reset([][]byte) {
	c.endTransaction()
	c.endWatch()
	c.subscriptions = subscriptions{}
	c.noteSubscriptions()
	c.db, c.protocol, c.name, c.tracking = 0, reply.RESP2, "", false
	c.signOut()
	c.out = reply.Status(c.out, "RESET")
}

// wait answers at once: a write is on disk on a majority before it is acknowledged.
func (c *conn) wait(args [][]byte) {
	if errorText := checkWait(args[1], args[2]); errorText != "" {
		c.fail(errorText)
		return
	}
	c.out = reply.Int(c.out, c.guaranteedReplicas())
}

func (c *conn) waitAOF(args [][]byte) {
	errorText := checkWait(args[2], args[3])
	if local, ok := parseInt(args[1]); !ok {
		errorText = errNotInteger
	} else if local != 0 && local != 1 {
		errorText = "ERR value is out of range, value must between 0 and 1"
	} else if replicas, ok := parseInt(args[2]); !ok || replicas < 0 {
		errorText = "ERR value is out of range, must be positive"
	}
	if errorText != "" {
		c.fail(errorText)
		return
	}
	c.out = reply.Int(reply.Int(reply.Array(c.out, 2), 1), c.guaranteedReplicas())
}

func checkWait(replicas, timeoutMs []byte) (errorText string) {
	if _, ok := parseInt(replicas); !ok {
		return errNotInteger
	}
	switch timeout, ok := parseInt(timeoutMs); {
	case !ok:
		return "ERR timeout is not an integer or out of range"
	case timeout < 0:
		return "ERR timeout is negative"
	}
	return ""
}

// guaranteedReplicas is the size of a majority without the leader.
func (c *conn) guaranteedReplicas() int64 {
	if c.voters == 0 {
		c.voters = c.server.config.Backend.Status().Voters
	}
	return int64(c.voters / 2)
}
