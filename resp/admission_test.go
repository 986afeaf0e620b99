package resp

import (
	"crypto/tls"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestMaxClients(t *testing.T) {
	n := start(t, Config{MaxClients: 1})
	first := n.dial()
	first.check("PING", "+PONG")
	second := n.dial()
	second.check("INCR n", "-"+errMaxClients)
	second.expectEnd()
	must(t, first.Close())
	n.await("the place to come free", func() bool { return n.server.clientCount() == 0 })
	n.dial().check("INCR n", ":1")
}

func TestAClientWithThePasswordTakesThePlaceOfOneWithout(t *testing.T) {
	for name, hold := range map[string]func(*caller){
		"silent":         func(*caller) {},
		"half a command": func(c *caller) { c.write("*2\r\n$4\r\nAU") },
		"no AUTH":        func(c *caller) { c.check("PING", "-NOAUTH ...") },
		"wrong password": func(c *caller) { c.check("AUTH guess", "-WRONGPASS ...") },
		"never reads":    func(c *caller) { c.send("PING;QUIT") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, dial := startOnPipes(t, Config{MaxClients: 3, Password: "secret"})
				idle := dial()
				idle.check("AUTH secret", "+OK")
				for range 3 * DefaultExtraConnections {
					hold(dial())
				}
				dial().check("AUTH secret;INCR n", "+OK", ":1")
				late := dial()
				dial().check("HELLO 2 AUTH default secret;INCR n", "[...", ":2")

				late.check("AUTH secret;INCR n", "-"+errMaxClients)
				late.expectEnd()
				dial().expect("-" + errMaxClients) // at once, as all three are proven now
				idle.check("INCR n", ":3")
				synctest.Wait()
				if clients, held := n.server.clientCount(), len(n.server.connections()); clients != 3 || held > 3+DefaultExtraConnections {
					t.Errorf("%d clients, and %d connections in all", clients, held)
				}
			})
		})
	}
}

func TestWithoutAPasswordASilentClientGivesWayOnlyLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, dial := startOnPipes(t, Config{MaxClients: 2})
		oldest, pooled := dial(), dial()
		dial().expect("-" + errMaxClients)
		time.Sleep(silentGrace)
		operator := dial()
		operator.check("INCR n", ":1")
		pooled.check("INCR n", ":2")

		must(t, operator.Close())
		n.await("the place to come free", func() bool { return n.server.clientCount() == 1 })
		oldest.check("INCR n", ":3") // it lost its place, but not its connection
		dial().expect("-" + errMaxClients)
	})
}

func TestUnfinishedHandshakesThatComeBackAtOnceKeepNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{MaxClients: 2, Password: "secret"}
		var clientTLS *tls.Config
		config.TLS, clientTLS = selfSigned(t)
		_, dial := startOnPipes(t, config)
		flood := make(chan struct{}, 2*DefaultExtraConnections)
		for range cap(flood) {
			flood <- struct{}{}
		}
		for range 5 * cap(flood) {
			<-flood
			c := dial()
			go func() {
				_, _ = io.Copy(io.Discard, c)
				flood <- struct{}{}
			}()
		}
		began := time.Now()
		newCaller(t, tls.Client(dial().Conn, clientTLS)).check("AUTH secret;INCR n", "+OK", ":1")
		if waited := time.Since(began); waited > time.Second {
			t.Errorf("the client waited %v", waited)
		}
	})
}
