package command

import (
	"bytes"
	"math"

	"tally/fsm/internal/keyspace"
)

const msPerSecond = 1000

// timeForm is a way to say what becomes of a deadline.
type timeForm uint8

const (
	unspecified timeForm = iota
	keeping
	persisting
	inSeconds
	inMs
	atSeconds
	atMs
)

func timeFormOf(word []byte) timeForm {
	words := [...]string{keeping: "keepttl", persisting: "persist", inSeconds: "ex", inMs: "px", atSeconds: "exat", atMs: "pxat"}
	for form, name := range words {
		if is(word, name) {
			return timeForm(form)
		}
	}
	return unspecified
}

func (f timeForm) isTime() bool { return f >= inSeconds }

func (f timeForm) unitMs() int64 {
	if f == inSeconds || f == atSeconds {
		return msPerSecond
	}
	return 1
}

func (f timeForm) baseMs(nowMs int64) int64 {
	if f == inSeconds || f == inMs {
		return nowMs
	}
	return 0
}

// deadline turns an amount of time into a deadline, unless that overflows.
func (f timeForm) deadline(amount, nowMs int64) (deadlineMs int64, ok bool) {
	if unit := f.unitMs(); amount > math.MaxInt64/unit || amount < math.MinInt64/unit {
		return 0, false
	}
	return addInts(amount*f.unitMs(), f.baseMs(nowMs))
}

// expiry is an option such as "EX 10" or "KEEPTTL".
type expiry struct {
	form   timeForm
	amount []byte
}

// take reads an option that is a time or the form other, as the SET family does: it may be repeated,
// but not mixed with another. It gives the number of arguments taken, which is 0 for anything else.
func (e *expiry) take(rest [][]byte, other timeForm) int {
	switch form := timeFormOf(rest[0]); {
	case e.form != unspecified && e.form != form:
	case form == other:
		e.form = form
		return 1
	case form.isTime() && len(rest) > 1:
		*e = expiry{form, rest[1]}
		return 2
	}
	return 0
}

// deadlineOf checks an expiry, whose amount must be positive. It gives Never for one that is not a time.
func (c *call) deadlineOf(e expiry) (int64, error) {
	if !e.form.isTime() {
		return keyspace.Never, nil
	}
	amount, err := parseInt(e.amount)
	if err != nil {
		return 0, err
	}
	deadlineMs, ok := e.form.deadline(amount, c.nowMs())
	if !ok || amount <= 0 {
		return 0, errExpireTime(c.cmd.name)
	}
	return deadlineMs, nil
}

// deadlineCondition is a set of the options NX, XX, GT and LT.
type deadlineCondition uint8

const (
	ifNone deadlineCondition = 1 << iota
	ifAny
	ifLater
	ifSooner
)

func deadlineConditionOf(word []byte) deadlineCondition {
	for bit, name := range [...]string{"nx", "xx", "gt", "lt"} {
		if is(word, name) {
			return 1 << bit
		}
	}
	return 0
}

func (d deadlineCondition) allows(oldMs, newMs int64) bool {
	if oldMs == keyspace.Never {
		return d&(ifAny|ifLater) == 0
	}
	return d&ifNone == 0 && (d&ifLater == 0 || newMs > oldMs) && (d&ifSooner == 0 || newMs < oldMs)
}

func parseDeadlineConditions(words [][]byte) (all deadlineCondition, err error) {
	for _, word := range words {
		condition := deadlineConditionOf(word)
		if condition == 0 {
			return 0, naming("ERR Unsupported option ", word)
		}
		all |= condition
	}
	switch {
	case all&ifNone != 0 && all != ifNone:
		err = failure("ERR NX and XX, GT or LT options at the same time are not compatible")
	case all&ifLater != 0 && all&ifSooner != 0:
		err = failure("ERR GT and LT options at the same time are not compatible")
	}
	return all, err
}

// naming is an error that ends with a client's word.
func naming(text string, word []byte) failure {
	const maxWordBytes = 4096
	return failure(text + string(bytes.TrimRight(quotable(word, maxWordBytes), "\r\n")))
}

func expire(form timeForm) handler {
	return func(c *call) error {
		condition, err := parseDeadlineConditions(c.args[3:])
		if err != nil {
			return err
		}
		amount, err := parseInt(c.args[2])
		if err != nil {
			return err
		}
		deadlineMs, ok := form.deadline(amount, c.nowMs())
		if !ok {
			return errExpireTime(c.cmd.name)
		}
		key, err := c.db().Open(c.args[1])
		if err != nil {
			return err
		}
		allowed := key.Kind != keyspace.Missing && condition.allows(key.DeadlineMs, deadlineMs)
		if allowed {
			key.ExpireAt(deadlineMs)
		}
		c.truth(allowed)
		return nil
	}
}

// The replies of the TTL family that are not times.
const (
	noDeadline = -1
	noSuchName = -2
)

// timeLeft replies with a deadline in a form, rounded down after adding roundingMs.
func (c *call) timeLeft(found bool, deadlineMs int64, form timeForm, roundingMs int64) {
	switch {
	case !found:
		c.integer(noSuchName)
	case deadlineMs == keyspace.Never:
		c.integer(noDeadline)
	default:
		leftMs, unitMs := deadlineMs-form.baseMs(c.nowMs()), form.unitMs()
		c.integer(leftMs/unitMs + (leftMs%unitMs+roundingMs)/unitMs)
	}
}

func ttl(form timeForm) handler {
	return func(c *call) error {
		value := c.db().Get(c.args[1])
		c.timeLeft(value.Kind != keyspace.Missing, value.DeadlineMs, form, form.unitMs()/2)
		return nil
	}
}

func persist(c *call) error {
	key, err := c.db().Open(c.args[1])
	if err == nil {
		c.truth(key.Persist())
	}
	return err
}
