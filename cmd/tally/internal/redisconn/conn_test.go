package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"tally/internal/redistest"
	"tally/internal/reply"
)

// A recording is a socket that takes every command and plays fixed replies.
type recording struct {
	net.Conn
	replies io.Reader
}

func (r recording) Read(into []byte) (int, error)  { return r.replies.Read(into) }
func (recording) Write(from []byte) (int, error)   { return len(from), nil }
func (recording) SetReadDeadline(time.Time) error  { return nil }
func (recording) SetWriteDeadline(time.Time) error { return nil }
func (recording) Close() error                     { return nil }

func playing(replies io.Reader) *Conn { return newConn(recording{replies: replies}, 0) }

// repeated is a text without end.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(into []byte) (int, error) {
	n := copy(into, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestPipelineAgainstRedis(t *testing.T) {
	conn, err := Dial(t.Context(), redistest.Start(t, "--requirepass", "secret"), Options{User: "default", Password: "secret", Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const headers = "\r\n$99999999999\r\n*99999999999\r\n"
	conn.Send("SET", "text", headers)
	conn.Send("MGET", "text", "absent")
	conn.Send("INCR", "text")
	conn.Send("DECR", "n")
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
	for _, want := range []Value{
		{Kind: reply.KindStatus, Text: "OK"},
		{Kind: reply.KindArray, Items: []Value{{Kind: reply.KindBulk, Text: headers}, {Kind: reply.KindNull}}},
		{Kind: reply.KindError, Text: "ERR value is not an integer or out of range"},
		{Kind: reply.KindInt, Int: -1},
	} {
		if got, err := conn.Receive(); !reflect.DeepEqual(got, want) || (Code(err) == "ERR") != (want.Kind == reply.KindError) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestRefusedPasswordsAreToldApartAndNotRepeated(t *testing.T) {
	for answer, want := range map[string]string{
		"-WRONGPASS invalid username-password pair":                                          "WRONGPASS invalid username-password pair",
		"-ERR invalid password":                                                              "WRONGPASS invalid password",
		"-ERR Client sent AUTH, but no password is set":                                      ErrNeedlessPassword.Error(),
		"-ERR AUTH <password> called without any password configured for the default user.":  ErrNeedlessPassword.Error(),
		"-ERR unknown command 'AUTH', with args beginning with: 'a-long-secret-that-is-cut'": "the server did not accept AUTH",
		"-ERR max number of clients reached":                                                 "ERR max number of clients reached",
	} {
		if err := playing(strings.NewReader(answer + "\r\n")).signIn(Options{Password: "a-long-secret-that-is-cut-off"}); err == nil || err.Error() != want {
			t.Errorf("%s gave %v", answer, err)
		}
	}
}

func TestRepliesPastTheLimitAreRefused(t *testing.T) {
	for _, start := range []string{"$536870913\r\n", "$99999999999999999999\r\n", "*100000000\r\n", "*2\r\n$-1\r\n$536870000\r\n"} {
		for _, replies := range []io.Reader{strings.NewReader("+OK\r\n" + start), iotest.OneByteReader(strings.NewReader("+OK\r\n" + start))} {
			conn := playing(replies)
			if value, err := conn.Receive(); value.Text != "OK" {
				t.Errorf("the reply before %q gave %v", start, err)
			}
			if _, err := conn.Receive(); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%q gave %v", start, err)
			}
		}
	}
	if _, err := playing(&repeated{text: "*1\r\n"}).Receive(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("nesting without end gave %v", err)
	}
	line := socket{leftBytes: 5}
	if admitted := line.admit([]byte("+a line without end")); admitted != 5 || !line.tooLarge {
		t.Errorf("%d bytes of a line were admitted", admitted)
	}
}

// A backup is a stream of replies that may be far larger than one may be.
func TestTheLimitIsForEachReply(t *testing.T) {
	const pieceBytes = 1 << 20
	conn := playing(&repeated{text: string(reply.BulkString(nil, strings.Repeat("*", pieceBytes)))})
	for range maxReplyBytes/pieceBytes + 2 {
		if piece, err := conn.Receive(); len(piece.Text) != pieceBytes {
			t.Fatal(err)
		}
	}
}

func TestNothingIsSentAfterATimeout(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	conn := newConn(near, time.Millisecond)
	if _, err := conn.Receive(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	_, err := conn.Do("INCR", "n")
	if sent, _ := io.ReadAll(far); err == nil || len(sent) > 0 {
		t.Errorf("the next command sent %q and gave %v", sent, err)
	}
}

func TestContextEndsAStuckSignIn(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, silent.Addr().String(), Options{Password: "secret"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestTLSChecksTheCertificateAgainstTheAddress(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	addr := server.Listener.Addr().String()
	conn, err := Dial(t.Context(), addr, Options{TLS: server.Client().Transport.(*http.Transport).TLSClientConfig})
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	_, err = Dial(t.Context(), addr, Options{TLS: &tls.Config{}})
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
		t.Errorf("an unknown authority gave %v", err)
	}
}

func FuzzReplies(f *testing.F) {
	for _, seed := range []string{"+OK\r\n", "*2\r\n$1\r\n*\r\n*-1\r\n", "$1\r\nab\r\n", "$18446744073709551617\r\n", "\r\n", "\n*9999999999\r\n", "$1-\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		whole, wholeErr := playing(strings.NewReader(input)).Receive()
		trickled, trickledErr := playing(iotest.OneByteReader(strings.NewReader(input))).Receive()
		if !reflect.DeepEqual(whole, trickled) || (wholeErr == nil) != (trickledErr == nil) {
			t.Errorf("at once: %v, %v; byte by byte: %v, %v", whole, wholeErr, trickled, trickledErr)
		}
	})
}
