package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tally/test/internal/rig"
)

// fingerprint maps each path under dir to a digest of its content.
func fingerprint(t *testing.T, dir string) map[string]string {
	t.Helper()
	digests := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			digests[path] = "directory"
			return err
		}
		content, err := os.ReadFile(path)
		digests[path] = fmt.Sprintf("%.6x", sha256.Sum256(content))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		t.Fatal(err)
	}
	return digests
}

// expectRefusal starts a node that must stop with one line that mentions
// words, and leave its data directory as it was.
func expectRefusal(t *testing.T, n *rig.Node, words ...string) {
	t.Helper()
	expectRefusalOf(t, n.Command(), n.DataDir, words...)
}

func expectRefusalOf(t *testing.T, command rig.Command, dataDir string, words ...string) {
	t.Helper()
	before := fingerprint(t, dataDir)
	result := rig.Run(t, command)
	if result.Code <= 0 || strings.Count(result.Stdout+result.Stderr, "\n") != 1 {
		t.Errorf("want a failure and one line, got %v", result)
	}
	expectStop(t, result, result.Code, words...)
	if after := fingerprint(t, dataDir); !maps.Equal(before, after) {
		t.Errorf("the data directory changed from %v to %v", before, after)
	}
}

func occupy(t *testing.T, network, addr string) {
	t.Helper()
	var socket io.Closer
	var err error
	if network == "udp" {
		socket, err = net.ListenPacket(network, addr)
	} else {
		socket, err = net.Listen(network, addr)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
}

func TestTakenPortIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flag, network string
		addr          func(*rig.Node) string
	}{
		{"--listen", "tcp", (*rig.Node).Addr},
		{"--peer-listen", "tcp", (*rig.Node).PeerAddr},
		{"--gossip-listen", "tcp", (*rig.Node).GossipAddr},
		{"--gossip-listen", "udp", (*rig.Node).GossipAddr},
		{"--http-listen", "tcp", (*rig.Node).HTTPAddr},
	} {
		t.Run(c.flag+" "+c.network, func(t *testing.T) {
			n := rig.NewNode(t, "n1")
			occupy(t, c.network, c.addr(n))
			expectRefusal(t, n, c.addr(n), "in use", c.flag)
		})
	}
}

func TestBadFlagIsRefused(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing")
	for name, flags := range map[string][]string{
		"unknown":             {"--no-such-flag"},
		"no port":             {"--listen", "127.0.0.1"},
		"port out of range":   {"--peer-listen", "127.0.0.1:70000"},
		"seed without a port": {"--join", "127.0.0.1:seven"},
		"not a duration":      {"--request-timeout", "soon"},
		"zero timeout":        {"--request-timeout", "0s"},
		"negative founders":   {"--bootstrap-expect=-3"},
		"not a size":          {"--max-memory", "plenty"},
		"no clients":          {"--max-clients=-1"},
		"empty name":          {"--name", ""},
		"name with a newline": {"--name", "a\nb"},
		"client address":      {"--advertise-client", "127.0.0.1"},
		"certificate, no key": {"--tls-cert", writeFile(t, "cert.pem", "not a certificate")},
		"missing secret file": {"--cluster-secret-file", missing},
		"empty password file": {"--password-file", writeFile(t, "password", "\n")},
		"password given both": {"--password", "one", "--password-file", writeFile(t, "password", "two")},
		"log level":           {"--log-level", "loud"},
	} {
		t.Run(name, func(t *testing.T) {
			flag, _, _ := strings.Cut(flags[0], "=")
			expectRefusal(t, rig.NewNode(t, "n1", flags...), flag)
		})
	}
}

func TestLockedDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	owner := rig.StartNode(t)
	owner.Do("INCR", "hits")
	owner.Freeze() // so that any change to the directory is the intruder's
	intruder := rig.NewNode(t, "n2")
	intruder.DataDir = owner.DataDir
	expectRefusal(t, intruder, owner.DataDir, "in use")
	owner.Thaw()
	if count := owner.Counter("hits"); count != 1 {
		t.Errorf("the owner counts %d, want 1", count)
	}
}

func TestUnwritableDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "n1")
	n.Binary = install(t)
	n.DataDir = filepath.Join(filepath.Dir(n.Binary), "data")
	if err := os.Mkdir(n.DataDir, 0o555); err != nil {
		t.Fatal(err)
	}
	command := n.Command()
	if os.Getuid() == 0 { // root can write anywhere
		const nobody = 65534
		command.User, command.Dir = &syscall.Credential{Uid: nobody, Gid: nobody}, "/"
	}
	expectRefusalOf(t, command, n.DataDir, n.DataDir, "permission denied")
}

// install copies the binary to a directory of its own that anybody may read.
func install(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "tally-installed-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	// A child does the writing: a fork here could inherit the open file and
	// make it too busy to run.
	if result := rig.Run(t, rig.Command{Args: []string{"cp", rig.Binary(t), filepath.Join(dir, "tally")}}); result.Code != 0 {
		t.Fatal(result)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "tally")
}

func TestFileInPlaceOfTheDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "n1")
	n.DataDir = writeFile(t, "notes.txt", "keep me")
	expectRefusal(t, n, n.DataDir, "not a directory")
}

func TestDirectoryOfANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	n := rig.StartNode(t)
	n.Terminate()
	const identity = `{"format":3,"node_id":{"a later release":"may store anything"}}`
	line := fmt.Sprintf("%s %08x\n", identity, crc32.Checksum([]byte(identity), crc32.MakeTable(crc32.Castagnoli)))
	if err := os.WriteFile(filepath.Join(n.DataDir, "identity"), []byte(line), 0o600); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, n, n.DataDir, "newer version")
}

func TestUnprotectedListenerBeyondLoopbackIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, flag string
		port       func(rig.Ports) int
		with       []string
		want       string
	}{
		{"peers", "--peer-listen", func(p rig.Ports) int { return p.Peer }, nil, "--cluster-secret"},
		{"gossip", "--gossip-listen", func(p rig.Ports) int { return p.Gossip }, nil, "--cluster-secret"},
		{"clients", "--listen", func(p rig.Ports) int { return p.Client }, nil, "--no-password"},
		{"admin password only", "--listen", func(p rig.Ports) int { return p.Client }, []string{"--admin-password", adminPassword}, "--no-password"},
		{"password", "--listen", func(p rig.Ports) int { return p.Client }, []string{"--password", password}, "in use"},
		{"waived", "--listen", func(p rig.Ports) int { return p.Client }, []string{"--no-password"}, "in use"},
	} {
		for _, host := range []string{"0.0.0.0", ""} {
			t.Run(c.name+" on "+host, func(t *testing.T) {
				// With all its ports taken the node can open nothing, and "in
				// use" shows that it got as far as trying.
				n := rig.NewNode(t, "n1", c.with...)
				for _, addr := range []string{n.Addr(), n.PeerAddr(), n.GossipAddr(), n.HTTPAddr()} {
					occupy(t, "tcp", addr)
				}
				occupy(t, "udp", n.GossipAddr())
				n.Flags = append(n.Flags, c.flag, fmt.Sprint(host, ":", c.port(n.Ports())))
				expectRefusal(t, n, c.want)
			})
		}
	}
}
