package resp

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"tally/fsm"
	"tally/internal/transcript"
)

const (
	tryAgain = "-TRYAGAIN ..."
	unknown  = "-UNKNOWN ..."
)

var impatient = Config{RequestTimeout: 30 * time.Millisecond}

func TestRecordedTranscripts(t *testing.T) {
	n := startUpgraded(t, Config{})
	transcript.Run(t, func(t *testing.T) transcript.Session { return session{transcript.Connect(t, n.addr), n.backend} })
}

func TestLocalRepliesKeepTheirPlaceInOneRequest(t *testing.T) {
	n := start(t, Config{})
	c := n.dial()
	var wants []string
	for i := range 50 {
		wants = append(wants, fmt.Sprint(":", 2*i+1), ":1", "+OK", "+OK", "+QUEUED", fmt.Sprintf("[:%d]", 2*i+2), "-ERR unknown...", "+PONG")
	}
	c.check(strings.Repeat("INCR n;WAIT 1 0;WATCH w;MULTI;INCR n;EXEC;X;PING;", 50), wants...)
	if got := n.takeRequests(); got != 1 {
		t.Errorf("the pipeline took %d requests", got)
	}
}

func TestConnectionStateAppliesFromItsPlaceOn(t *testing.T) {
	start(t, Config{}).dial().check(
		"INCR n;SELECT 1;GET n;HELLO 3;HGETALL n;MULTI;SELECT 0;EXEC;INCR n;SELECT 2;RESET;HGETALL h;GET n;QUIT;INCR n",
		":1", "+OK", "nil", `%["server"...`, "%[]", "+OK", "+QUEUED", "[+OK]", ":2", "+OK", "+RESET", "[]", `"2"`, "+OK")
}

func TestNothingRunsBehindQuitOrABrokenFrame(t *testing.T) {
	n := start(t, Config{})
	for input, want := range map[string]string{
		"QUIT":                "+OK",
		"*1;$-2":              "-ERR Protocol error: invalid bulk length",
		"POST /stop HTTP/1.1": "-ERR Protocol error: this port speaks the Redis protocol, not HTTP",
	} {
		c := n.dial()
		c.check("INCR before;"+input+";INCR behind", ":...", want)
		c.expectEnd()
	}
	n.dial().check("MGET before behind", `["3", nil]`)
}

func TestStepsPastAnEntrysBudgetAreSentAgain(t *testing.T) {
	n := start(t, Config{})
	c := n.dial()
	c.check("SETRANGE big 8000000 x", ":8000001")
	n.takeRequests()
	c.send("MULTI;SELECT 1;COPY big big;EXEC;SELECT 0;" + strings.Repeat("GET big;PING;", 6) + "MULTI;SELECT 1;EXEC;INCR n")
	c.expect("+OK", "+QUEUED", "+QUEUED", "[...", "+OK")
	for range 6 {
		if got := len(c.read().Text); got != 8000001 {
			t.Fatalf("a value has %d bytes", got)
		}
		c.expect("+PONG")
	}
	c.expect("+OK", "+QUEUED", "[+OK]", ":1")
	if got := n.takeRequests(); got <= 2 {
		t.Errorf("%d requests: none was cut short", got)
	}
	c.check("SELECT 1;GET n", "+OK", `"1"`)
}

func TestAHugePipelineWrittenBeforeAnyReadIsAnswered(t *testing.T) {
	const count = 60_000
	// Commands and replies each outgrow the kernel's buffers.
	padding := strings.Repeat("x", 200)
	c := start(t, Config{}).dial()
	c.write(strings.Repeat("*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n*2\r\n$4\r\nECHO\r\n$200\r\n"+padding+"\r\n", count))
	for i := range int64(count) {
		if got, echo := c.read(), c.read(); got.Int != i+1 || echo.Text != padding {
			t.Fatalf("replies to pair %d are %v and %v", i+1, got, echo)
		}
	}
}

func TestTryAgainOnlyAfterTheTimeoutWithNothingBehind(t *testing.T) {
	n := start(t, impatient)
	c := n.dial()
	n.inject(noQuorum)
	c.check("INCR n;PING;MULTI;INCR n;EXEC", tryAgain, "+PONG", "+OK", "+QUEUED", tryAgain)
	c.check("INCR n", ":1")

	n.inject(func(func() (fsm.Response, error), time.Time) (fsm.Response, error) {
		return fsm.Response{}, fsm.ErrNotApplied
	})
	began := time.Now()
	c.check("INCR n", tryAgain)
	if waited := time.Since(began); waited < impatient.RequestTimeout {
		t.Errorf("TRYAGAIN came after only %v", waited)
	}

	n.inject(noQuorum)
	c.write("INCR n\r\nINC")
	c.expect(unknown)
	c.check("R n", ":2")

	n.inject(lostReply)
	c.check("INCR n", unknown)
	c.check("GET n", `"3"`)
}

