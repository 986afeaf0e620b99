package keyspace

import "encoding/binary"

// A small set, sorted set or list is packed into its key's record, where a string would lie: its kind, its number
// of members in two bytes, and then an entry for each. Snapshots hold these bytes as they are.
const packedHeadBytes = 3

func emptyPacked(kind Kind) []byte { return []byte{byte(kind), 0, 0} }

func packedLen(packed []byte) int { return int(binary.LittleEndian.Uint16(packed[1:])) }

func setPackedLen(packed []byte, count int) { binary.LittleEndian.PutUint16(packed[1:], uint16(count)) }

// entries gives a packed value's entries, and none for a missing key.
func (v *Value) entries() []byte { return v.Text[min(packedHeadBytes, len(v.Text)):] }

// splice replaces dropBytes of a packed value's entries, from at on, with addBytes for the caller to fill in.
func (w *Writer) splice(at, dropBytes, addBytes, countChange int) (gap []byte) {
	at += packedHeadBytes
	oldBytes, newBytes := len(w.Text), len(w.Text)-dropBytes+addBytes
	packed := w.resizeAs(w.Kind, max(oldBytes, newBytes))
	copy(packed[at+addBytes:], packed[at+dropBytes:oldBytes])
	setPackedLen(packed, packedLen(packed)+countChange)
	if newBytes < oldBytes {
		packed = w.resizeAs(w.Kind, newBytes)
	}
	return packed[at : at+addBytes]
}
