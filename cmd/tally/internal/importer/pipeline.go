package importer

import (
	"errors"
	"fmt"

	"tally/cmd/tally/internal/redisconn"
	"tally/internal/reply"
)

// A pipeline sends commands together and collects their replies.
type pipeline struct {
	conn   *redisconn.Conn
	queued int
}

// add queues a command and returns the position of its reply.
func (p *pipeline) add(args ...string) int {
	p.conn.Send(args...)
	p.queued++
	return p.queued - 1
}

// run returns a reply for each command, error replies among them. It fails only with the connection.
func (p *pipeline) run() ([]redisconn.Value, error) {
	if err := p.conn.Flush(); err != nil {
		return nil, err
	}
	replies := make([]redisconn.Value, p.queued)
	p.queued = 0
	for i := range replies {
		var err error
		if replies[i], err = p.conn.Receive(); err != nil && replies[i].Kind != reply.KindError {
			return nil, err
		}
	}
	return replies, nil
}

// mustRun is run for commands of which none may fail.
func (p *pipeline) mustRun() ([]redisconn.Value, error) {
	replies, err := p.run()
	if err != nil {
		return nil, err
	}
	return replies, firstError(replies...)
}

// exec ends a pipeline that began with MULTI, and returns the replies of the commands in between.
func (p *pipeline) exec() ([]redisconn.Value, error) {
	last := p.add("EXEC")
	replies, err := p.mustRun()
	if err != nil {
		return nil, err
	}
	if results := replies[last].Items; len(results) == last-1 {
		return results, nil
	}
	return nil, errors.New("EXEC did not answer each command")
}

func firstError(replies ...redisconn.Value) error {
	for _, value := range replies {
		if value.Kind == reply.KindError {
			return redisconn.Error(value.Text)
		}
	}
	return nil
}

// scanPage runs one step of SCAN.
func scanPage(conn *redisconn.Conn, cursor, pattern string) (keys []redisconn.Value, next string, err error) {
	page, err := conn.Do("SCAN", cursor, "MATCH", pattern, "COUNT", fmt.Sprint(scanCount))
	if err != nil {
		return nil, "", err
	}
	if len(page.Items) != 2 {
		return nil, "", errors.New("malformed reply to SCAN")
	}
	return page.Items[1].Items, page.Items[0].Text, nil
}
