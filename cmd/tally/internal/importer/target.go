package importer

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"

	"tally/cmd/tally/internal/redisconn"
	"tally/cmd/tally/internal/remote"
	"tally/internal/reply"
)

const maxWriteAttempts = 4

// A target is the cluster that is written to.
type target struct {
	options Options
	node    *remote.Node
	swept   map[int]bool // databases that were cleared of earlier imports' staging keys
	// scratchKey is where a small collection is built. It exists only inside a transaction.
	scratchKey string
}

func openTarget(ctx context.Context, options Options) (*target, error) {
	node, err := options.Target.Connect(ctx)
	return &target{options: options, node: node, swept: map[int]bool{}, scratchKey: stagingPrefix + rand.Text()}, err
}

func (t *target) close() { t.node.Close() }

// store gives each pending item its outcome. Writing a key twice is harmless, so it rides out the loss of a node.
func (t *target) store(ctx context.Context, items []*item) error {
	for attempt := 1; ; attempt++ {
		t.skipUnsupported(items)
		err := t.storeOnce(ctx, with(pending, items))
		if code := redisconn.Code(err); err == nil || attempt == maxWriteAttempts || (code != "" && code != "TRYAGAIN" && code != "UNKNOWN") {
			return err
		}
		t.node.Close()
		node, connectErr := t.options.Target.Connect(ctx)
		if connectErr != nil {
			// Not wrapped: "unavailable" would promise that nothing was changed.
			return errors.New(err.Error() + "; then " + connectErr.Error())
		}
		t.node = node
	}
}

// skipUnsupported leaves out the types that a cluster lacks until its upgrade has ended.
func (t *target) skipUnsupported(items []*item) {
	for _, it := range items {
		if it.outcome == pending && it.hasMembers() && t.node.Status.FeatureLevel < 2 {
			it.outcome = Unsupported
		}
	}
}

func (t *target) storeOnce(ctx context.Context, items []*item) error {
	if len(items) == 0 {
		return nil
	}
	if _, err := t.node.Do("SELECT", strconv.Itoa(items[0].db)); err != nil {
		return err
	}
	if t.options.DryRun {
		return t.predict(items, Copied)
	}
	var small []*item
	for _, it := range items {
		if parts := chunks(it.fields, field.sizeBytes); len(parts) <= 1 {
			small = append(small, it)
		} else if err := t.stage(ctx, it, parts); err != nil {
			return err
		}
	}
	if err := t.write(small); err != nil {
		return err
	}
	// A seal can be reported ahead of the key's existence, but such a key is simply kept.
	return t.predict(with(Sealed, items), Sealed)
}

// predict looks, without writing, for the items that would be kept or are sealed. The rest get the given outcome.
func (t *target) predict(items []*item, otherwise Outcome) error {
	commands := pipeline{conn: t.node.Conn}
	for _, it := range items {
		commands.add("EXISTS", it.key)
		commands.add("SEALED", it.key)
	}
	replies, err := commands.mustRun()
	if err != nil {
		return err
	}
	for i, it := range items {
		switch exists, sealed := replies[2*i].Int == 1, replies[2*i+1].Int == 1; {
		case exists && !t.options.Replace:
			it.outcome = Kept
		case sealed:
			it.outcome = Sealed
		default:
			it.outcome = otherwise
		}
	}
	return nil
}

// write stores each item with one command or one transaction.
func (t *target) write(items []*item) error {
	commands := pipeline{conn: t.node.Conn}
	last := make([]int, len(items))
	for i, it := range items {
		if it.kind == typeString && !it.sealed {
			last[i] = commands.add(t.setCommand(it)...)
			continue
		}
		commands.add("MULTI")
		scratch := t.withinReach(t.scratchKey, it)
		if it.kind == typeString {
			commands.add("SET", scratch, it.value)
		} else if it.kind != typeNone {
			addFields(&commands, it.kind, scratch, it.fields)
		}
		last[i] = t.addInstall(&commands, scratch, it)
	}
	replies, err := commands.run()
	if err != nil {
		return err
	}
	first := 0
	var failure error
	for i, it := range items {
		if err := it.settle(replies[first : last[i]+1]); failure == nil {
			failure = err
		}
		first = last[i] + 1
	}
	return failure
}

func (t *target) setCommand(it *item) []string {
	command := append(make([]string, 0, 6), "SET", it.key, it.value)
	if !t.options.Replace {
		command = append(command, "NX")
	}
	if it.deadlineMs != 0 {
		command = append(command, "PXAT", strconv.FormatInt(it.deadlineMs, 10))
	}
	return command
}

func addFields(commands *pipeline, kind, key string, fields []field) {
	commands.add(forms[kind].writeCommand(key, fields)...)
	for _, f := range fields {
		if f.deadlineMs != 0 {
			commands.add("HPEXPIREAT", key, strconv.FormatInt(f.deadlineMs, 10), "FIELDS", "1", f.name)
		}
	}
}

// addInstall ends an open transaction by moving a finished collection to its key, and returns the position of EXEC.
func (t *target) addInstall(commands *pipeline, from string, it *item) int {
	if it.sealed {
		return t.addSealedInstall(commands, from, it)
	}
	if it.deadlineMs != 0 {
		commands.add("PEXPIREAT", from, strconv.FormatInt(it.deadlineMs, 10))
	}
	if t.options.Replace {
		commands.add("RENAME", from, it.key)
	} else {
		commands.add("RENAMENX", from, it.key)
	}
	commands.add("DEL", from)
	return commands.add("EXEC")
}

// settle reads the outcome from the replies to an item's SET, or to its whole transaction.
func (it *item) settle(replies []redisconn.Value) error {
	decisive := replies[len(replies)-1]
	if results := decisive.Items; len(results) >= 2 {
		if it.sealed {
			results = asPlainInstall(results)
		}
		replies, decisive = results, results[len(results)-2]
	}
	switch err := firstError(replies...); {
	case redisconn.Code(err) == "SEALED":
		it.outcome = Sealed
	case breaksJournalLimit(err):
		it.outcome = JournalLimit
	case err != nil && err.Error() == "ERR no such key":
		it.outcome = Vanished // its deadline came on the way
	case err != nil:
		return err
	case decisive.Kind == reply.KindStatus || decisive.Int == 1:
		it.outcome = Copied
	default:
		it.outcome = Kept
	}
	return nil
}

// breaksJournalLimit goes by the text, since these errors have no code of their own.
func breaksJournalLimit(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "ERR under a journal, ")
}
