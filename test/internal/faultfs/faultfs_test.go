package faultfs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *FS) at(name string) string { return filepath.Join(f.Path(), name) }

// put overwrites the start of a file, without a sync.
func (f *FS) put(name, text string) error {
	file, err := os.OpenFile(f.at(name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func (f *FS) sync(names ...string) error {
	for _, name := range names {
		file, err := os.Open(f.at(name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (f *FS) want(t *testing.T, want string) {
	t.Helper()
	entries, err := os.ReadDir(f.Path())
	must(t, err)
	var got []string
	for _, entry := range entries {
		data, err := os.ReadFile(f.at(entry.Name()))
		must(t, err)
		got = append(got, entry.Name()+"="+string(data))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func wantErrno(t *testing.T, err error, want syscall.Errno) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestRebootKeepsOnlyWhatWasSynced(t *testing.T) {
	f := Mount(t)
	must(t, errors.Join(f.put("a", "old"), f.put("b", "moved"), f.put("c", "whole"), f.put("d", "unsynced"), f.sync("a", "b", "c", ".")))
	must(t, errors.Join(f.put("a", "newer"), os.Rename(f.at("b"), f.at("e")), os.Truncate(f.at("c"), 2), f.put("f", "unnamed"), f.sync("f")))
	f.want(t, "a=newer c=wh d=unsynced e=moved f=unnamed")
	f.PowerOff()
	wantErrno(t, f.sync("a"), syscall.EIO)
	must(t, f.Reboot())
	f.want(t, "a=old b=moved c=whole d=")
	must(t, errors.Join(os.Truncate(f.at("c"), 1), os.Truncate(f.at("c"), 3), os.Remove(f.at("d")), f.sync("c", "."), f.Reboot()))
	f.want(t, "a=old b=moved c=w\x00\x00")
}

func TestTornRebootKeepsWholeSectorsBySeed(t *testing.T) {
	f := Mount(t)
	const size = 64 * sectorBytes
	tear := func(seed uint64) []byte {
		must(t, errors.Join(f.put("a", strings.Repeat("o", size)), f.sync("a", "."), f.put("a", strings.Repeat("n", size)), f.RebootTorn(seed)))
		data, err := os.ReadFile(f.at("a"))
		must(t, err)
		return data
	}
	data := tear(1)
	for s := range slices.Chunk(data, sectorBytes) {
		if bytes.Count(s, s[:1]) != sectorBytes {
			t.Fatalf("a mixed sector: %q", s)
		}
	}
	if !bytes.Contains(data, []byte("on")) || !bytes.Equal(data, tear(1)) || bytes.Equal(data, tear(2)) {
		t.Fatal("the tear is missing or doesn't follow the seed")
	}
}

func TestFullAndFailingDisks(t *testing.T) {
	f := Mount(t)
	must(t, f.put("a", "old"))
	f.SetFull(true)
	wantErrno(t, f.put("b", ""), syscall.ENOSPC)
	wantErrno(t, f.put("a", strings.Repeat("x", sectorBytes+1)), syscall.ENOSPC)
	must(t, f.put("a", "new"))
	var stat syscall.Statfs_t
	if must(t, syscall.Statfs(f.Path(), &stat)); stat.Bavail != 0 {
		t.Fatalf("%d blocks are free", stat.Bavail)
	}
	f.SetFull(false)
	f.FailWrites(true)
	wantErrno(t, f.put("a", "bad"), syscall.EIO)
	wantErrno(t, f.sync("a"), syscall.EIO)
	f.FailWrites(false)
	must(t, f.put("b", "more"))
	f.want(t, "a=new b=more")
}

func TestHookSeesOperationsByPath(t *testing.T) {
	f := Mount(t)
	ops := make(chan Op, 16)
	f.SetHook(func(op Op) { ops <- op })
	must(t, errors.Join(os.Mkdir(f.at("d"), 0o700), f.put("d/a", "x"), os.Rename(f.at("d/a"), f.at("d/b")), f.sync("d/b", "."), os.Remove(f.at("d/b"))))
	for _, want := range []Op{{Create, "d"}, {Create, "d/a"}, {Write, "d/a"}, {Rename, "d/b"}, {Sync, "d/b"}, {Sync, "."}, {Remove, "d/b"}} {
		if got := <-ops; got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestStalledSyncEndsWithTheStallOrItsProcess(t *testing.T) {
	f := Mount(t)
	must(t, errors.Join(f.put("a", "old"), f.sync("a", ".")))
	syncing := make(chan Op, 1)
	f.SetHook(func(op Op) {
		if op.Kind == Sync {
			syncing <- op
		}
	})
	stall := func(text string) *exec.Cmd {
		f.StallSyncs(true)
		cmd := exec.Command("sync", f.at("a"))
		must(t, errors.Join(f.put("a", text), cmd.Start()))
		<-syncing
		return cmd
	}
	killed := stall("bad")
	must(t, killed.Process.Kill())
	if killed.Wait() == nil {
		t.Fatal("the sync did not wait")
	}
	must(t, f.Reboot())
	f.want(t, "a=old")
	released := stall("new")
	f.StallSyncs(false)
	must(t, errors.Join(released.Wait(), f.Reboot()))
	f.want(t, "a=new")
}

func TestKilledTestLeavesNoMount(t *testing.T) {
	const role = "FAULTFS_TEST_VICTIM"
	f := Mount(t)
	if os.Getenv(role) != "" {
		fmt.Println(f.Path())
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	_, inErr := victim.StdinPipe()
	output, outErr := victim.StdoutPipe()
	must(t, errors.Join(inErr, outErr, victim.Start()))
	path, _ := bufio.NewReader(output).ReadString('\n')
	mounted := func() bool {
		mounts, err := os.ReadFile("/proc/mounts")
		must(t, err)
		return bytes.Contains(mounts, []byte(" "+strings.TrimSpace(path)+" "))
	}
	wasMounted := mounted()
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	for deadline := time.Now().Add(10 * time.Second); !wasMounted || mounted(); time.Sleep(stallPoll) {
		if time.Now().After(deadline) {
			t.Fatalf("%q: mounted at first: %v, and now: %v", path, wasMounted, mounted())
		}
	}
}
