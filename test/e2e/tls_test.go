package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// issue writes a new self-signed certificate for loopback and its key, and
// returns a client's configuration that trusts only that certificate.
func issue(t *testing.T, certFile, keyFile string) *tls.Config {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	must(os.WriteFile(certFile, certPEM, 0o600))
	must(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

func TestCertificateIsReloadedWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	n := rig.NewNode(t, "n1", "--tls-cert", certFile, "--tls-key", keyFile)
	first := issue(t, certFile, keyFile)
	n.Client.TLS = first
	n.Restart()
	early := n.Dial()
	expect(t, early, ":1", "INCR", "hits")
	if value, err := dialAs(t, n, "", "").Do("INCR", "hits"); err == nil {
		t.Errorf("a client without TLS got %v", value)
	}
	n.MustCLI("status", "--tls-ca", certFile)
	expectFailure(t, n.CLI("status", "--tls"), "certificate")

	// A renewal that is half written must not take the node off the air.
	if err := os.WriteFile(certFile, []byte("-----BEGIN CERT"), 0o600); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "the broken certificate to be noticed", func() error {
		n.Do("PING")
		if !strings.Contains(n.Log(), "WARN") {
			return errors.New("the log has no warning")
		}
		return nil
	})

	n.Client.TLS = issue(t, certFile, keyFile)
	rig.Eventually(t, "the new certificate", func() error {
		_, err := n.Try("PING")
		return err
	})
	expect(t, n.Dial(), ":2", "INCR", "hits")
	expect(t, early, ":3", "INCR", "hits")
	n.Client.TLS = first
	if _, err := n.Try("PING"); err == nil {
		t.Error("the old certificate is still served")
	}
}
