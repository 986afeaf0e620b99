package segments

import (
	"bytes"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestCacheIsBounded(t *testing.T) {
	var c cache
	for index := range uint64(2 * maxCachedEntries) {
		c.add([]*raft.Log{{Index: index}})
	}
	if len(c.entries) != maxCachedEntries {
		t.Fatalf("%d entries", len(c.entries))
	}
	large := make([]byte, 17<<20)
	c.add([]*raft.Log{{Index: 1, Data: large}})
	c.add([]*raft.Log{{Index: 2, Data: large}})
	if c.get(1, new(raft.Log)) || !c.get(2, new(raft.Log)) || c.bytes != len(large) {
		t.Fatalf("%d entries of %d bytes", len(c.entries), c.bytes)
	}
}

// FuzzAppend uses its input both as a payload, which must do no harm, and as an entry, which must come back.
func FuzzAppend(f *testing.F) {
	for size := payloadBytes - 12; size <= payloadBytes; size++ {
		f.Add(bytes.Repeat([]byte{1}, size))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, locations, _ := decodeAppend(data, 0); len(locations) > len(data) {
			t.Fatalf("%d entries in %d bytes", len(locations), len(data))
		}
		const owner, start = 7, 100
		entry := &raft.Log{Index: 5, Term: 2, Data: data}
		sectors, want := encodeAppend(bytes.Repeat([]byte{0xff}, 4096), owner, start, 5, []*raft.Log{entry})
		var payload []byte
		for sector := range slices.Chunk(sectors, sectorBytes) {
			from, end, err := checkSector(sector, owner, start+uint64(len(payload)/payloadBytes))
			if err != nil || from != start || int(end-from)*sectorBytes != len(sectors) {
				t.Fatalf("a sector names the append from %d to %d: %v", from, end, err)
			}
			payload = append(payload, sector[headerBytes:]...)
		}
		first, got, err := decodeAppend(payload, start)
		if err != nil || first != 5 || !slices.Equal(got, want) || len(sectors) > SpaceFor(entry)+2*sectorBytes {
			t.Fatalf("entry %d at %v, want %v: %v", first, got, want, err)
		}
		if d := (decoder{rest: payload[got[0].offset:][:got[0].bytes]}); !bytes.Equal(d.entry(5).Data, data) {
			t.Fatal("the entry came back different")
		}
	})
}
