package rig

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tally/internal/client"
)

// Resender is a client that resends blindly through the next node, as most
// Redis clients do. It belongs to one goroutine.
type Resender struct {
	Resends int64

	nodes []*Node
	at    int
	conn  *client.Conn
}

// NewResender returns a client that begins with nodes[first%len(nodes)].
func NewResender(nodes []*Node, first int) *Resender {
	return &Resender{nodes: nodes, at: first}
}

// Send sends the whole pipeline again after each broken connection, TRYAGAIN
// and UNKNOWN. It returns any other error reply, or gives up when ctx ends.
func (r *Resender) Send(ctx context.Context, pipeline ...[]string) error {
	var last error
	for ; ctx.Err() == nil; r.at++ {
		if r.conn == nil {
			if r.conn, last = r.nodes[r.at%len(r.nodes)].Connect(); last != nil {
				time.Sleep(time.Millisecond)
				continue
			}
		}
		if last = r.attempt(pipeline); last == nil {
			return nil
		}
		r.Close()
		if ErrorCode(last) != "" && !IsOutage(last) {
			return last
		}
		r.Resends++
	}
	return fmt.Errorf("gave up resending: %w", errors.Join(ctx.Err(), last))
}

func (r *Resender) attempt(pipeline [][]string) error {
	for _, args := range pipeline {
		r.conn.Send(args...)
	}
	err := r.conn.Flush()
	for i := 0; err == nil && i < len(pipeline); i++ {
		_, err = r.conn.Receive()
	}
	return err
}

// Close drops the connection. A later Send opens another.
func (r *Resender) Close() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

// ErrorCode returns the code of an error reply, and "" for anything else.
func ErrorCode(err error) string {
	if refusal, ok := errors.AsType[client.Error](err); ok {
		return refusal.Code()
	}
	return ""
}

// IsOutage reports whether err is a node's reply that it had no leader in time.
func IsOutage(err error) bool {
	return ErrorCode(err) == "TRYAGAIN" || ErrorCode(err) == "UNKNOWN"
}
