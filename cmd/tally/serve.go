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

func (c *serveCmd) Run(ctx context.Context) error {
	err := c.serve(ctx, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel})))
	if errors.Is(err, cluster.ErrRemoved) {
		return operatorError{statusRemoved, err}
	}
	return err
}

// serve checks every flag and binds every port before it touches the data directory.
func (c *serveCmd) serve(ctx context.Context, log *slog.Logger) error {
	front, err := c.respConfig(log)
	if err != nil {
		return err
	}
	config, err := c.clusterConfig(log)
	if err != nil {
		return err
	}
	if err := config.Check(); err != nil {
		return err
	}
	shares, err := fitConnections(front.MaxClients, log)
	if err != nil {
		return err
	}
	front.MaxClients, front.ExtraConnections, config.MaxHandshakes = shares.clients, shares.extra, shares.handshakes
	clients, err := listen("--listen", c.Listen)
	if err != nil {
		return err
	}
	pages, err := listen("--http-listen", c.HTTPListen)
	if err != nil {
		return err
	}
	routes, ended := admin.NewGate(), make(chan error, 2)
	web := newWebServer(routes, shares.http)
	defer web.Close()
	go func() { ended <- web.Serve(pages) }()
	metrics := prometheus.NewRegistry()
	config.Metrics, config.ClientAddr = metrics, cmp.Or(config.ClientAddr, clients.Addr().String())
	config.Host, config.Sizes = host()
	node, err := cluster.StartContext(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil // a signal asked for that
	} else if err != nil {
		return err
	}
	go paceCollector(ctx)
	log.Info("node started", "name", c.Name, "version", version, "listen", clients.Addr().String(), "http", pages.Addr().String(), "data", c.Data)
	if config.Secret != "" && len(config.Secret) < advisedSecretBytes {
		log.Warn("the cluster secret is short enough to guess; use one from `openssl rand -hex 32`")
	}

	var server *resp.Server
	built := make(chan struct{})
	operator := admin.New(node, func() uint64 { <-built; return server.CommandsServed() }, metrics, version)
	defer operator.Close()
	front.Backend, front.Operator, front.Metrics = backend{node}, operator.Command, metrics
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
	drain, cancel := context.WithTimeout(context.Background(), c.RequestTimeout+drainMargin)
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
		MasterID: node.MasterID, WithoutQuorumFor: node.WithoutQuorumFor,
	}
	for _, member := range node.Members {
		if member.ID != node.ID {
			status.Peers = append(status.Peers, resp.Peer{Name: member.Name, ID: member.ID, ClientAddr: member.ClientAddr, Serving: member.Serving})
		}
	}
	return status
}
