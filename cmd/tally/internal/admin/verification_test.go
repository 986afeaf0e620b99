package admin

import (
	"bytes"
	"context"
	"errors"
	"io"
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
			replies := ask(t, newAdmin(t, node), false, c.command)
			answer := replies[len(replies)-1].Text
			if inOne := !strings.Contains(c.command, "idle"); inOne != (len(replies) == 1) {
				t.Errorf("%q has %d replies", c.command, len(replies))
			}
			if took := time.Since(node.began); took != c.want || !strings.Contains(answer, c.says) {
				t.Errorf("with %s of hashing, it took %s and said %s", c.hashing, took, answer)
			}
		})
	}
}

func TestVerifyEndsOnceItsClientHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &hashingNode{began: time.Now(), lasts: time.Hour}
		client, out := io.Pipe()
		client.Close()
		err := newAdmin(t, node).Command(t.Context(), bytes.Fields([]byte("verify idle 30000")), false, out)
		if took := time.Since(node.began); !errors.Is(err, errClientGone) || took > time.Second {
			t.Errorf("after %s: %v", took, err)
		}
	})
}
