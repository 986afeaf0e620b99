// Package remote operates a running cluster through the client port of its nodes.
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/redisconn"
	"tally/fsm"
)

var (
	// ErrUnavailable means that no node could do the work. Nothing was changed.
	ErrUnavailable = errors.New("unavailable")
	// ErrRefused means that a node declined the password or the request. Nothing was changed.
	ErrRefused = errors.New("refused")
)

const (
	pollInterval = 100 * time.Millisecond
	// electionGrace is how long nodes that answer get to start serving, which covers an election.
	electionGrace = 5 * time.Second
	minProbe      = 2 * time.Second
)

// Cluster says how to reach a cluster. Options.Timeout bounds each wait.
type Cluster struct {
	Addrs   []string // tried in turn
	Options redisconn.Options
}

// AsUser reports whether connections sign in as an ACL user.
func (c Cluster) AsUser() bool {
	return !slices.Contains([]string{"", "default", "admin"}, c.Options.User)
}

// Node is a connection to one node, and what that node said when it was opened.
type Node struct {
	*redisconn.Conn
	Addr   string
	Status admin.Status
	detach func() bool
	AsUser bool // the connection is an ACL user's
	// statusErr is set for a user who may not see the status. Status then says only what a refusal proves.
	statusErr error
}

// Close ends the connection.
func (n *Node) Close() {
	n.detach()
	n.Conn.Close()
}

// Status asks the first node that serves or, if none does, the first that answers.
func (c Cluster) Status(ctx context.Context) (admin.Status, error) {
	node, err := c.find(ctx)
	if err != nil {
		return admin.Status{}, err
	}
	node.Close()
	if node.statusErr != nil {
		return admin.Status{}, node.statusErr
	}
	return node.Status, nil
}

// Connect opens a connection to the first node that serves. The end of ctx closes it.
func (c Cluster) Connect(ctx context.Context) (*Node, error) {
	giveUp := time.Now().Add(min(electionGrace, c.Options.Timeout))
	for {
		node, err := c.find(ctx)
		if err != nil || node.Status.Serving {
			return node, err
		}
		node.Close()
		if time.Now().After(giveUp) || !pause(ctx) {
			return nil, NotServing(node.Status)
		}
	}
}

// NotServing is the error for a node that answers but doesn't serve.
func NotServing(status admin.Status) error {
	return fmt.Errorf("%w: %s is not serving: %s", ErrUnavailable, status.Name, status.Unready)
}

// find returns the first node that serves, else the first that answers.
func (c Cluster) find(ctx context.Context) (*Node, error) {
	var fallback *Node
	failures := &Failures{}
	for _, addr := range c.Addrs {
		node, err := c.open(ctx, addr)
		switch {
		case err != nil:
			failures.Add(addr, err)
		case node.Status.Serving:
			if fallback != nil {
				fallback.Close()
			}
			return node, nil
		case fallback == nil:
			fallback = node
		default:
			node.Close()
		}
	}
	if fallback == nil {
		return nil, failures
	}
	return fallback, nil
}

// open gives a node only part of the timeout, so that a frozen one leaves time for the next.
func (c Cluster) open(ctx context.Context, addr string) (*Node, error) {
	options := c.Options
	options.Timeout = max(c.Options.Timeout/10, min(c.Options.Timeout, minProbe))
	conn, err := redisconn.Dial(ctx, addr, options)
	if err != nil {
		return nil, err
	}
	node := &Node{Conn: conn, Addr: addr, detach: context.AfterFunc(ctx, conn.Close)}
	node.AsUser = c.AsUser()
	if node.Status, err = StatusOf(conn); redisconn.Code(err) == admin.CodeNoPermission {
		// A node refuses an ACL user only while it has a quorum.
		node.Status, node.statusErr = admin.Status{Name: addr, Serving: true, FeatureLevel: fsm.UsersLevel}, node.explain(err)
	} else if err != nil {
		node.Close()
		return nil, err
	}
	conn.SetTimeout(c.Options.Timeout)
	return node, nil
}

// StatusOf asks the node behind conn for its status.
func StatusOf(conn *redisconn.Conn) (status admin.Status, err error) {
	answer, err := conn.Do("TALLY", "STATUS")
	if err != nil && !strings.HasPrefix(err.Error(), "ERR unknown command") {
		return status, err
	}
	if err != nil || json.Unmarshal([]byte(answer.Text), &status) != nil || status.ID == "" {
		return status, errors.New("this server is not a Tally node")
	}
	return status, nil
}

func pause(ctx context.Context) (goOn bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollInterval):
		return true
	}
}
