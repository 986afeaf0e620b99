package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tally/cluster"
	"tally/cmd/tally/internal/admin"
	"tally/resp"
)

const (
	statusRemoved = 3

	// drainMargin is how long past the request timeout a stopping node waits for its clients.
	drainMargin = time.Second
)

// A setup is the flags, checked, with the files that they name read.
type setup struct {
	*serveCmd
	front     resp.Config
	config    cluster.Config
	httpConns int
}

func (c *serveCmd) Run(ctx context.Context) error {
	s, err := c.setUp(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel})))
	for err == nil {
		err = s.serve(ctx)
		damage, damaged := errors.AsType[*cluster.Damage](err)
		if !damaged || !c.ReplaceDamaged {
			break
		}
		err = s.repair(ctx, damage)
	}
	switch {
	case errors.Is(err, cluster.ErrRemoved):
		return operatorError{statusRemoved, err}
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return nil // a signal asked for that
	}
	return err
}

func (c *serveCmd) setUp(log *slog.Logger) (s setup, err error) {
	s.serveCmd = c
	if s.front, err = c.respConfig(log); err != nil {
		return s, err
	}
	if s.config, err = c.clusterConfig(log); err != nil {
		return s, err
	}
	if err := s.config.Check(); err != nil {
		return s, err
	}
	shares, err := fitConnections(s.front.MaxClients, log)
	s.front.MaxClients, s.front.ExtraConnections, s.config.MaxHandshakes, s.httpConns = shares.clients, shares.extra, shares.handshakes, shares.http
	s.config.Host, s.config.Sizes = host()
	return s, err
}

// servePages opens the HTTP port, until stop is called. If it fails before that, ended gets the reason.
func (s setup) servePages(routes *admin.Gate, ended chan<- error) (addr string, stop func(), err error) {
	pages, err := listen("--http-listen", s.HTTPListen)
	if err != nil {
		return "", nil, err
	}
	web := newWebServer(routes, s.httpConns)
	go func() { ended <- web.Serve(pages) }()
	return pages.Addr().String(), func() { _, _ = web.Close(), pages.Close() }, nil
}

// repair leaves the client port closed, so that clients turn to other nodes at once. A liveness probe passes.
func (s setup) repair(ctx context.Context, damage *cluster.Damage) error {
	_, stopPages, err := s.servePages(admin.NewGate("damaged: it waits for the others to commit without it"), make(chan error, 1))
	if err != nil {
		return err
	}
	defer stopPages()
	return cluster.Repair(ctx, s.config, damage)
}

// serve runs a node. It binds every port before it touches the data directory.
func (s setup) serve(ctx context.Context) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	front, config, log := s.front, s.config, s.config.Logger
	clients, err := listen("--listen", s.Listen)
	if err != nil {
		return err
	}
	defer clients.Close()
	routes, ended := admin.NewGate("starting"), make(chan error, 2)
	pagesAddr, stopPages, err := s.servePages(routes, ended)
	if err != nil {
		return err
	}
	defer stopPages()
	metrics := prometheus.NewRegistry()
	config.Metrics, config.ClientAddr = metrics, cmp.Or(config.ClientAddr, clients.Addr().String())
	node, err := cluster.StartContext(ctx, config)
	if err != nil {
		return err
	}
	go paceCollector(ctx)
	log.Info("node started", "name", s.Name, "version", version, "listen", clients.Addr().String(), "http", pagesAddr, "data", s.Data)
	if config.Secret != "" && len(config.Secret) < advisedSecretBytes {
		log.Warn("the cluster secret is short enough to guess; use one from `openssl rand -hex 32`")
	}

	var server *resp.Server
	built := make(chan struct{})
	operator := admin.New(node, func() uint64 { <-built; return server.CommandsServed() }, metrics, version)
	defer operator.Close()
	front.Backend, front.Replica, front.Operator, front.Metrics = backend{node}, node, operator.Command, metrics
	server = resp.NewServer(front)
	close(built)
	routes.Open(operator)
	go func() { ended <- server.Serve(clients) }()

	select {
	case <-ctx.Done():
		log.Info("shutting down")
		node.HandOver()
	case err = <-ended:
	case err = <-node.Failed():
		// A node that must stop does so at once. Its clients still get an answer: an error.
		_ = node.Close()
	}
	drain, cancel := context.WithTimeout(context.Background(), s.RequestTimeout+drainMargin)
	defer cancel()
	_ = server.Shutdown(drain)
	return cmp.Or(err, node.Close())
}

func listen(flag, addr string) (net.Listener, error) {
	if addr == "" {
		return nil, fmt.Errorf("%s needs HOST:PORT", flag)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; free the port or choose another with %s", err, flag)
	}
	return listener, nil
}

// backend is a node as the front end sees it.
type backend struct{ *cluster.Node }

func (b backend) Status() resp.Status {
	node := b.Node.Status()
	status := resp.Status{
		Name: node.Name, ID: node.ID, Role: node.Role, Leader: node.Leader, Voters: node.Voters, Term: node.Term,
		AppliedIndex: node.AppliedIndex, Serving: node.Serving, ClientAddr: node.ClientAddr, MaxMemoryBytes: node.MaxMemoryBytes, State: node.State,
		LedgerDiskBytes: node.LedgerDiskBytes,
		MasterID:        node.MasterID, WithoutQuorumFor: node.WithoutQuorumFor,
	}
	for _, member := range node.Members {
		if member.ID != node.ID {
			status.Peers = append(status.Peers, resp.Peer{Name: member.Name, ID: member.ID, ClientAddr: member.ClientAddr, Serving: member.Serving})
		}
	}
	return status
}
