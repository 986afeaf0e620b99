package redistest

import (
	"net"
	"strings"
	"testing"

	"tally/internal/client"
)

func TestRedisRunsWithItsArgumentsUntilTheTestEnds(t *testing.T) {
	var conn *client.Conn
	t.Run("owner", func(t *testing.T) {
		var err error
		if conn, err = client.Dial(t.Context(), Start(t, "--databases", "3"), client.Options{}); err != nil {
			t.Fatal(err)
		}
		if got, err := conn.Do("CONFIG", "GET", "databases"); got.String() != `["databases", "3"]` {
			t.Errorf("got %v, %v", got, err)
		}
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	if got, err := conn.Do("PING"); err == nil {
		t.Errorf("Redis outlived its test and said %v", got)
	}
}

func TestATakenPortIsRecognised(t *testing.T) {
	_, port, _ := net.SplitHostPort(Start(t))
	if _, err := start(t, []string{"--port", port}); err == nil || !strings.Contains(err.Error(), portTaken) {
		t.Errorf("got %v", err)
	}
}
