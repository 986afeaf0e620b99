package workload

import (
	"errors"

	"tally/internal/client"
	"tally/internal/reply"
	"tally/test/internal/history"
)

const (
	// The history takes an undone ATOMIC for refused, so any trace of it shows as a wrong value.
	undoneCode    = "UNDONE"
	failingScript = `return redis.error_reply('` + undoneCode + ` on purpose')`

	receiptItems = 6 // in RESP2; the last is the first reply
)

// learnLevel asks whether the node lists a command of level 2, until one has. The node answers that by itself.
func (s *session) learnLevel() {
	if s.w.level2.Load() {
		return
	}
	rows, err := s.conn.Do("COMMAND", "INFO", "atomic")
	if _, refused := errors.AsType[client.Error](err); err != nil && !refused {
		s.broken = true
	} else if len(rows.Items) == 1 && rows.Items[0].Kind != reply.KindNull {
		s.w.level2.Store(true)
	}
}

func transferAtomically(key string, amount int64) call {
	command := []string{"ATOMIC", "3", "DECRBY", key + ":a", decimal(amount), "3", "INCRBY", key + ":b", decimal(amount)}
	if amount%3 == 0 {
		command = append(command, "2", "DEL", key+":a", "3", "EVAL", failingScript, "0")
	}
	return add(history.Values{-amount, amount}, command)
}

// incrementOnceAs is repeated with another command too, or looked up by RECEIPT.
func incrementOnceAs(key string, amount int64) call {
	id := key + "/" + decimal(amount)
	c := add(history.Values{amount}, []string{"ONCE", id, "AS", decimal(amount), "INCRBY", key, decimal(amount)})
	if c.once, c.repeat = true, [][]string{{"RECEIPT", id}}; amount%2 == 0 {
		c.repeat = [][]string{{"ONCE", id, "AS", decimal(amount), "DEL", key}}
	}
	return c
}

// incrementOrSealPrefix seals in a script, which can give the final value as SEAL does.
func incrementOrSealPrefix(key string, amount int64) call {
	const sealScript = `redis.call('SEALPREFIX', KEYS[1]) return redis.call('GET', KEYS[1])`
	if amount%40 == 0 {
		return call{input: history.Input{Action: history.Seal}, commands: [][]string{{"EVAL", sealScript, "1", key}}}
	}
	return increment(key, amount)
}
