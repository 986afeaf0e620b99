package resp

import "tally/internal/actor"

// An operator's stream is paced by its reader, so little of it needs to wait here.
const maxUnreadStreamBytes = 1 << 20

func (c *conn) operate(args [][]byte) {
	operator := c.server.config.Operator
	if operator == nil {
		c.fail("ERR this server has no operator commands")
		return
	}
	if c.flush(); c.closing {
		return
	}
	// An ACL user's rules have allowed this subcommand, whomever it is otherwise kept for.
	ctx, admin := actor.With(c.server.halted, c.actor()), c.isAdmin() || c.account.user != nil
	if err := operator(ctx, args[1:], admin, operatorStream{c}); err != nil {
		c.server.warn("an operator's command broke off", "client", c.socket.RemoteAddr(), "error", err)
		c.closing = true
	}
}

type operatorStream struct{ conn *conn }

func (s operatorStream) Write(p []byte) (int, error) {
	n, err := s.conn.stream.Write(p)
	// A reader may be a pager or a slow disk, so only the socket's own write timeout ends the wait.
	for err == nil && !s.conn.socket.AwaitRoom(maxUnreadStreamBytes) {
		err = s.conn.server.halted.Err()
	}
	return n, err
}
