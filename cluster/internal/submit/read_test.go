package submit

import (
	"bytes"
	"testing"
)

func FuzzDecodeRead(f *testing.F) {
	f.Add(ReadConfirmation{NodeID: "node", Term: 7}.encode([]byte("batch")))
	f.Add([]byte("12345678\xff"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if witness, batch, ok := decodeRead(payload); ok && !bytes.Equal(witness.encode(batch), payload) {
			t.Errorf("%q was read as %+v and %q", payload, witness, batch)
		}
	})
}