func TestEverythingReceivedBehindAFailureFailsUnapplied(t *testing.T) {
	for _, behind := range []int{0, 3000} { // the second is several buffers' worth, waiting in the kernel
		n := start(t, impatient)
		c := n.dial()
		reached, resume := make(chan struct{}), make(chan struct{})
		n.inject(held(noQuorum, reached, resume))
		c.send("INCR n")
		<-reached
		c.send(strings.Repeat("INCR n;", behind) + "SELECT 1;WATCH n;MULTI;INCR n;EXEC;INCR n;HELLO 3")
		close(resume)
		c.expect(times(1+behind, unknown)...)
		c.expect("+OK", unknown, "+OK", "+QUEUED", unknown, unknown, "%[...")
		if got := n.takeRequests(); got != 1 {
			t.Errorf("%d requests reached the backend", got)
		}
		c.check("INCR n;SELECT 0;HGETALL n", ":1", "+OK", "%[]")
	}
}

func TestHalfATransactionNeverRuns(t *testing.T) {
	n := start(t, impatient)
	c := n.dial()
	for _, pipeline := range []string{"GET n;PING;MULTI;INCR n", "GET n;SELECT 0;MULTI;INCR n"} {
		n.inject(noQuorum)
		c.check(pipeline, "-...", "+...", "+OK", "+QUEUED")
		c.check("INCR n;EXEC;GET n", "+QUEUED", "-EXECABORT ...", "nil")
	}

	n.inject(noQuorum)
	c.check("GET n;MULTI;INCR n;CLIENT SETNAME x;EXEC", tryAgain, "+OK", "+QUEUED", "+QUEUED", unknown)
	c.check("GET n;CLIENT GETNAME;EXEC", "nil", "nil", "-ERR EXEC without MULTI")
}

func TestAFailedWatchAbortsItsExec(t *testing.T) {
	n := start(t, impatient)
	c := n.dial()
	c.check("WATCH a", "+OK")
	n.inject(noQuorum)
	c.check("WATCH b", tryAgain)
	c.check("MULTI;INCR n;EXEC", "+OK", "+QUEUED", "nil-array")
}

func TestEveryEndOfAWatchReleasesIt(t *testing.T) {
	n := start(t, impatient)
	other := n.dial()
	watches := func(want int) func() bool {
		return func() bool {
			other.check("GET n", "nil") // a batch to carry the release
			return n.machine.Stats().Watches == want
		}
	}
	for _, ending := range []string{"UNWATCH", "MULTI;DISCARD", "MULTI;EXEC", "MULTI;X;EXEC", "EXEC x", "RESET", "QUIT"} {
		c := n.dial()
		c.check("WATCH a", "+OK")
		n.await("the watch", watches(1))
		c.send("WATCH b;" + ending)
		n.await("the watch to end at "+ending, watches(0))
	}
	c := n.dial()
	c.check("WATCH a", "+OK")
	n.inject(noQuorum)
	c.check("MULTI;EXEC", "+OK", tryAgain)
	n.await("the watch of a failed EXEC to end", watches(0))
}

func TestLocalCommandsInsideMulti(t *testing.T) {
	n := start(t, Config{})
	c := n.dial()
	c.send("INCR n;MULTI;CLIENT SETNAME x;INCR n;WAIT 1 0;UNWATCH;PING;INCR n;CLIENT GETNAME;EXEC;INCR n")
	c.expect(":1", "+OK")
	c.expect(times(7, "+QUEUED")...)
	c.expect(`[+OK, :2, :1, +OK, +PONG, :3, "x"]`, ":4")
	c.check("WATCH n;INCR n;MULTI;CLIENT SETNAME y;EXEC;CLIENT GETNAME", "+OK", ":5", "+OK", "+QUEUED", "nil-array", `"x"`)
	for _, refused := range []string{"TALLY STATUS", "HELLO 3", "AUTH x", "SUBSCRIBE x"} {
		c.check("MULTI;"+refused+";EXEC", "+OK", "-ERR Command not allowed inside a transaction", "-EXECABORT ...")
	}
}

// BenchmarkRoundTrip includes the state machine and a loopback connection, but no log.
func BenchmarkRoundTrip(b *testing.B) {
	for _, depth := range []int{1, 16, 1000} {
		b.Run(fmt.Sprint("depth=", depth), func(b *testing.B) {
			c := start(b, Config{}).dial()
			c.check("SET n 1000000000", "+OK")
			pipeline := []byte(strings.Repeat("*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n", depth))
			replies := make([]byte, depth*len(":1000000000\r\n"))
			b.ReportAllocs()
			for b.Loop() {
				_, err := c.Write(pipeline)
				must(b, err)
				_, err = io.ReadFull(c, replies)
				must(b, err)
			}
		})
	}
}
