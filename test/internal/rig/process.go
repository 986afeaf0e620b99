package rig

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const shownLogLines = 60

// spawning is shared by all tests, because their children inherit from one process.
var spawning sync.RWMutex

// WithoutSpawning runs action while no test starts a process. go-fuse has a file open without O_CLOEXEC
// while it mounts a disk, and a child that inherited it would keep the disk busy.
func WithoutSpawning(action func()) {
	spawning.Lock()
	defer spawning.Unlock()
	action()
}

// Command describes a program to run.
type Command struct {
	Args  []string            // the program first
	Env   []string            // added to the test's environment, from which TALLY_ variables are dropped
	Dir   string              // empty: the test's working directory
	Stdin string              // the whole input
	User  *syscall.Credential // nil: the test's own
}

// Result is how a process ended.
type Result struct {
	Code           int // -1 if a signal ended it
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n%s%s", r.Code, r.Stdout, r.Stderr)
}

// Process is a child in a process group of its own.
type Process struct {
	t              testing.TB
	label          string
	cmd            *exec.Cmd
	stdout, stderr *os.File
	exited         chan struct{}
}

// CLI runs the tally binary to its end.
func CLI(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, Command{Args: append([]string{Binary(t)}, args...)})
}

// Run runs a program to its end.
func Run(t testing.TB, c Command) Result {
	t.Helper()
	return RunFor(t, Patience, c)
}

// RunFor is Run with a limit of the caller's choice.
func RunFor(t testing.TB, limit time.Duration, c Command) Result {
	t.Helper()
	p := launch(t, strings.Join(c.Args, " "), c)
	defer p.release()
	return p.WaitFor(limit)
}

// Spawn starts a program that is killed when the test ends. If the test has
// failed by then, the end of the program's output is shown under label.
func Spawn(t testing.TB, label string, c Command) *Process {
	t.Helper()
	p := launch(t, label, c)
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		p.release()
		if strings.Contains(log, "WARNING: DATA RACE") {
			t.Errorf("%s has a data race:\n%s", label, log)
		} else if t.Failed() {
			t.Logf("output of %s (pid %d, %v):\n%s", label, p.PID(), p.cmd.ProcessState, lastLines(log, shownLogLines))
		}
	})
	return p
}

func launch(t testing.TB, label string, c Command) *Process {
	t.Helper()
	p := &Process{t: t, label: label, stdout: outputFile(t), stderr: outputFile(t), exited: make(chan struct{})}
	p.cmd = exec.Command(c.Args[0], c.Args[1:]...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = c.Dir, append(inheritedEnv(), c.Env...), p.stdout, p.stderr
	if c.Stdin != "" {
		p.cmd.Stdin = strings.NewReader(c.Stdin)
	}
	p.cmd.SysProcAttr = childAttributes()
	p.cmd.SysProcAttr.Credential = c.User
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that
		// thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		spawning.RLock()
		err := p.cmd.Start()
		spawning.RUnlock()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the outcome is in ProcessState
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		t.Fatalf("starting %s: %v", label, err)
	}
	return p
}

func inheritedEnv() (env []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "TALLY_") {
			env = append(env, variable)
		}
	}
	return env
}

// outputFile returns a nameless file. A pipe would make Wait hang on
// grandchildren that still hold it.
func outputFile(t testing.TB) *os.File {
	t.Helper()
	f, err := os.CreateTemp("", "tally-output-")
	if err == nil {
		err = os.Remove(f.Name())
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (p *Process) release() {
	p.Kill()
	p.stdout.Close()
	p.stderr.Close()
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has not ended. A frozen one has not.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal to the process alone, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only when there is nothing left to signal
}

// Kill ends the process's group with SIGKILL and waits for the process.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // fails only when the group has just ended
	}
	<-p.exited
}

// Wait waits for the process to end by itself.
func (p *Process) Wait() Result {
	p.t.Helper()
	return p.WaitFor(Patience)
}

// WaitFor is Wait with a limit of the caller's choice.
func (p *Process) WaitFor(limit time.Duration) Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(limit):
		p.t.Fatalf("%s still runs after %v:\n%s", p.label, limit, lastLines(p.Log(), shownLogLines))
	}
	return Result{Code: p.cmd.ProcessState.ExitCode(), Stdout: contents(p.stdout), Stderr: contents(p.stderr)}
}

// Log returns the standard output so far, followed by the standard error.
func (p *Process) Log() string { return contents(p.stdout) + contents(p.stderr) }

// WaitLog waits until the output holds text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s to print %q", p.label, text), func() error {
		running := p.Running()
		if strings.Contains(p.Log(), text) {
			return nil
		}
		if !running {
			p.t.Fatalf("%s ended without printing %q", p.label, text)
		}
		return os.ErrNotExist
	})
}

// contents reads without moving the offset, which the child shares.
func contents(f *os.File) string {
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	text := make([]byte, info.Size())
	n, _ := f.ReadAt(text, 0)
	return string(text[:n])
}

func lastLines(text string, count int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-count-1):], "")
}
