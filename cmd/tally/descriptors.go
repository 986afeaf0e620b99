package main

import (
	"fmt"
	"log/slog"
	"syscall"

	"tally/internal/network"
	"tally/resp"
)

const (
	fileDescriptors = 64      // the data directory, the listeners and the runtime
	ampleOpenFiles  = 1 << 30 // a higher limit changes nothing
)

// descriptorShares divides the process's limit on open files. A node dies if it cannot open its next
// log segment or snapshot, so no port may use them up.
type descriptorShares struct {
	peers      int
	handshakes int // unfinished, on the peer port and again on the gossip port
	http       int
	extra      int // on the client port, without a place
	clients    int // below 1 if the limit is too low
}

func shareDescriptors(limit, maxClients int) descriptorShares {
	s := descriptorShares{
		peers: min(max(limit/8, 32), 1024), handshakes: min(limit/16, network.DefaultMaxHandshakes),
		http: min(limit/16, 256), extra: min(limit/8, resp.DefaultExtraConnections),
	}
	s.clients = min(maxClients, limit-s.reserved())
	return s
}

// reserved counts all but the clients.
func (s descriptorShares) reserved() int {
	return fileDescriptors + s.peers + 2*s.handshakes + s.http + s.extra
}

// fitConnections returns how many connections each port may hold.
func fitConnections(maxClients int, log *slog.Logger) (descriptorShares, error) {
	var openFiles syscall.Rlimit // Go has raised the soft limit to the hard one
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &openFiles); err != nil {
		return descriptorShares{}, fmt.Errorf("reading the limit on open files: %w", err)
	}
	limit := int(min(openFiles.Cur, ampleOpenFiles))
	shares, ample := shareDescriptors(limit, maxClients), shareDescriptors(ampleOpenFiles, maxClients)
	enough := ample.clients + ample.reserved()
	switch {
	case shares.clients < 1:
		return shares, fmt.Errorf("the limit of %d open files leaves none for clients, as the node keeps %d for itself; "+
			"raise it to %d with `ulimit -n` or systemd's LimitNOFILE", limit, shares.reserved(), enough)
	case shares.clients < maxClients:
		log.Warn("lowered --max-clients to fit the limit on open files; raise that with `ulimit -n` or systemd's LimitNOFILE",
			"max_clients", shares.clients, "asked", maxClients, "open_files", limit, "open_files_needed", enough)
	}
	return shares, nil
}
