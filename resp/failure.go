package resp

import (
	"bytes"
	"errors"
	"time"

	"tally/fsm"
	"tally/internal/reply"
)

const (
	errTryAgain = "TRYAGAIN no quorum within the request timeout; the command was not applied and can be sent again"
	errUnknown  = "UNKNOWN no answer from a quorum; the command may have been applied: check before you resend it, or use ONCE"
	// These two were not applied either, but TRYAGAIN makes some clients resend a whole pipeline, whose end might run.
	errUnknownUnsent = "UNKNOWN no quorum on this node; the command was not run, but later ones of its pipeline may be"
	errBehindFailure = "UNKNOWN not run: an earlier command in the pipeline failed"

	maxFailingTime = time.Second
)

// failRequest gives the error replies for a request that the backend could not run, and begins to fail what is behind it.
func (c *conn) failRequest(err error, deadline time.Time) fsm.Response {
	errorText, steps := c.beginFailing(err, deadline), c.request.Len()
	return fsm.Response{Ran: steps, DB: c.db, Replies: bytes.Repeat(reply.Error(nil, errorText), steps)}
}

func (c *conn) beginFailing(err error, deadline time.Time) string {
	notApplied := errors.Is(err, fsm.ErrNotApplied)
	if notApplied {
		c.server.sleep(time.Until(deadline)) // the rest of the client's pipeline has this long to show itself
	}
	moreInput := c.in.Buffered() > 0 || c.in.Full() || c.poll()

	errorText := errUnknown
	if notApplied {
		errorText = errTryAgain
		if moreInput || time.Now().Before(deadline) {
			errorText = errUnknownUnsent
		}
	}
	// Even with no more input, the command in hand may be behind the request.
	c.failingUntil = time.Now().Add(maxFailingTime)
	c.inputBehindFailure = moreInput
	if c.transaction.open { // its MULTI came behind a step of this request
		c.abortTransaction()
	}
	c.abandonWatches()
	return errorText
}

func (c *conn) failing() bool { return !c.failingUntil.IsZero() }

// keepFailing is called when no whole command is buffered. It reads on behind a failed request,
// and reports whether there was more.
func (c *conn) keepFailing() bool {
	if !c.failing() {
		return false
	}
	if c.inputBehindFailure && time.Now().Before(c.failingUntil) && c.in.MakeRoom() == nil && c.poll() {
		return true
	}
	c.failingUntil = time.Time{}
	return false
}
