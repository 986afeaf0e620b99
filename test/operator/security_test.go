package operator

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// certificate writes a self-signed certificate for 127.0.0.1, and returns its files and a client's configuration.
func certificate(t *testing.T) (certFile, keyFile string, config *tls.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	config = &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(certPEM)
	folder := t.TempDir()
	return writeFile(t, filepath.Join(folder, "cert.pem"), certPEM),
		writeFile(t, filepath.Join(folder, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})), config
}

func TestPasswordsTLSAndSecrecy(t *testing.T) {
	const (
		mark          = "hush-hush"
		password      = mark + "-of-the-clients"
		adminPassword = mark + "-of-the-admin"
	)
	certFile, keyFile, config := certificate(t)
	node := rig.NewNode(t, "n1", "--password", password, "--admin-password", adminPassword, "--cluster-secret", mark+"-of-the-whole-cluster-0123456789",
		"--tls-cert", certFile, "--tls-key", keyFile, "--log-level", "debug")
	node.Client.Password, node.Client.TLS = password, config
	node.Start()
	node.WaitReady()

	var seen strings.Builder
	cli := func(line string, env ...string) rig.Result {
		result := rig.Run(t, rig.Command{
			Args: append([]string{rig.Binary(t)}, strings.Fields(line)...),
			Env:  append(env, "TALLY_ADDR="+node.Addr()),
		})
		seen.WriteString(result.Stdout + result.Stderr)
		return result
	}
	trust, user := "TALLY_TLS_CA="+certFile, "TALLY_PASSWORD="+password
	adminFile := writeFile(t, filepath.Join(t.TempDir(), "admin"), []byte(adminPassword+"\n"))
	backup := "backup " + filepath.Join(t.TempDir(), "backup")

	expect(t, cli("status --timeout 1s", user), 4)
	expect(t, cli("status --tls", user), 4, "certificate")
	expect(t, cli("status", trust), 5, "--password")
	expect(t, cli("status --password "+mark, trust), 5, "wrong password")
	expect(t, cli("status --admin-password "+password, trust), 5, "wrong password")
	for _, line := range []string{"status", "status --json", "health", "member list", "export", "verify", "status --help"} {
		expect(t, cli(line, trust, user), 0)
	}
	for _, line := range []string{backup, "member remove n1", "member promote n1", "member demote n1", "leader transfer"} {
		expect(t, cli(line, trust, user), 5, "--admin-password")
	}
	expect(t, cli(backup+" --admin-password-file "+adminFile, trust, user), 0, "Saved")
	expect(t, cli("backup -", trust, "TALLY_ADMIN_PASSWORD="+adminPassword), 0)

	seen.WriteString(script(t, node.Dial(), "INFO everything", "CONFIG GET *", "CLIENT LIST", "TALLY STATUS"))
	for _, path := range []string{"/", "/metrics", "/status.json", "/readyz"} {
		code, body, err := node.Get(path)
		if code != 200 {
			t.Errorf("%s gave %d, %v", path, code, err)
		}
		seen.WriteString(body)
	}
	node.Terminate()
	for line := range strings.Lines(seen.String() + node.Log()) {
		if strings.Contains(line, mark) {
			t.Errorf("a secret shows in %q", line)
		}
	}
}
