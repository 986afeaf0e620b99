package keyspace

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

// samples makes a value of each kind, with a deadline wherever it can have one.
var samples = [kindCount]func(w *Writer){
	String: func(w *Writer) { w.SetText([]byte("text"), 50) },
	Set: func(w *Writer) {
		w.Add([]byte("m"))
		w.ExpireAt(50)
	},
	SortedSet: func(w *Writer) {
		w.SetScore(w.Find([]byte("m")), 1.5)
		w.ExpireAt(50)
	},
	Hash: func(w *Writer) {
		w.SetField([]byte("f"), []byte("1"), 40)
		w.SetField([]byte("g"), []byte("2"), Never)
		w.ExpireAt(50)
	},
	List: func(w *Writer) {
		w.ReplaceElements(0, 0, bytes.Repeat([]byte("\x02e"), 200), 200)
		w.ExpireAt(50)
	},
}

func open(t *testing.T, k *Keyspace, name string) *Writer {
	w, err := k.DB(0).Open([]byte(name))
	if err != nil {
		t.Fatal(err)
	}
	return &w
}

func records(k *Keyspace) (all [][]byte) {
	frozen := k.Freeze()
	_ = frozen.Write(func(record []byte) error {
		all = append(all, bytes.Clone(record))
		return nil
	})
	return all
}

func rowsOf(k *Keyspace, name string) (rows []string) {
	frozen := k.Freeze()
	_ = frozen.Each(func(item Item) error {
		if string(item.Key) == name {
			rows = append(rows, fmt.Sprintf("%s %s=%s %d", item.Kind, item.Field, item.Text, item.DeadlineMs))
		}
		return nil
	})
	return rows
}

func TestEveryKindWorksWithAllOfTheKeyspace(t *testing.T) {
	for kind := Missing + 1; kind < kindCount; kind++ {
		if valueTypes[kind] == nil || samples[kind] == nil {
			t.Fatalf("kind %d lacks a valueType or a sample", kind)
		}
		k := New()
		samples[kind](open(t, k, "a"))
		value, rows := k.DB(0).Get([]byte("a")), rowsOf(k, "a")
		if _, storedBytes := value.Size(); value.Kind != kind || storedBytes == 0 || len(rows) == 0 {
			t.Fatalf("a %s is a %s of %d bytes with the rows %q", kind, value.Kind, storedBytes, rows)
		}

		before := records(k)
		k.Record(1 << 20)
		open(t, k, "b").CopyFrom(k.DB(0), []byte("a"))
		open(t, k, "c").MoveFrom(open(t, k, "a"))
		samples[kind](open(t, k, "c"))
		k.Undo()
		if !slices.EqualFunc(before, records(k), bytes.Equal) {
			t.Errorf("changes to a %s are not undone", kind)
		}

		open(t, k, "b").CopyFrom(k.DB(0), []byte("a"))
		open(t, k, "c").MoveFrom(open(t, k, "a"))
		var loader Loader
		for _, record := range records(k) {
			if err := loader.Load(record); err != nil {
				t.Fatal(err)
			}
		}
		loaded, err := loader.Finish()
		if err != nil || loaded.MemoryBytes() != k.MemoryBytes() || !slices.Equal(rowsOf(loaded, "b"), rows) || !slices.Equal(rowsOf(loaded, "c"), rows) {
			t.Fatalf("a %s does not survive a copy, a move and a snapshot: %v", kind, err)
		}
		loaded.Advance(51)
		if loaded.Collect(10); loaded.MemoryBytes() != 0 {
			t.Errorf("an expired %s leaves %d bytes", kind, loaded.MemoryBytes())
		}
	}
}

func TestAChangeIsListedWithWhatItReplaced(t *testing.T) {
	k := New()
	open(t, k, "n").SetText([]byte("1"), 50)
	k.Record(1 << 20)
	open(t, k, "n").SetText([]byte("2"), Never)
	open(t, k, "h").SetField([]byte("f"), []byte("3"), 60)
	var got []string
	for _, c := range k.log.changes {
		got = append(got, fmt.Sprintf("%s/%s %t %s %d, %s %d", c.key, c.field, c.old.exists, c.old.body, c.old.deadlineMs, c.new.body, c.new.deadlineMs))
	}
	if want := []string{"n/ true 1 50, 2 0", "h/f false  0, 3 60"}; !slices.Equal(got, want) {
		t.Fatalf("the changes are %q", got)
	}
}

// The bytes of a receipt are part of the snapshot format.
