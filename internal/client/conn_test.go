package client

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"tally/internal/redistest"
)

// over returns options that connect to socket, whatever the address.
func over(socket net.Conn) Options {
	return Options{Dial: func(context.Context, string, string) (net.Conn, error) { return socket, nil }}
}

func dial(t *testing.T, addr string, options Options) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), addr, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func silentServer(t *testing.T) Options {
	near, far := net.Pipe()
	t.Cleanup(func() { far.Close() })
	go func() { _, _ = io.Copy(io.Discard, far) }()
	return over(near)
}

func TestPipelineAndErrorsAgainstRedis(t *testing.T) {
	addr := redistest.Start(t, "--requirepass", "secret")
	var refusal Error
	if _, err := Dial(t.Context(), addr, Options{Password: "wrong"}); !errors.As(err, &refusal) || refusal.Code() != "WRONGPASS" {
		t.Errorf("a wrong password gave %v", err)
	}
	conn := dial(t, addr, Options{User: "default", Password: "secret", Timeout: time.Minute})
	conn.Send("INCR", "n")
	conn.SendBytes([]byte("HLEN"), []byte("n"))
	conn.Send("GET", "n")
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
	if value, err := conn.Receive(); err != nil || value.Int != 1 {
		t.Errorf("INCR gave %v, %v", value, err)
	}
	if value, err := conn.Receive(); !errors.As(err, &refusal) || refusal.Code() != "WRONGTYPE" || value.Text != string(refusal) {
		t.Errorf("HLEN gave %v, %v", value, err)
	}
	if value, err := conn.Receive(); err != nil || value.Text != "1" {
		t.Errorf("GET gave %v, %v", value, err)
	}
}

func TestNothingIsSentAfterATimeout(t *testing.T) {
	conn := dial(t, "", silentServer(t))
	conn.SetTimeout(time.Millisecond)
	if _, err := conn.Receive(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if _, err := conn.Do("INCR", "n"); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the next command gave %v", err)
	}
}

func TestContextEndsAStuckSignIn(t *testing.T) {
	options := silentServer(t)
	options.Password = "secret"
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := Dial(ctx, "", options); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestTLSChecksTheCertificateAgainstTheAddress(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	addr := server.Listener.Addr().String()
	dial(t, addr, Options{TLS: server.Client().Transport.(*http.Transport).TLSClientConfig}).Close()
	var untrusted *tls.CertificateVerificationError
	if _, err := Dial(t.Context(), addr, Options{TLS: &tls.Config{}}); !errors.As(err, &untrusted) {
		t.Errorf("an unknown authority gave %v", err)
	}
}
