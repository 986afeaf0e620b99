package remedy

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestARaftRequestTimesOutOnlyWhenItStopsMoving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout, pieces = 3 * time.Second, 10
		near, far := net.Pipe()
		go func() {
			for range pieces {
				time.Sleep(timeout / 2)
				_, _ = far.Read(make([]byte, 1))
			}
		}()
		conn := &progressConn{Conn: near}
		_ = conn.SetDeadline(time.Now().Add(timeout))
		for range pieces {
			if _, err := conn.Write([]byte{1}); err != nil {
				t.Fatal(err)
			}
		}
		sent := time.Now()
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(sent) != timeout {
			t.Errorf("got %v after %s", err, time.Since(sent))
		}
	})
}
