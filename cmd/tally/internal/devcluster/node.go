package devcluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	stopTimeout = 10 * time.Second
	errorPrefix = "tally: error: "
)

// A node is one child process, over all its restarts.
type node struct {
	name       string
	clientAddr string
	httpAddr   string
	logPath    string
	command    []string
	pid        atomic.Int64
}

// run runs the process until it ends or ctx does. It returns an error if the node failed by itself.
func (n *node) run(ctx context.Context, started func()) error {
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("%w; choose another directory with --data", err)
	}
	defer log.Close()
	process := exec.CommandContext(ctx, n.command[0], n.command[1:]...)
	process.Stdout, process.Stderr = log, log
	// Settings meant for a real node would make these differ from what is printed about them.
	process.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "TALLY_") })
	process.SysProcAttr = childAttributes()
	process.Cancel, process.WaitDelay = func() error { return process.Process.Signal(syscall.SIGTERM) }, stopTimeout
	if err := process.Start(); err != nil && ctx.Err() == nil {
		return err
	} else if err != nil {
		return nil
	}
	n.pid.Store(int64(process.Process.Pid))
	started()
	_ = process.Wait()
	if ctx.Err() == nil && process.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("%s stopped: %s", n.name, n.lastWords())
	}
	return nil
}

func (n *node) lastWords() string {
	log, _ := os.ReadFile(n.logPath)
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	if words, ok := strings.CutPrefix(lines[len(lines)-1], errorPrefix); ok {
		return words
	}
	return "see " + n.logPath
}

func (n *node) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.httpAddr+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
