package resp

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"tally/resp/internal/budget"
	"tally/resp/internal/frame"
)

func setCommand(valueBytes int) string {
	return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\n", valueBytes, strings.Repeat("v", valueBytes))
}

func pools(sizeBytes int) func(*Server) {
	return func(s *Server) { s.inputPool, s.replyPool = budget.NewPool(sizeBytes), budget.NewPool(sizeBytes) }
}

// dialNarrow keeps the kernel from taking much of what the client does not read.
func (n *node) dialNarrow() *caller {
	c := n.dial()
	must(n.t, c.Conn.(*net.TCPConn).SetReadBuffer(64<<10))
	return c
}

func TestAClientThatSendsPastALimitReadsTheError(t *testing.T) {
	n := start(t, Config{Password: "secret"})
	for _, test := range []struct{ auth, input, limit string }{
		{"PING", setCommand(1 << 20), "16 KiB before AUTH"},
		{"AUTH secret", setCommand(20 << 20), "16 MiB"},
		{"AUTH secret", strings.Repeat("x", 1<<20), "64 KiB"},
		{"AUTH secret", "*2000000\r\n" + strings.Repeat("$1\r\nx\r\n", 2_000_000), "1048576 arguments"},
	} {
		c := n.dial()
		c.write(test.auth + "\r\n" + test.input)
		c.read()
		if got := c.read().Text; !strings.HasPrefix(got, "ERR Protocol error") || !strings.Contains(got, test.limit) {
			t.Errorf("got %q, which does not name %s", got, test.limit)
		}
		c.expectEnd()
	}
	c := n.dial()
	c.write("AUTH secret\r\n" + setCommand(15<<20))
	c.expect("+OK", "+OK")
	n.await("an idle client's buffer to shrink", func() bool { return n.server.inputPool.UsedBytes() == 0 })
}

func TestATransactionPastItsLimitsIsDiscarded(t *testing.T) {
	c := start(t, Config{}).dial()
	manyKeys := "*600001\r\n$3\r\nDEL\r\n" + strings.Repeat("$1\r\nk\r\n", 600_000)
	for _, half := range []string{setCommand(9 << 20), manyKeys} {
		c.write("MULTI\r\n" + half + half)
		c.expect("+OK", "+QUEUED", "-"+errLargeTransaction)
		c.check("INCR k;EXEC;EXISTS k", "+QUEUED", "-EXECABORT ...", ":0")
	}
}

func TestStalledInputGivesWayAndOthersKeepCounting(t *testing.T) {
	t.Parallel()
	large := setCommand(900 << 10)
	for _, hoard := range []string{large[:len(large)-1], "MULTI\r\n" + setCommand(300<<10) + setCommand(300<<10)} {
		n := start(t, Config{}, pools(1200<<10))
		hoarder := n.dial()
		hoarder.write(hoard)
		if strings.HasPrefix(hoard, "MULTI") {
			hoarder.expect("+OK", "+QUEUED", "+QUEUED")
		}
		n.await("the pool to fill", n.server.inputPool.Tight)

		refused := n.dial()
		refused.write(large)
		refused.expect("-" + frame.ErrNoMemory.Error())
		refused.expectEnd()
		n.dial().check("INCR n;MULTI;INCR n;EXEC", ":1", "+OK", "+QUEUED", "[:2]")

		hoarder.expect("-" + frame.ErrNoMemory.Error())
		hoarder.expectEnd()
		again := n.dial()
		again.write(large)
		again.expect("+OK")
	}
}

func TestClientsThatNeverReadGiveWayAndOthersKeepCounting(t *testing.T) {
	t.Parallel()
	const poolBytes = 48 << 20
	n := start(t, Config{}, pools(poolBytes))
	c := n.dial()
	c.check("SETRANGE big 1000000 x", ":1000001")
	for range 4 {
		n.dialNarrow().send(strings.Repeat("GET big;", 400))
	}
	n.await("the pool to fill", n.server.replyPool.Tight)
	n.await("the pool to empty", func() bool {
		c.check("INCR n", ":...")
		if used := n.server.replyPool.UsedBytes(); used > 2*poolBytes {
			t.Fatalf("%d bytes of replies are held", used)
		}
		return !n.server.replyPool.Tight()
	})
}

func TestAReplyWithNoRoomSaysThatItsCommandRan(t *testing.T) {
	c := start(t, Config{}, pools(1<<20)).dial()
	c.check("SETRANGE big 2000000 x;GETDEL big;EXISTS big", ":2000001", "-"+errReplyDropped, ":0")
}

func TestAPipelineWithTooManyUnreadRepliesEndsInAnError(t *testing.T) {
	t.Parallel()
	n := start(t, Config{})
	c, other := n.dialNarrow(), n.dial()
	c.check("SETRANGE big 1000000 x", ":1000001")
	// This write can end only when the server gives up and drops the rest.
	c.write(strings.Repeat("INCR n\r\nGET big\r\n", 200) + strings.Repeat("\r\n", 16<<20))
	var acknowledged int64
	for value := c.read(); value.Text != errUnread; value = c.read() {
		acknowledged = max(acknowledged, value.Int)
	}
	c.expectEnd()
	other.check("GET n", fmt.Sprintf(`"%d"`, acknowledged))
}
