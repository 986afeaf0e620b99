package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/redisconn"
)

// maxVerification is how long a node lets one take.
const maxVerification = time.Hour

// Verify has every member hash its state at one log position.
func (c Cluster) Verify(ctx context.Context) (result admin.Verification, err error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	node, err := c.Connect(ctx)
	if err != nil {
		return result, err
	}
	defer node.Close()
	// The node judges the members' progress, so we wait for as long as it lives.
	node.SetTimeout(max(c.Options.Timeout, maxVerification+time.Minute))
	silence := time.AfterFunc(c.Options.Timeout, func() { giveUp(fmt.Errorf("it was silent for %s", c.Options.Timeout)) })
	defer silence.Stop()
	go c.probe(ctx, node.Addr, func() { silence.Reset(c.Options.Timeout) })

	limitMs := strconv.FormatInt(min(max(c.Options.Timeout*9/10, time.Millisecond), maxVerification).Milliseconds(), 10)
	answer, err := node.Do("TALLY", "VERIFY", "IDLE", limitMs)
	if errors.Is(err, redisconn.Error("ERR syntax error")) { // release 1 knows only a limit on the whole
		answer, err = node.Do("TALLY", "VERIFY", "TIMEOUT", limitMs)
	}
	if err != nil {
		return result, node.explain(cmp.Or(context.Cause(ctx), err))
	}
	if err := json.Unmarshal([]byte(answer.Text), &result); err != nil {
		return result, fmt.Errorf("malformed answer from %s: %w", node.Addr, err)
	}
	return result, nil
}

// probe calls answered whenever a node does, several times within the timeout, until ctx ends.
func (c Cluster) probe(ctx context.Context, addr string, answered func()) {
	for ticks := time.Tick(c.Options.Timeout / 4); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if node, err := c.open(ctx, addr); err == nil {
			node.Close()
			answered()
		}
	}
}
