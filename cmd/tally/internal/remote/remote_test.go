package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/redisconn"
	"tally/internal/client"
	"tally/internal/reply"
	"tally/snapshot"
)

// serve runs a server that answers TALLY STATUS with status. To anything else it sends rest, and hangs up.
func serve(t *testing.T, status []byte, rest string) string {
	return listen(t, func(conn net.Conn, command client.Value) bool {
		if command.String() != `["TALLY", "STATUS"]` {
			_, _ = io.WriteString(conn, rest)
			return false
		}
		_, _ = conn.Write(status)
		return true
	})
}

func listen(t *testing.T, handle func(net.Conn, client.Value) (goOn bool)) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	answer := func(conn net.Conn) {
		defer conn.Close()
		commands := client.NewReader(conn)
		for {
			if command, err := commands.Read(); err != nil || !handle(conn, command) {
				return
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn)
		}
	}()
	return listener.Addr().String()
}

func statusReply(name string, serving bool) []byte {
	text, _ := json.Marshal(admin.Status{
		ID: name, Name: name, Serving: serving, Unready: "no leader",
		Members: []admin.Member{{ID: "id", Name: "stuck", Role: admin.RoleVoter}},
	})
	return reply.Bulk(nil, text)
}

func at(addrs ...string) Cluster {
	return Cluster{Addrs: addrs, Options: redisconn.Options{Timeout: 500 * time.Millisecond}}
}

func TestAddressesAreTriedInTurn(t *testing.T) {
	silent := serve(t, nil, "")
	redis := serve(t, []byte("-ERR unknown command 'TALLY'\r\n"), "")
	unready := serve(t, statusReply("unready", false), "")
	serving := serve(t, statusReply("serving", true), "")
	if status, err := at(silent, redis, unready, serving).Status(t.Context()); status.Name != "serving" {
		t.Errorf("reached %q, %v", status.Name, err)
	}
	if status, err := at(redis, unready).Status(t.Context()); status.Name != "unready" {
		t.Errorf("without a node that serves, reached %q, %v", status.Name, err)
	}
	for addr, want := range map[string]string{silent: "timeout", redis: "not a Tally node", unready: "no leader"} {
		if _, err := at(addr).Connect(t.Context()); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPasswordIsNotRepeated(t *testing.T) {
	cluster := at(serve(t, nil, "-ERR unknown command 'AUTH', with args beginning with: 'a-long-secret-that-is-c'\r\n"))
	cluster.Options.Password = "a-long-secret-that-is-cut-off"
	if _, err := cluster.Status(t.Context()); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAWholeStreamSucceeds(t *testing.T) {
	for stream, whole := range map[string]bool{
		"$2\r\na\n\r\n$0\r\n\r\n*2\r\n:9\r\n:1\r\n": true,
		"$2\r\na\n\r\n":                     false,
		"$2\r\na\n\r\n$2\r\nb":              false,
		"$2\r\na\n\r\n-FAILED too slow\r\n": false,
		"$2\r\na\n\r\n+OK\r\n":              false,
	} {
		var out strings.Builder
		_, err := at(serve(t, statusReply("n", true), stream)).Export(t.Context(), &out, export.Options{})
		if (err == nil) != whole || out.String() != "a\n" {
			t.Errorf("%q gave %q, %v", stream, out.String(), err)
		}
	}
}

func TestBackupIsChecked(t *testing.T) {
	var sound bytes.Buffer
	writer := snapshot.NewWriter(&sound)
	if err := errors.Join(writer.Add([]byte("record")), writer.Close()); err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]error{
		sound.String():                 nil,
		sound.String()[:sound.Len()-1]: snapshot.ErrDamaged,
		sound.String() + "x":           snapshot.ErrDamaged,
		strings.Replace(sound.String(), "record", "recorD", 1): snapshot.ErrDamaged,
	} {
		stream := string(reply.BulkString(nil, content)) + "*2\r\n:9\r\n:1\r\n"
		if _, err := at(serve(t, statusReply("n", true), stream)).Backup(t.Context(), io.Discard); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", content, err, want)
		}
	}
}

func TestChangeThatIsNotCarriedOutIsNoSuccess(t *testing.T) {
	cluster := at(serve(t, statusReply("n", true), "+OK\r\n"))
	if _, err := cluster.ChangeMember(t.Context(), Remove, "stuck"); err == nil || !strings.Contains(err.Error(), "within 500ms") {
		t.Errorf("got %v", err)
	}
}
