package ledgerdb

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/internal/ledger"
	"tally/internal/simdisk"
)

// oneTable is a checkpoint of one table.
type oneTable struct {
	listing, content []byte
	name             string
	model            *ledger.Memory
}

func makeOneTable(t *testing.T) oneTable {
	on := simdisk.New(1)
	_, checkpoint, model := filled(t, start(t, on), 3)
	if len(checkpoint.tables) != 1 {
		t.Fatalf("%d tables", len(checkpoint.tables))
	}
	name := checkpoint.tables[0].name
	return oneTable{listingOf(t, checkpoint), on.Files("data")[name], name, model}
}

func (o oneTable) startWith(t *testing.T, content []byte) *Files {
	on := simdisk.New(1)
	if content != nil {
		on.SetFiles("data", map[string][]byte{o.name: content})
	}
	return start(t, on)
}

// unchecked is the checkpoint as a start finds one that is too large to read.
func (o oneTable) unchecked(t *testing.T, files *Files) *Checkpoint {
	c := decode(t, o.listing).checkpoint
	c.files = files
	c.tables[0].finished.Store(true)
	files.add(c.tables[0].table)
	return c
}

func (o oneTable) flipped(at int, bit byte) []byte {
	content := bytes.Clone(o.content)
	content[at] ^= bit
	return content
}

func wantDamage(t *testing.T, err error, name string) {
	t.Helper()
	if text := fmt.Sprint(err); !strings.Contains(text, "is damaged: "+name+": ") || !strings.Contains(text, "restore a backup") || strings.Contains(text, "\n") {
		t.Fatalf("want damage of %s, got %v", name, err)
	}
}

func TestAStartRefusesAMissingForeignOrChangedTable(t *testing.T) {
	o := makeOneTable(t)
	for _, content := range [][]byte{nil, makeOneTable(t).content, o.content[:len(o.content)-1], append(bytes.Clone(o.content), 0), o.flipped(9, 1)} {
		_, err := o.startWith(t, content).Load(decode(t, o.listing))
		wantDamage(t, err, o.name)
	}
}

func TestAFlippedBitNeverHidesAKey(t *testing.T) {
	const footerBytes = 90 // with the name behind it
	o := makeOneTable(t)
	for at := range o.content {
		if at%11 != 0 && at < len(o.content)-footerBytes {
			continue
		}
		files := o.startWith(t, o.flipped(at, 1<<(at%8)))
		store, err := files.Open(o.unchecked(t, files))
		_ = o.model.Ascend(nil, []byte("z"), func(key, want []byte) bool {
			if err != nil {
				return false
			}
			var value []byte
			var found bool
			if value, found, err = store.Get(key); err == nil && (!found || !bytes.Equal(value, want)) {
				t.Fatalf("with byte %d flipped, %s is %q, %t", at, key, value, found)
			}
			return true
		})
		if err != nil {
			wantDamage(t, files.folder.Err(), o.name)
		}
		files.Close()
	}
}

func TestADamagedTableIsNeverSentWhole(t *testing.T) {
	o := makeOneTable(t)
	files := o.startWith(t, o.flipped(9, 1))
	checkpoint := o.unchecked(t, files)
	sent, err := io.Copy(io.Discard, checkpoint.Tables())
	if wantDamage(t, files.folder.Err(), o.name); err == nil || sent == checkpoint.TableBytes() {
		t.Fatalf("%d bytes were sent: %v", sent, err)
	}
}

func TestScrubFindsDamageThatNoReadMeets(t *testing.T) {
	o := makeOneTable(t)
	synctest.Test(t, func(t *testing.T) {
		sound, damaged := o.startWith(t, o.content), o.startWith(t, o.flipped(9, 1))
		for _, files := range []*Files{sound, damaged} {
			o.unchecked(t, files)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			files.Scrub(ctx)
			cancel()
		}
		must(t, sound.folder.Err())
		wantDamage(t, damaged.folder.Err(), o.name)
	})
}

func TestAFailedWriteStopsTheNodeAndPebble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		on := simdisk.New(1)
		store, _, _ := filled(t, start(t, on), 3)
		store.Set(key(1), nil)
		must(t, store.Commit())
		on.SetFailing(true)
		if _, err := store.Prepare(t.Context()); !strings.Contains(fmt.Sprint(err), "cannot write to data directory") {
			t.Fatal(err)
		}
		if _, _, err := store.Get(key(2)); err == nil {
			t.Fatal("a look-up went on")
		}
	})
}
