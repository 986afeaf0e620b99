package importer

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"
)

const (
	// A collection too large for one transaction is built under a key with this prefix, and then renamed.
	stagingPrefix = "tally-import-staging:"
	// stagingSeconds is how long such a key outlives an import that was killed.
	stagingSeconds = "600"
	discardTimeout = 3 * time.Second
)

var errStagingLost = errors.New("a large key was deleted while it was being built, perhaps by a flush or another import")

// withinReach puts a staging key under the item's own name for an ACL user, whose patterns may allow no other place.
func (t *target) withinReach(key string, it *item) string {
	if t.node.AsUser {
		return it.key + ":" + key
	}
	return key
}

// stage stores a collection that takes several transactions.
func (t *target) stage(ctx context.Context, it *item, parts [][]field) error {
	if err := t.sweep(it.db); err != nil {
		return err
	}
	if err := t.predict([]*item{it}, pending); err != nil || it.outcome != pending {
		return err
	}
	key := t.withinReach(stagingPrefix+rand.Text(), it)
	err := t.build(key, it, parts)
	if err == nil {
		err = t.install(key, it)
	}
	if err != nil {
		t.discard(ctx, it.db, key)
	}
	if breaksJournalLimit(err) { // the journal covers the staging key too
		it.outcome, err = JournalLimit, nil
	}
	return err
}

// build writes the fields, and makes sure that the key lived throughout. Its length proves that, but a hash's fields
// may expire meanwhile. So a hash has a marker field, which is set only at the start.
func (t *target) build(key string, it *item, parts [][]field) error {
	marker := rand.Text()
	commands := pipeline{conn: t.node.Conn}
	for i, part := range parts {
		commands.add("MULTI")
		if i == 0 && it.kind == typeHash {
			commands.add("HSET", key, marker, "")
		}
		addFields(&commands, it.kind, key, part)
		commands.add("EXPIRE", key, stagingSeconds)
		results, err := commands.exec()
		if err == nil {
			err = firstError(results...)
		}
		if err != nil {
			return err
		}
	}
	proof, want := []string{forms[it.kind].length, key}, len(it.fields)
	if it.kind == typeHash {
		proof, want = []string{"HDEL", key, marker}, 1
	}
	got, err := t.node.Do(proof...)
	if err == nil && got.Int != int64(want) {
		return errStagingLost
	}
	return err
}

func (t *target) install(key string, it *item) error {
	commands := pipeline{conn: t.node.Conn}
	commands.add("MULTI")
	commands.add("PERSIST", key)
	t.addInstall(&commands, key, it)
	replies, err := commands.run()
	if err == nil {
		err = it.settle(replies)
	}
	if err == nil && it.outcome == Vanished && it.outlives(time.Now().Add(time.Minute).UnixMilli()) {
		it.outcome = pending
		return errStagingLost
	}
	return err
}

// outlives reports whether the item, with some field if it has any, is still alive at a time.
func (it *item) outlives(timeMs int64) bool {
	alive := func(deadlineMs int64) bool { return deadlineMs == 0 || deadlineMs > timeMs }
	for _, f := range it.fields {
		if alive(f.deadlineMs) {
			return alive(it.deadlineMs)
		}
	}
	return len(it.fields) == 0 && alive(it.deadlineMs)
}

// discard tries to delete a staging key after a failure or an interrupt. Otherwise its deadline takes it.
func (t *target) discard(ctx context.Context, db int, key string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	node, err := t.options.Target.Connect(ctx)
	if err != nil {
		return
	}
	defer node.Close()
	commands := pipeline{conn: node.Conn}
	commands.add("SELECT", strconv.Itoa(db))
	commands.add("DEL", key)
	_, _ = commands.run()
}

// sweep deletes the staging keys that killed imports left in the selected database.
func (t *target) sweep(db int) error {
	if t.node.AsUser { // who may not scan, and whose staging keys just expire
		return nil
	}
	for cursor := "0"; !t.swept[db]; t.swept[db] = cursor == "0" {
		keys, next, err := scanPage(t.node.Conn, cursor, stagingPrefix+"*")
		if err != nil {
			return err
		}
		for _, key := range keys {
			if _, err := t.node.Do("DEL", key.Text); err != nil {
				return err
			}
		}
		cursor = next
	}
	return nil
}
