package importer

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/cmd/tally/internal/remote"
	"tally/internal/client"
)

// scriptedSource plays a server whose data changes at the worst moments. The script has a line for each command
// that it expects: the command, an arrow, and the lines of the reply with spaces between them.
func scriptedSource(t *testing.T, script string) *source {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	steps := strings.Split(strings.TrimSpace(script), "\n")
	done := make(chan struct{})
	go func() {
		defer close(done)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			steps = play(t, conn, steps)
		}
	}()
	s, err := openSource(t.Context(), Options{
		Source: Location{Addr: listener.Addr().String()},
		Target: remote.Cluster{Options: redisconn.Options{Timeout: time.Minute}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.close()
		listener.Close()
		if <-done; len(steps) > 0 {
			t.Errorf("never asked: %q", steps)
		}
	})
	s.hasExpireTime = true
	return s
}

// bulk is a script's way to write a string whose lines have spaces between them.
func bulk(lines string) string {
	return fmt.Sprintf("$%d %s", len(lines)+strings.Count(lines, " "), lines)
}

func play(t *testing.T, conn net.Conn, steps []string) (rest []string) {
	defer conn.Close()
	commands := client.NewReader(conn)
	queuing := false
	for command, err := commands.Read(); err == nil; command, err = commands.Read() {
		var words []string
		for _, word := range command.Items {
			words = append(words, word.Text)
		}
		answer := "+QUEUED"
		if queuing = words[0] == "MULTI" || (queuing && words[0] != "EXEC"); !queuing {
			var want string
			if len(steps) > 0 {
				want, answer, _ = strings.Cut(strings.TrimSpace(steps[0]), " -> ")
			}
			if got := strings.Join(words, " "); got != want {
				t.Errorf("was asked %q, not %q", got, want)
				return nil
			}
			steps = steps[1:]
		}
		_, _ = io.WriteString(conn, strings.ReplaceAll(answer, " ", "\r\n")+"\r\n")
	}
	return steps
}

func TestReadingAKeyThatChanges(t *testing.T) {
	const overtaken = `
		HKEYS k -> *0
		EXEC -> *2 *2 +a +1 :-1
		HPEXPIRETIME k FIELDS 1 a -> *1 :-2`
	const again = `
		TYPE k -> +hash
		HLEN k -> :1`
	for name, c := range map[string]struct {
		script string
		want   item
	}{
		"a field is added before the read": {`
			HKEYS k -> *2 +gone +a
			EXEC -> *3 *4 +a +1 +b +2 :900 *2 :-2 :-1
			HPEXPIRETIME k FIELDS 1 b -> *1 :500`,
			item{kind: typeHash, deadlineMs: 900, fields: []field{{"a", "1", 0}, {"b", "2", 500}}}},
		"a field comes and goes": {overtaken + again + `
			HKEYS k -> *1 +c
			EXEC -> *3 *2 +c +3 :-1 *1 :700`,
			item{kind: typeHash, fields: []field{{"c", "3", 700}}}},
		"fields always come and go": {overtaken + strings.Repeat(again+overtaken, maxReadAttempts-1),
			item{kind: typeHash, outcome: Changing, fields: []field{{"a", "1", 0}}}},
		"it becomes a string": {`
			HKEYS k -> -WRONGTYPE
			EXEC -> *2 -WRONGTYPE :-1
			TYPE k -> +string
			STRLEN k -> :1
			EXEC -> *2 +7 :-1`,
			item{kind: typeString, value: "7", fields: []field{}}},
		"it is deleted": {`
			HKEYS k -> *1 +a
			EXEC -> *3 *0 :-2 *1 :-2`,
			item{kind: typeHash, outcome: Vanished}},
		"it outgrows a reply": {`
			HKEYS k -> *1 +a
			EXEC -> *3 *2 +a $536870913
			SELECT 0 -> +OK`,
			item{kind: typeHash, outcome: TooLarge}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scriptedSource(t, c.script)
			s.hasFieldDeadlines = true
			it := item{key: "k", kind: typeHash}
			err := s.read(t.Context(), []*item{&it})
			if it.key, it.length = "", 0; err != nil || !reflect.DeepEqual(it, c.want) {
				t.Errorf("got %+v, %v; want %+v", it, err, c.want)
			}
		})
	}
}

func TestReadingALargeKeyInPieces(t *testing.T) {
	const pieces = `
		WATCH k -> +OK
		SSCAN k 0 COUNT 10000 -> *2 +7 *2 +b +a
		SSCAN k 7 COUNT 10000 -> *2 +0 *2 +b +c`
	const overtaken = pieces + `
		EXEC -> *-1`
	const huge = maxAtomicFields + 1
	again := fmt.Sprintf("\nTYPE k -> +set\nSCARD k -> :%d", huge)
	for name, c := range map[string]struct {
		length       int64
		script, want string
	}{
		"it stays as it is":       {huge, pieces + "\nEXEC -> *1 :900", "900 [{a  0} {b  0} {c  0}]"},
		"it changes":              {pieceMembers + 1, overtaken + "\nEXEC -> *2 *1 +d :-1", "0 [{d  0}]"},
		"the user may not watch":  {pieceMembers + 1, "WATCH k -> -NOPERM\nEXEC -> *2 *1 +d :-1", "0 [{d  0}]"},
		"it is huge, and changes": {huge, overtaken + strings.Repeat(again+overtaken, maxReadAttempts-1), string(Changing)},
		"it expires":              {huge, pieces + "\nEXEC -> *1 :-2", string(Vanished)},
	} {
		t.Run(name, func(t *testing.T) {
			it := item{key: "k", kind: typeSet, length: c.length}
			err := scriptedSource(t, c.script).read(t.Context(), []*item{&it})
			if got := cmp.Or(string(it.outcome), fmt.Sprint(it.deadlineMs, " ", it.fields)); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestOldSourceGivesTimeToLive(t *testing.T) {
	s := scriptedSource(t, "EXEC -> *2 +7 :60000")
	s.hasExpireTime = false
	it := item{key: "k", kind: typeString}
	before := time.Now().UnixMilli()
	err := s.read(t.Context(), []*item{&it})
	if start := it.deadlineMs - 60000; err != nil || start < before || start > time.Now().UnixMilli() {
		t.Errorf("got %+v, %v", it, err)
	}
}

func TestForbiddenDeadlinesAreAnError(t *testing.T) {
	s := scriptedSource(t, "PEXPIRETIME -> -NOPERM")
	if known, err := s.knows("PEXPIRETIME"); err == nil {
		t.Errorf("got %v and no error", known)
	}
}

func TestChunks(t *testing.T) {
	const half = chunkBytes / 2
	got := chunks([]int{3 * half, half, half, 1, 3 * half, 1}, func(size int) int { return size })
	if want := [][]int{{3 * half}, {half, half}, {1}, {3 * half}, {1}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
