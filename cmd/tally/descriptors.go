package main

import (
	"fmt"
	"log/slog"
	"syscall"

	"tally/resp"
)

// A node dies if it cannot open its next log segment or snapshot, so no port may use up the file descriptors.
const (
	fileDescriptors      = 64     // the data directory, the listeners and the runtime
	handshakeDescriptors = 2 * 64 // unfinished, on the peer port and the gossip port
)

// descriptorShares divides the process's limit on open files.
type descriptorShares struct {
	http     int
	reserved int // for all but the clients, HTTP included
}

func shareDescriptors(limit int) descriptorShares {
	http, peers := min(max(limit/16, 64), 256), min(max(limit/8, 128), 1024)
	return descriptorShares{http: http, reserved: fileDescriptors + handshakeDescriptors + peers + http + resp.ExtraConnections}
}

// fitConnections returns how many connections the client port and the HTTP port may hold.
func fitConnections(maxClients int, log *slog.Logger) (clients, http int, err error) {
	var openFiles syscall.Rlimit // Go has raised the soft limit to the hard one
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &openFiles); err != nil {
		return 0, 0, fmt.Errorf("reading the limit on open files: %w", err)
	}
	limit := int(min(openFiles.Cur, 1<<30))
	shares := shareDescriptors(limit)
	clients = min(maxClients, limit-shares.reserved)
	enough := min(maxClients, 1<<30) + shareDescriptors(1<<30).reserved
	switch {
	case clients < 1:
		return 0, 0, fmt.Errorf("the limit of %d open files leaves none for clients, as the node keeps %d for itself; "+
			"raise it to %d with `ulimit -n` or systemd's LimitNOFILE", limit, shares.reserved, enough)
	case clients < maxClients:
		log.Warn("lowered --max-clients to fit the limit on open files; raise that with `ulimit -n` or systemd's LimitNOFILE",
			"max_clients", clients, "asked", maxClients, "open_files", limit, "open_files_needed", enough)
	}
	return clients, shares.http, nil
}
