package admin

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster"
)

// A hashingNode has a member that hashes for a time, and never answers.
type hashingNode struct {
	fakeNode
	began time.Time
	lasts time.Duration
}

func (n *hashingNode) Status() cluster.Status {
	return cluster.Status{Members: []cluster.MemberStatus{{HashedBytes: min(time.Since(n.began), n.lasts).Milliseconds()}}}
}

func (*hashingNode) Verify(ctx context.Context) (uint64, []cluster.Digest, error) {
	<-ctx.Done()
	return 7, []cluster.Digest{{Name: "a", Err: ctx.Err()}}, nil
}

func TestVerifyTimesOutInAllOrWithoutProgress(t *testing.T) {
	for _, c := range []struct {
		command       string
		hashing, want time.Duration
		says          string
	}{
		{"verify", 5 * time.Minute, 30 * time.Second, "deadline exceeded"},
		{"verify timeout 27000", 5 * time.Minute, 27 * time.Second, "deadline exceeded"},
		{"verify idle 30000", 0, 30 * time.Second, "no progress for 30s"},
		{"verify idle 30000", 5 * time.Minute, 5*time.Minute + 30*time.Second, "no progress for 30s"},
		{"verify idle 30000", 2 * time.Hour, time.Hour, "deadline exceeded"},
	} {
		synctest.Test(t, func(t *testing.T) {
			node := &hashingNode{began: time.Now(), lasts: c.hashing}
			answer := ask(t, newAdmin(t, node), false, c.command)[0].Text
			if took := time.Since(node.began); took != c.want || !strings.Contains(answer, c.says) {
				t.Errorf("with %s of hashing, it took %s and said %s", c.hashing, took, answer)
			}
		})
	}
}
