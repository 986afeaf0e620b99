package resp

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tally/internal/reply"
)

func TestShutdownAnswersWhatHasArrived(t *testing.T) {
	n := start(t, Config{})
	idle, busy := n.dial(), n.dial()
	idle.check("PING", "+PONG")
	reached, resume := make(chan struct{}), make(chan struct{})
	n.inject(held(healthy, reached, resume))
	busy.send("INCR n")
	<-reached
	busy.send("INCR n")

	done := make(chan error)
	go func() { done <- n.shutDown() }()
	idle.expectEnd()
	close(resume)
	busy.expect(":1", ":2")
	busy.expectEnd()
	must(t, <-done)
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	started := make(chan struct{})
	n := start(t, Config{Operator: func(ctx context.Context, _ [][]byte, _ bool, _ io.Writer) error {
		close(started)
		<-ctx.Done()
		return ctx.Err()
	}})
	c := n.dial()
	c.send("TALLY BACKUP")
	<-started
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := n.server.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown gave %v", err)
	}
	c.expectEnd()
}

func TestOperatorKeepsItsPlaceAndCanStream(t *testing.T) {
	piece := reply.Bulk(nil, make([]byte, 1<<20))
	n := start(t, Config{AdminPassword: "root", Operator: func(_ context.Context, args [][]byte, admin bool, out io.Writer) error {
		if string(args[0]) != "stream" {
			_, err := fmt.Fprintf(out, "+%s %v\r\n", args, admin)
			return err
		}
		for range 16 {
			if _, err := out.Write(piece); err != nil {
				return err
			}
		}
		return errors.New("broken")
	}})
	c := n.dialNarrow()
	c.check("INCR n;TALLY a b;AUTH admin root;TALLY c;TALLY stream;PING", ":1", "+[a b] false", "+OK", "+[c] true")
	for range 16 {
		if got := len(c.read().Text); got != 1<<20 {
			t.Fatalf("a piece has %d bytes", got)
		}
	}
	c.expectEnd()
}

func selfSigned(t *testing.T) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"tally"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	client = &tls.Config{ServerName: "tally", RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, client
}

func TestTLS(t *testing.T) {
	config := impatient
	var clientTLS *tls.Config
	config.TLS, clientTLS = selfSigned(t)
	n := start(t, config)
	n.dial() // a silent client holds nobody up
	plain := n.dial()
	plain.send("INCR n")
	plain.expectEnd()

	c := newCaller(t, tls.Client(n.dial().Conn, clientTLS))
	c.check("INCR n", ":1")
	n.inject(noQuorum)
	c.check("INCR n", tryAgain)

	reached, resume := make(chan struct{}), make(chan struct{})
	n.inject(held(noQuorum, reached, resume))
	c.send("INCR n")
	<-reached
	c.send("INCR n")
	close(resume)
	c.expect(unknown, unknown)

	text := strings.Repeat("x", 50_000)
	c.send(strings.Repeat("ECHO "+text+";", 300) + "INCR n;QUIT")
	c.expect(times(300, `"`+text+`"`)...)
	c.expect(":2", "+OK")
	c.expectEnd()
}

type flakyListener struct {
	net.Listener
	failures atomic.Int32
}

func (l *flakyListener) Accept() (net.Conn, error) {
	if l.failures.Add(1) <= 4 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestAcceptErrorsBackOff(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	began := time.Now()
	startOn(t, &flakyListener{Listener: listener}, Config{}).dial().check("PING", "+PONG")
	if waited := time.Since(began); waited < (1+2+4+8)*minAcceptPause {
		t.Errorf("four errors paused for only %v", waited)
	}
}

func TestMetricsHaveBoundedLabels(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	n := start(t, Config{Metrics: registry})
	n.dial().check(`INCR n;incr n;DECR m;nonsense;HGET n f;EVAL "return {err='ODD one'}" 0`,
		":1", ":2", ":-1", "-ERR ...", "-WRONGTYPE ...", "-ODD one")
	families, err := registry.Gather()
	must(t, err)
	var got []string
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "tally_")
			for _, label := range metric.GetLabel() {
				name += "/" + label.GetValue()
			}
			if value := metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount()); value > 0 {
				got = append(got, fmt.Sprint(name, "=", value))
			}
		}
	}
	want := "clients=1 commands_total/decr=1 commands_total/eval=1 commands_total/hget=1 commands_total/incr=2 " +
		"commands_total/unknown=1 connections_total=1 errors_total/ERR=1 errors_total/WRONGTYPE=1 errors_total/other=1 " +
		"max_clients=10000 request_duration_seconds=1"
	if strings.Join(got, " ") != want || n.server.CommandsServed() != 6 {
		t.Errorf("%d commands, and metrics\n%s, want\n%s", n.server.CommandsServed(), got, want)
	}
}
