package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"
)

func encode(t testing.TB, records ...[]byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	for _, record := range records {
		if err := w.Add(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// decode returns the records read and the error that ended them.
func decode(in io.Reader) (records [][]byte, err error) {
	r, err := NewReader(in)
	for err == nil {
		var record []byte
		if record, err = r.Next(); err == nil {
			records = append(records, bytes.Clone(record))
		}
	}
	return records, err
}

// forge builds a stream with right checksums around any payloads.
func forge(version uint32, payloads ...[]byte) []byte {
	var stream []byte
	var sum uint32
	add := func(part []byte) {
		sum = crc32.Update(sum, castagnoli, part)
		stream = binary.BigEndian.AppendUint32(append(stream, part...), sum)
	}
	add(binary.BigEndian.AppendUint32([]byte(magic), version))
	for _, payload := range append(payloads, nil) {
		add(append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...))
	}
	return stream
}

func equal(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func wantDamaged(t *testing.T, what string, stream []byte, written [][]byte) {
	t.Helper()
	got, err := decode(bytes.NewReader(stream))
	if !errors.Is(err, ErrDamaged) {
		t.Fatalf("%s: got %v, want ErrDamaged", what, err)
	}
	if len(got) > len(written) || !equal(got, written[:len(got)]) {
		t.Fatalf("%s: a record was handed out that was not written", what)
	}
}

func TestFormatIsFixed(t *testing.T) {
	const want = "54414c4c59534e50000000011ecb64a50000000402686900ece86d89000000005c114347"
	if got := hex.EncodeToString(encode(t, []byte("hi"), nil)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestRandomRecordsComeBackAndRandomDamageIsFound(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	source := rand.NewChaCha8([32]byte{seed})
	random := rand.New(source)
	sizes := []int{0, 126, 16382, maxPayloadBytes - 6, 2 * maxPayloadBytes}
	for range 200 {
		records := make([][]byte, random.IntN(8))
		for i := range records {
			records[i] = make([]byte, sizes[random.IntN(len(sizes))]+random.IntN(6))
			_, _ = source.Read(records[i])
		}
		stream := encode(t, records...)
		got, err := decode(iotest.DataErrReader(bytes.NewReader(stream)))
		if !errors.Is(err, io.EOF) || !equal(got, records) {
			t.Fatalf("read %d of %d records, then %v", len(got), len(records), err)
		}
		at := random.IntN(len(stream))
		wantDamaged(t, "cut", stream[:at], records)
		stream[at] ^= 1 << random.IntN(8)
		wantDamaged(t, "flip", stream, records)
	}
}

func TestEveryFlipAndCutIsFound(t *testing.T) {
	records := [][]byte{[]byte("one"), {}, []byte("three")}
	stream := encode(t, records...)
	for at := range stream {
		wantDamaged(t, "cut", stream[:at], records)
		for bit := range 8 {
			flipped := bytes.Clone(stream)
			flipped[at] ^= 1 << bit
			wantDamaged(t, "flip", flipped, records)
		}
	}
}

func TestMisplacedBlocksAreFound(t *testing.T) {
	// Each record fills a block and all are alike, so only the checksums can tell.
	records := slices.Repeat([][]byte{make([]byte, maxPayloadBytes-3)}, 3)
	stream := encode(t, records...)
	header := stream[:headerBytes]
	b := slices.Collect(slices.Chunk(stream[headerBytes:], maxBlockBytes))
	for what, parts := range map[string][][]byte{
		"first dropped": {header, b[1], b[2], b[3]},
		"last dropped":  {header, b[0], b[1], b[3]},
		"repeated":      {header, b[0], b[1], b[1], b[2], b[3]},
		"reordered":     {header, b[1], b[0], b[2], b[3]},
		"junk":          {stream, {0}},
		"twice":         {stream, stream},
	} {
		wantDamaged(t, what, slices.Concat(parts...), records)
	}
}

func TestFalseLengthsAllocateLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, length := range []uint64{1, MaxRecordBytes, MaxRecordBytes + 1, 1 << 63} {
		wantDamaged(t, "false length", forge(1, binary.AppendUvarint(nil, length)), nil)
	}
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 1<<20 {
		t.Fatalf("allocated %d bytes", spent)
	}
}

func TestNewerFormatIsNotDamage(t *testing.T) {
	if err := Verify(bytes.NewReader(forge(2))); !errors.Is(err, ErrNewerFormat) || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	wantDamaged(t, "format 0", forge(0), nil)
}

func TestSourceErrorIsNotDamage(t *testing.T) {
	stream := encode(t, []byte("one"))
	for at := range len(stream) + 1 {
		err := Verify(io.MultiReader(bytes.NewReader(stream[:at]), iotest.ErrReader(io.ErrClosedPipe)))
		if !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, ErrDamaged) {
			t.Fatalf("at %d: got %v", at, err)
		}
	}
}

func TestRecordLimit(t *testing.T) {
	large := make([]byte, MaxRecordBytes+1)
	if err := Verify(bytes.NewReader(encode(t, large[1:]))); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w := NewWriter(&out)
	if w.Add(large) == nil || w.Close() == nil || Verify(&out) == nil {
		t.Fatal("a stream that lacks a record was finished")
	}
}

func TestWriteErrorIsReported(t *testing.T) {
	in, out := io.Pipe()
	in.Close()
	w := NewWriter(out)
	for _, err := range []error{w.Add(make([]byte, maxPayloadBytes)), w.Add(nil), w.Close()} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("got %v", err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(encode(f))
	f.Add(encode(f, []byte("one"), nil))
	f.Add([]byte("\x02hi\x00\x81\x00x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The second stream gets the fuzzer past the checksums.
		for _, stream := range [][]byte{data, forge(1, slices.Collect(slices.Chunk(data, 3))...)} {
			records, err := decode(bytes.NewReader(stream))
			if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) {
				continue
			}
			again, _ := decode(bytes.NewReader(encode(t, records...)))
			if !errors.Is(err, io.EOF) || !equal(records, again) {
				t.Fatalf("%q became %q, ending with %v", records, again, err)
			}
		}
	})
}

func BenchmarkStream(b *testing.B) {
	records := slices.Repeat([][]byte{make([]byte, 32)}, 100_000)
	stream := encode(b, records...)
	b.Run("write", func(b *testing.B) {
		b.SetBytes(int64(len(stream)))
		for b.Loop() {
			w := NewWriter(io.Discard)
			for _, record := range records {
				_ = w.Add(record)
			}
			if err := w.Close(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(int64(len(stream)))
		for b.Loop() {
			if err := Verify(bytes.NewReader(stream)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
