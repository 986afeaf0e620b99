package remote

import (
	"net"
	"strings"
	"testing"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/internal/client"
	"tally/internal/reply"
)

func TestVerifyWaitsForAsLongAsTheNodeAnswers(t *testing.T) {
	const timeout = time.Second
	for _, freezes := range []bool{false, true} {
		addr := listen(t, func(conn net.Conn, command client.Value) bool {
			if command.String() == `["TALLY", "STATUS"]` {
				_, err := conn.Write(statusReply("a", true))
				return err == nil
			}
			for hashed := range int64(15) {
				_, _ = conn.Write(reply.Int(nil, hashed))
				if time.Sleep(timeout / 10); freezes {
					<-t.Context().Done()
				}
			}
			_, _ = conn.Write(reply.Bulk(nil, []byte(`{"agreed":true}`)))
			return false
		})
		result, err := Cluster{Addrs: []string{addr}, Options: redisconn.Options{Timeout: timeout}}.Verify(t.Context())
		if result.Agreed == freezes || freezes && !strings.Contains(err.Error(), "timeout") {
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
