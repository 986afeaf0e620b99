package fsm_test

import (
	"slices"
	"strings"
	"testing"
)

// A transaction goes on when its budget is spent, so a refusal that copied a large value first could be repeated
// for minutes.
func TestARefusedCommandCopiesNoLargeMember(t *testing.T) {
	const repeats = 50
	n, large := newNode(t), strings.Repeat("\x00", 2<<20)
	n.do("RPUSH", "l", large)
	n.do("SADD", "s", large)
	n.do("ZADD", "z", "1", large)
	n.do("SET", "h", "HYLL\x01"+large)
	// Slow bounds cost 4,000 a command. This many leave that much of the budget, and one more leaves nothing.
	const almostAll = 7499
	for line, drains := range map[string]int{"SUNION s": almostAll, "ZUNION 1 z": almostAll, "LPOP l": almostAll + 1, "PFADD h a": almostAll + 1} {
		lines := slices.Concat(slices.Repeat([]string{"ZCOUNT none 1e-100 1e-100"}, drains), slices.Repeat([]string{line}, repeats))
		var replies []byte
		allocated := allocatedBytes(func() { replies = n.exec(lines...) })
		if refused := strings.Count(string(replies), tooMuchWork); refused != repeats {
			t.Errorf("%s was refused %d times", line, refused)
		}
		if allocated > uint64(10*len(large)) {
			t.Errorf("%s allocated %d bytes", line, allocated)
		}
	}
}

func TestAPopWhoseReplyJustFitsIsNotRefused(t *testing.T) {
	n := newNode(t)
	n.grow("ZADD", "z", 1000, "1 #")
	// With these the reply is some 10 KiB below its limit.
	for _, letter := range []string{"x", "y", "z", "w"} {
		n.do("ZADD", "z", "2", strings.Repeat(letter, 8<<20-7<<10))
	}
	if got := n.ask("ZPOPMIN", "z", "2000"); len(got.Items) != 2*1004 {
		t.Errorf("the pop gave %.80s", got)
	}
}
