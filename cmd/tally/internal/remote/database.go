package remote

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tally/cmd/tally/internal/redisconn"
)

// A Database sends commands to one database, through any node that serves.
type Database struct {
	cluster Cluster
	number  int
	node    *Node // nil until the first command, and after a failure
}

// Database opens no connection yet. Close it when done.
func (c Cluster) Database(number int) *Database { return &Database{cluster: c, number: number} }

// Close ends the connection, if there is one.
func (d *Database) Close() {
	if d.node != nil {
		d.node.Close()
		d.node = nil
	}
}

// errInterrupted marks a command that may have run, and whose node is better left.
var errInterrupted = errors.New("no answer")

// do sends a command once.
func (d *Database) do(ctx context.Context, args ...string) (answer redisconn.Value, err error) {
	if d.node == nil {
		if d.node, err = d.cluster.Connect(ctx); err != nil {
			return answer, err
		}
		_, err = d.node.Do("SELECT", strconv.Itoa(d.number))
	}
	if err == nil {
		answer, err = d.node.Do(args...)
	}
	if err == nil {
		return answer, nil
	}
	defer d.Close()
	switch code := redisconn.Code(err); {
	case code == "" || code == "TRYAGAIN" || code == "UNKNOWN":
		return answer, fmt.Errorf("%w from %s: %w", errInterrupted, d.node.Status.Name, err)
	case strings.HasPrefix(err.Error(), "ERR unknown command"):
		return answer, fmt.Errorf("%w: journals need feature level 2; `tally status` says which members hold it back", ErrRefused)
	case code == "ERR":
		return answer, fmt.Errorf("%w: %s", ErrRefused, strings.TrimPrefix(err.Error(), "ERR "))
	}
	return answer, d.node.explain(err)
}

// repeat is do for a command that is safe to send again, which it does until the timeout.
func (d *Database) repeat(ctx context.Context, args ...string) (redisconn.Value, error) {
	answer, err := d.do(ctx, args...)
	if !errors.Is(err, errInterrupted) {
		return answer, err
	}
	for giveUp := time.Now().Add(d.cluster.Options.Timeout); time.Now().Before(giveUp) && pause(ctx); {
		if answer, err = d.do(ctx, args...); !errors.Is(err, errInterrupted) && !errors.Is(err, ErrUnavailable) {
			break
		}
	}
	return answer, err
}
