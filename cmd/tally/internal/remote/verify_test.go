package remote

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/internal/client"
	"tally/internal/reply"
)

func TestVerifyWaitsForAsLongAsTheNodeAnswers(t *testing.T) {
	for _, freezes := range []bool{false, true} {
		var statuses atomic.Int64
		done := make(chan struct{})
		addr := listen(t, func(conn net.Conn, command client.Value) bool {
			if command.String() != `["TALLY", "STATUS"]` {
				select {
				case <-done:
					_, _ = conn.Write(reply.Bulk(nil, []byte(`{"agreed":true}`)))
				case <-t.Context().Done():
				}
				return false
			}
			count := statuses.Add(1)
			if count == 1 || !freezes {
				_, _ = conn.Write(statusReply("a", true))
			}
			if count == 7 && !freezes { // six probes outlast the timeout
				close(done)
			}
			return true
		})
		result, err := Cluster{Addrs: []string{addr}, Options: redisconn.Options{Timeout: 2 * time.Second}}.Verify(t.Context())
		if result.Agreed == freezes || freezes && !strings.Contains(err.Error(), "silent for 2s") {
			t.Errorf("freezes %t: %+v, %v", freezes, result, err)
		}
	}
}

func TestVerifyWorksThroughANodeOfRelease1(t *testing.T) {
	addr := listen(t, func(conn net.Conn, command client.Value) bool {
		answer := reply.Error(nil, "ERR syntax error")
		switch command.String() {
		case `["TALLY", "STATUS"]`:
			answer = statusReply("a", true)
		case `["TALLY", "VERIFY", "TIMEOUT", "27000"]`:
			answer = reply.Bulk(nil, []byte(`{"agreed":true}`))
		}
		_, err := conn.Write(answer)
		return err == nil
	})
	if result, err := (Cluster{Addrs: []string{addr}, Options: redisconn.Options{Timeout: 30 * time.Second}}).Verify(t.Context()); !result.Agreed {
		t.Errorf("%+v, %v", result, err)
	}
}
