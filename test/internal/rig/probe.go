package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tally/internal/client"
)

// probeTimeout keeps a frozen or cut-off node from holding up a poll.
const probeTimeout = 2 * time.Second

// Connect opens a connection that the caller closes. Any goroutine may call it.
func (n *Node) Connect() (*client.Conn, error) {
	return client.Dial(context.Background(), n.Addr(), n.Client)
}

// Dial opens a connection that is closed when the test ends.
func (n *Node) Dial() *client.Conn {
	n.t.Helper()
	conn, err := n.Connect()
	if err != nil {
		n.t.Fatalf("connecting to %s: %v", n.Name, err)
	}
	n.t.Cleanup(func() { conn.Close() })
	return conn
}

// Try runs one command on a new connection. Any goroutine may call it.
func (n *Node) Try(args ...string) (client.Value, error) {
	return n.try(n.Client, args)
}

func (n *Node) try(options client.Options, args []string) (client.Value, error) {
	conn, err := client.Dial(context.Background(), n.Addr(), options)
	if err != nil {
		return client.Value{}, err
	}
	defer conn.Close()
	return conn.Do(args...)
}

// Do runs one command, which has to succeed, on a new connection.
func (n *Node) Do(args ...string) client.Value {
	n.t.Helper()
	value, err := n.Try(args...)
	if err != nil {
		n.t.Fatalf("%.200s through %s: %v", strings.Join(args, " "), n.Name, err)
	}
	return value
}

// Counter reads an integer, waiting out a failover. A missing key is 0.
func (n *Node) Counter(key string) int64 {
	n.t.Helper()
	var value client.Value
	Eventually(n.t, "GET "+key+" through "+n.Name, func() (err error) {
		value, err = n.Try("GET", key)
		return err
	})
	if value.Text == "" {
		return 0
	}
	count, err := strconv.ParseInt(value.Text, 10, 64)
	if err != nil {
		n.t.Fatalf("%s through %s: %v", key, n.Name, err)
	}
	return count
}

// Info holds the fields of an INFO reply.
type Info map[string]string

// Int returns a numeric field, or 0 if there is none.
func (i Info) Int(field string) int64 {
	value, _ := strconv.ParseInt(i[field], 10, 64)
	return value
}

func (n *Node) probe(args ...string) (client.Value, error) {
	options := n.Client
	options.Timeout = probeTimeout
	return n.try(options, args)
}

// Info asks for sections of INFO. Any goroutine may call it.
func (n *Node) Info(sections ...string) (Info, error) {
	value, err := n.probe(append([]string{"INFO"}, sections...)...)
	if err != nil {
		return nil, err
	}
	info := Info{}
	for line := range strings.Lines(value.Text) {
		if field, text, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[field] = text
		}
	}
	return info, nil
}

// Term returns the node's raft term.
func (n *Node) Term() int64 {
	n.t.Helper()
	info, err := n.Info("raft")
	if err != nil {
		n.t.Fatalf("INFO of %s: %v", n.Name, err)
	}
	return info.Int("raft_term")
}

// Get fetches a page from the HTTP listener. Any goroutine may call it.
func (n *Node) Get(path string) (status int, body string, err error) {
	web := http.Client{Timeout: probeTimeout, Transport: &http.Transport{DialContext: n.Client.Dial, DisableKeepAlives: true}}
	response, err := web.Get("http://" + n.HTTPAddr() + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// WaitHealthy waits until the process answers, with or without a cluster.
func (n *Node) WaitHealthy() {
	n.t.Helper()
	n.waitPage("/healthz")
}

// WaitReady waits until the node has a quorum and has caught up.
func (n *Node) WaitReady() {
	n.t.Helper()
	n.waitPage("/readyz")
}

func (n *Node) waitPage(path string) {
	n.t.Helper()
	Eventually(n.t, path+" of "+n.Name, func() error {
		if !n.Running() {
			n.t.Fatalf("%s ended while the test waited for its %s", n.Name, path)
		}
		status, body, err := n.Get(path)
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
}
