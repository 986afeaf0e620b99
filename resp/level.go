package resp

import (
	"fmt"
	"sync/atomic"
	"time"

	"tally/fsm"
)

// A commandTable is the commands of one feature level.
type commandTable interface {
	Check(args [][]byte) (row *fsm.Command, errorText string)
	Commands() []*fsm.Command
}

// levels is what the server knows of the cluster's feature level, which only ever rises.
type levels struct {
	tables [fsm.Level]commandTable // that of level 1 first
	known  atomic.Int32            // a place in tables; the cluster has that level or a higher one
}

func newLevels() *levels {
	l := &levels{}
	for i := range l.tables {
		l.tables[i] = fsm.RulesAt(i + 1)
	}
	return l
}

func (l *levels) table() commandTable { return l.tables[l.known.Load()] }

func (l *levels) level() int { return int(l.known.Load()) + 1 }

func (l *levels) newest() commandTable { return l.tables[len(l.tables)-1] }

func (l *levels) learn(level int) {
	at := int32(min(level, len(l.tables)) - 1)
	for known := l.known.Load(); known < at && !l.known.CompareAndSwap(known, at); {
		known = l.known.Load()
	}
}

// table gives the commands that the cluster has, as far as this node's replica has seen.
func (s *Server) table() commandTable {
	s.levels.learn(s.config.Backend.Status().State.Level)
	return s.levels.table()
}

// check is fsm.Check at the cluster's feature level. This node's replica may lag, so before it refuses what a
// higher level would take, it asks the state machine for the level. The command itself is not sent: it may be one
// that a transaction only queues, or that the node answers itself. It asks before an admin's command too, since a
// batch of level 1 would not tell the audit trail who sent it.
func (c *conn) check(args [][]byte) (row *fsm.Command, errorText string) {
	levels := c.server.levels
	table := levels.table()
	row, errorText = table.Check(args)
	audited := errorText == "" && row.Admin() && c.isAdmin()
	if errorText == "" && !audited || table == levels.newest() {
		return row, errorText
	}
	if _, newestText := levels.newest().Check(args); newestText == errorText && !audited {
		return row, errorText
	}
	if c.server.table() != levels.newest() && c.authenticated {
		if failure := c.askForLevel(); failure != "" {
			return nil, failure
		}
	}
	return levels.table().Check(args)
}

// askForLevel gives the error for the command in hand if the cluster doesn't answer.
func (c *conn) askForLevel() (errorText string) {
	var query fsm.Request
	query.AddLevelQuery()
	answer, errorText := c.ask(&query)
	if errorText == "" {
		c.server.levels.learn(fsm.ParseLevel(answer))
	}
	return errorText
}

// ask runs a step of the front end's own, behind the client's. It gives the step's reply, or the error for the
// command in hand.
func (c *conn) ask(query *fsm.Request) (answer []byte, errorText string) {
	if len(c.gaps) > 0 {
		c.submit()
	}
	if c.failing() || c.closing {
		return nil, errBehindFailure
	}
	deadline := time.Now().Add(c.server.config.RequestTimeout)
	response, err := c.server.config.Backend.Execute(query, deadline)
	if err != nil {
		return nil, c.beginFailing(fmt.Errorf("%w: %w", fsm.ErrNotApplied, err), deadline)
	}
	return response.Replies, ""
}
