package importer

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/internal/reply"
)

const (
	maxReadAttempts = 5
	// What the commands about deadlines say of a key or field that has none, and of one that doesn't exist.
	noDeadline, notFound = -1, -2
)

// read fills in the content of the pending items, or gives them an outcome.
func (s *source) read(ctx context.Context, items []*item) error {
	for attempt := 1; ; attempt++ {
		items = with(pending, items)
		if len(items) == 0 {
			return nil
		}
		small, err := s.readLarge(items)
		if err == nil && len(small) > 0 {
			err = s.readTogether(small)
		}
		if errors.Is(err, redisconn.ErrTooLarge) {
			err = s.readApart(ctx, items)
		}
		if err != nil || attempt == maxReadAttempts {
			return err
		}
		items = with(Changing, items)
		if err := s.survey(items); err != nil {
			return err
		}
	}
}

// readApart finds out which items took a reply past the client's limit. That reply has cost the connection.
func (s *source) readApart(ctx context.Context, items []*item) error {
	s.close()
	if err := s.dial(ctx); err != nil {
		return err
	}
	if err := s.use(s.db); err != nil {
		return err
	}
	if len(items) == 1 {
		items[0].outcome = TooLarge
		return nil
	}
	for one := range slices.Chunk(items, 1) {
		if err := s.read(ctx, one); err != nil {
			return err
		}
	}
	return nil
}

// readTogether reads content and deadlines in one transaction, so each key is a state that the source really had.
func (s *source) readTogether(items []*item) error {
	names, err := s.fieldNames(items)
	if err != nil {
		return err
	}
	commands := pipeline{conn: s.conn}
	commands.add("MULTI")
	for _, it := range items {
		commands.add(forms[it.kind].readCommand(it.key)...)
		commands.add(s.deadlineCommand(), it.key)
		if len(names[it]) > 0 {
			commands.add(fieldDeadlinesCommand(it.key, names[it])...)
		}
	}
	baseMs := s.deadlineBaseMs()
	results, err := commands.exec()
	if err != nil {
		return err
	}

	for _, it := range items {
		own := results[:2+min(len(names[it]), 1)]
		results = results[len(own):]
		if err := it.fill(own, baseMs); err != nil {
			return err
		}
		if it.outcome == pending && it.kind == typeHash && s.hasFieldDeadlines {
			if err := s.fillFieldDeadlines(it, names[it], own[len(own)-1].Items); err != nil {
				return err
			}
		}
		if it.outcome == pending && !it.fits() {
			it.outcome = TooLarge
		}
	}
	return nil
}

// fill takes the replies about an item's content and deadline.
func (it *item) fill(replies []redisconn.Value, baseMs int64) error {
	content, deadline := replies[0], replies[1].Int
	switch err := firstError(replies...); {
	case redisconn.Code(err) == "WRONGTYPE":
		it.outcome = Changing
		return nil
	case err != nil:
		return err
	case deadline == notFound || content.Kind == reply.KindNull || (it.kind != typeString && len(content.Items) == 0):
		it.outcome = Vanished
		return nil
	}
	it.value, it.fields = content.Text, forms[it.kind].parse(content.Items)
	it.setDeadline(deadline, baseMs)
	return nil
}

func (s *source) deadlineCommand() string {
	if s.hasExpireTime {
		return "PEXPIRETIME"
	}
	return "PTTL"
}

// deadlineBaseMs is what a reply to deadlineCommand counts from, if it is sent now.
func (s *source) deadlineBaseMs() int64 {
	if s.hasExpireTime {
		return 0
	}
	return time.Now().UnixMilli()
}

func (it *item) setDeadline(replied, baseMs int64) {
	if it.deadlineMs = 0; replied != noDeadline {
		it.deadlineMs = baseMs + replied
	}
}

// fieldNames lists the fields of each hash, if the source has deadlines for fields: those are asked for by name.
func (s *source) fieldNames(items []*item) (map[*item][]string, error) {
	commands := pipeline{conn: s.conn}
	var hashes []*item
	for _, it := range items {
		if s.hasFieldDeadlines && it.kind == typeHash {
			hashes = append(hashes, it)
			commands.add("HKEYS", it.key)
		}
	}
	lists, err := commands.run()
	if err != nil {
		return nil, err
	}
	names := make(map[*item][]string, len(hashes))
	for i, it := range hashes {
		for _, name := range lists[i].Items {
			names[it] = append(names[it], name.Text)
		}
	}
	return names, nil
}

// fillFieldDeadlines takes the deadlines that were read with the hash, and asks for those of fields that were added
// just before. If one of those has gone again, its deadline is lost and the hash must be read anew.
func (s *source) fillFieldDeadlines(it *item, names []string, answers []redisconn.Value) error {
	deadlines := make(map[string]int64, len(it.fields))
	learn := func(names []string, answers []redisconn.Value) {
		for i, answer := range answers[:min(len(answers), len(names))] {
			deadlines[names[i]] = answer.Int
		}
	}
	learn(names, answers)

	var added []string
	for _, f := range it.fields {
		if _, known := deadlines[f.name]; !known {
			added = append(added, f.name)
		}
	}
	if len(added) > 0 {
		late, err := s.conn.Do(fieldDeadlinesCommand(it.key, added)...)
		if err != nil && redisconn.Code(err) != "WRONGTYPE" {
			return err
		}
		learn(added, late.Items)
	}
	for i, f := range it.fields {
		deadline, known := deadlines[f.name]
		if !known || deadline == notFound {
			it.outcome = Changing
		}
		it.fields[i].deadlineMs = max(deadline, 0)
	}
	return nil
}

func fieldDeadlinesCommand(key string, names []string) []string {
	return append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(names))}, names...)
}
