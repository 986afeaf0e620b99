package workload

import (
	"errors"
	"fmt"
	"strconv"

	"tally/internal/client"
	"tally/internal/reply"
	"tally/test/internal/history"
)

// An attempt is a call that is under way.
type attempt struct {
	call
	op history.Operation
}

// A session is one connection, which never resends.
type session struct {
	w         *Workload
	id        int
	conn      *client.Conn
	broken    bool
	unsettled []history.Operation // answered UNKNOWN, and nothing has succeeded since
}

func (s *session) begin(c call) attempt {
	return attempt{c, history.Operation{Client: s.id, Input: c.input, Called: s.w.History.Now()}}
}

// exchange sends attempts as one pipeline, records what comes of each, and returns that.
func (s *session) exchange(attempts ...attempt) (outputs []history.Output) {
	for _, a := range attempts {
		for _, command := range a.commands {
			s.conn.Send(command...)
		}
	}
	_ = s.conn.Flush() // Receive reports it, after the replies that did arrive
	for _, a := range attempts {
		var value client.Value
		var err error
		for range a.commands {
			value, err = s.conn.Receive()
		}
		a.op.Output, a.op.Returned = s.interpret(a.input, value, err), s.w.History.Now()
		s.finish(a)
		outputs = append(outputs, a.op.Output)
	}
	return outputs
}

func (s *session) finish(a attempt) {
	outcome := a.op.Output.Outcome
	switch outcome {
	case history.Done:
		for _, op := range s.unsettled {
			op.Returned = a.op.Returned
			s.w.History.Record(op)
		}
		s.unsettled = nil
	case history.Unknown:
		s.w.objects.retire(a.input.Object)
	}
	switch {
	case a.once && outcome != history.Done:
		s.w.onces.postpone(a)
	case outcome == history.Unknown:
		s.unsettled = append(s.unsettled, a.op)
	default:
		s.w.History.Record(a.op)
		if a.once {
			s.w.onces.remember(a)
		}
	}
}

func (s *session) close() {
	s.conn.Close()
	for _, op := range s.unsettled {
		op.Returned = 0
		s.w.History.Record(op)
	}
}

// swap is a transfer by WATCH, a read, and a transaction.
func (s *session) swap(c call) {
	key := c.input.Object
	if _, err := s.conn.Do("WATCH", key+":a", key+":b"); err != nil {
		s.interpret(c.input, client.Value{}, err)
		return
	}
	read := s.exchange(s.begin(call{input: history.Input{Object: key, Action: history.Read}, commands: [][]string{getAccounts(key)}}))[0]
	if read.Outcome != history.Done {
		_, _ = s.conn.Do("UNWATCH") // at worst a later EXEC aborts
		return
	}
	c.input.Expected = read.Values
	c.commands = swapCommands(c.input)
	s.exchange(s.begin(c))
}

func (s *session) interpret(in history.Input, value client.Value, err error) history.Output {
	refusal, _ := errors.AsType[client.Error](err)
	switch code := refusal.Code(); {
	case code == "TRYAGAIN", code == "EXECABORT", code == "OOM":
		return history.Output{Outcome: history.Refused}
	case code == "SEALED":
		return history.Output{Outcome: history.Sealed}
	case code == undoneCode:
		return history.Output{Outcome: history.Refused}
	case code == "UNKNOWN":
	case code != "":
		s.w.surprise(fmt.Errorf("%+v got %w", in, err))
	case err != nil:
		s.broken = true
	case value.Kind == reply.KindNull && value.Int == -1: // EXEC after a watched key changed
		return history.Output{Outcome: history.Refused}
	case in.Action == history.Swap:
		return history.Output{Outcome: history.Done}
	default:
		values, err := valuesOf(in, value)
		if err == nil {
			return history.Output{Outcome: history.Done, Values: values}
		}
		s.w.surprise(fmt.Errorf("%+v got %v: %w", in, value, err))
	}
	return history.Output{Outcome: history.Unknown}
}

func valuesOf(in history.Input, value client.Value) (values history.Values, err error) {
	items := value.Items
	switch {
	case len(items) == receiptItems:
		return valuesOf(in, items[receiptItems-1])
	case len(items) == len(values):
	case len(items) > 0:
		return values, fmt.Errorf("%d items", len(items))
	case in.Delta[1] != 0:
		items = []client.Value{{}, value}
	default:
		items = []client.Value{value}
	}
	for i, item := range items {
		if values[i] = item.Int; item.Text != "" {
			if values[i], err = strconv.ParseInt(item.Text, 10, 64); err != nil {
				return values, err
			}
		}
	}
	return values, nil
}
