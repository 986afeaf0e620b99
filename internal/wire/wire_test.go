package wire

import (
	"bytes"
	"math"
	"testing"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add(uint64(math.MaxUint64), int64(math.MinInt64), true, []byte("text"))
	f.Add(uint64(0), int64(-1), false, []byte{})
	f.Fuzz(func(t *testing.T, unsigned uint64, signed int64, truth bool, text []byte) {
		encoded := AppendList(AppendString(AppendBool(AppendInt(AppendUint(nil, unsigned), signed), truth), string(text)), [][]byte{text, nil})
		read := func(in []byte) (same bool, err error) {
			r := NewReader(in)
			u, s, b, copied, list := r.Uint(), r.Int(), r.Bool(), r.Text(), r.List(nil)
			return u == unsigned && s == signed && b == truth && copied == string(text) && len(list) == 2 && bytes.Equal(list[0], text), r.Finish()
		}
		if same, err := read(encoded); !same || err != nil {
			t.Fatalf("read back the same: %t, %v", same, err)
		}
		for cut := range min(len(encoded), 64) {
			if _, err := read(encoded[:cut]); err == nil {
				t.Fatalf("accepted the first %d bytes", cut)
			}
		}
		if _, err := read(append(encoded, 0)); err == nil {
			t.Fatal("accepted an extra byte")
		}
		if items := NewReader(text).List(nil); len(items) > len(text) {
			t.Fatalf("%d items from %d bytes", len(items), len(text))
		}
	})
}
