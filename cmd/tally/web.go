package main

import (
	"net"
	"net/http"
	"time"

	"tally/internal/pending"
)

const httpTimeout = 10 * time.Second

// newWebServer holds up to maxConns connections. Then a new one replaces the one that has been quiet for longest.
func newWebServer(handler http.Handler, maxConns int) *http.Server {
	conns := pending.NewQueue(maxConns)
	return &http.Server{
		Handler: handler, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, MaxHeaderBytes: 16 << 10,
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew: // reported by the accept loop itself
				conns.Add(conn)
			case http.StateActive:
				conns.Replace(conn, conn)
			case http.StateClosed, http.StateHijacked:
				conns.Remove(conn)
			}
		},
	}
}
