package admin

import (
	"fmt"
	"net/http"
)

// A Gate serves the HTTP routes from before the node has started. A start can take long,
// for a large snapshot or a name that doesn't resolve yet, and a liveness probe must not end it.
type Gate struct {
	unready string
	opened  chan struct{}
	routes  http.Handler
}

// NewGate returns a gate that answers the two health checks, and holds other requests until Open.
// unready says why the node doesn't serve meanwhile.
func NewGate(unready string) *Gate { return &Gate{unready: unready, opened: make(chan struct{})} }

// Open hands every request to the routes of a node that has started.
func (g *Gate) Open(a *Admin) {
	g.routes = a.Handler()
	close(g.opened)
}

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-g.opened:
	default:
		switch r.URL.Path {
		case "/healthz":
			fmt.Fprintln(w, "ok")
			return
		case "/readyz":
			http.Error(w, "not serving: "+g.unready, http.StatusServiceUnavailable)
			return
		}
	}
	select {
	case <-g.opened:
		g.routes.ServeHTTP(w, r)
	case <-r.Context().Done():
	}
}
