package fsm

import (
	"bytes"
	"net/netip"
	"reflect"
	"testing"

	"tally/fsm/internal/command"
	"tally/internal/reply"
)

func batchOf(level int, r Request) []byte {
	r.Add([][]byte{[]byte("x")})
	return Batch{Origin: 7, Sequence: 9, Requests: []*Request{&r}, Level: level}.Encode()
}

func TestABatchHasTheBytesOfItsLevel(t *testing.T) {
	r := Request{DB: 3, Protocol: reply.RESP3, Admin: true, User: "ann", ClientAddr: netip.MustParseAddrPort("10.0.0.2:258")}
	release1 := []byte{1, 7, 9, 0, 1, 3, 1, 1, 1, 1, 1, 1, 'x'}
	for level, want := range [][]byte{
		release1, release1,
		{7, 7, 9, 0, 1, 3, 15, 3, 'a', 'n', 'n', 10, 0, 0, 2, 1, 2, 1, 1, 1, 1, 'x'},
	} {
		if got := batchOf(level, r); !bytes.Equal(got, want) || ProposalLevel(got) != max(level, 1) {
			t.Errorf("level %d gives %v, want %v", level, got, want)
		}
	}
}

func TestALevel2BatchCarriesTheUserAndTheAddress(t *testing.T) {
	addr := netip.MustParseAddrPort
	for _, test := range []struct {
		request Request
		want    command.Session
	}{
		{Request{}, command.Session{}},
		{Request{User: "default", Admin: true}, command.Session{Admin: true}},
		{Request{User: "ann", DB: 15, Protocol: reply.RESP3}, command.Session{User: []byte("ann"), DB: 15, Protocol: reply.RESP3}},
		{Request{ClientAddr: addr("[::ffff:10.0.0.2]:65535")}, command.Session{ClientAddr: addr("10.0.0.2:65535")}},
		{Request{ClientAddr: addr("[fe80::1%eth0]:1")}, command.Session{ClientAddr: addr("[fe80::1]:1")}},
	} {
		var p proposal
		encoded := batchOf(2, test.request)
		if err := p.decode(encoded); err != nil || !reflect.DeepEqual(p.requests[0].session, test.want) {
			t.Errorf("%+v came back as %+v, %v", test.request, p.requests, err)
		}
		for size := range encoded {
			if CheckProposal(encoded[:size]) == nil {
				t.Errorf("%d of %d bytes passed for a batch", size, len(encoded))
			}
		}
	}
}

func TestUnknownSessionBitsAreMalformed(t *testing.T) {
	const bitsAt = 6
	for _, bits := range []byte{32, 64, 128, sessionIPv4 | sessionIPv6} {
		encoded := batchOf(2, Request{})
		if encoded[bitsAt] = bits; CheckProposal(encoded) == nil {
			t.Errorf("bits %08b passed", bits)
		}
	}
}
