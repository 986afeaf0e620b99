package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/redisconn"
	"tally/internal/reply"
)

// Verify has every member hash its state at one log position.
func (c Cluster) Verify(ctx context.Context) (result admin.Verification, err error) {
	node, err := c.Connect(ctx)
	if err != nil {
		return result, err
	}
	defer node.Close()
	limitMs := strconv.FormatInt(min(max(c.Options.Timeout*9/10, time.Millisecond), admin.MaxJobDuration).Milliseconds(), 10)
	answer, err := node.Do("TALLY", "VERIFY", "IDLE", limitMs)
	if errors.Is(err, redisconn.Error("ERR syntax error")) { // release 1 knows only a limit on the whole
		answer, err = node.Do("TALLY", "VERIFY", "TIMEOUT", limitMs)
	}
	for err == nil && answer.Kind == reply.KindInt { // progress
		answer, err = node.Receive()
	}
	if err != nil {
		return result, node.explain(err)
	}
	if err := json.Unmarshal([]byte(answer.Text), &result); err != nil {
		return result, fmt.Errorf("malformed answer from %s: %w", node.Addr, err)
	}
	return result, nil
}
