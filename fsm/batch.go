package fsm

import (
	"encoding/binary"
	"net/netip"

	"tally/fsm/internal/command"
	"tally/internal/reply"
	"tally/internal/wire"
)

// Batch is the requests that one node sends in one log entry.
type Batch struct {
	Origin   uint64
	Sequence uint64   // starts at 1 and rises with each new batch of the origin; a resent batch keeps its own
	Released []uint64 // watches that ended without an EXEC
	Requests []*Request
	// Level is the cluster's feature level, as far as the sender has seen it rise. Below 2, the batch has
	// release 1's bytes, which leave out each request's User and ClientAddr. A request can know better, and one of an
	// ACL user must never pass for one of "default".
	Level int
}

// The bits of the byte that describes a request's connection at level 2. The others must be zero.
const (
	sessionRESP3 byte = 1 << iota
	sessionAdmin
	sessionNamed // a user's name follows
	sessionIPv4  // an address and a port follow
	sessionIPv6
	sessionACL // the user is an ACL user, whose ID follows its name
)

const (
	ipv4Bytes = 4
	ipv6Bytes = 16
	portBytes = 2
)

// Encode gives the batch as a proposal.
func (b Batch) Encode() []byte {
	const headBytes, releaseBytes, requestHeadBytes = 32, 10, 8 + ipv6Bytes + portBytes
	size, withUsers := headBytes+releaseBytes*len(b.Released), b.Level >= proposalBatchWithUsers.level()
	for _, request := range b.Requests {
		size += requestHeadBytes + len(request.User) + request.Size()
		withUsers = withUsers || request.UserID != 0 || request.Level >= proposalBatchWithUsers.level()
	}
	kind, appendSession := proposalBatch, appendAnonymousSession
	if withUsers {
		kind, appendSession = proposalBatchWithUsers, appendUserSession
	}
	out := append(make([]byte, 0, size), byte(kind))
	out = wire.AppendUint(wire.AppendUint(out, b.Origin), b.Sequence)
	out = wire.AppendCount(out, len(b.Released))
	for _, watch := range b.Released {
		out = wire.AppendUint(out, watch)
	}
	out = wire.AppendCount(out, len(b.Requests))
	for _, request := range b.Requests {
		out = append(wire.AppendCount(appendSession(out, request), request.count), request.steps...)
	}
	return out
}

func appendAnonymousSession(out []byte, r *Request) []byte {
	return wire.AppendBool(append(out, byte(r.DB), byte(r.Protocol)), r.Admin)
}

func appendUserSession(out []byte, r *Request) []byte {
	out = append(out, byte(r.DB), 0)
	bitsAt := len(out) - 1
	if r.Protocol == reply.RESP3 {
		out[bitsAt] |= sessionRESP3
	}
	if r.Admin {
		out[bitsAt] |= sessionAdmin
	}
	if r.User != "" && r.User != command.DefaultUser {
		out[bitsAt] |= sessionNamed
		out = wire.AppendString(out, r.User)
	}
	if r.UserID != 0 {
		out[bitsAt] |= sessionACL
		out = wire.AppendUint(out, r.UserID)
	}
	switch ip := r.ClientAddr.Addr().Unmap(); {
	case ip.Is4():
		out[bitsAt] |= sessionIPv4
		octets := ip.As4()
		out = append(out, octets[:]...)
	case ip.Is6():
		out[bitsAt] |= sessionIPv6
		octets := ip.As16()
		out = append(out, octets[:]...)
	default:
		return out
	}
	return binary.BigEndian.AppendUint16(out, r.ClientAddr.Port())
}

// decodedRequest is a request of a batch. Its slices point into the encoding.
type decodedRequest struct {
	session command.Session
	count   int
	steps   []byte
}

func (p *proposal) decodeBatch(in *wire.Reader) {
	p.batch = Batch{Origin: in.Uint(), Sequence: in.Uint(), Released: p.batch.Released[:0]}
	for range in.Count() {
		p.batch.Released = append(p.batch.Released, in.Uint())
	}
	p.requests = p.requests[:0]
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		var request decodedRequest
		if p.kind == proposalBatch {
			request.session = readAnonymousSession(in)
		} else {
			request.session = readUserSession(in)
		}
		request.count = in.Count()
		steps := in.Rest()
		for range request.count {
			skipStep(in)
		}
		request.steps = steps[:len(steps)-in.Len()]
		p.requests = append(p.requests, request)
	}
}

func readAnonymousSession(in *wire.Reader) command.Session {
	return command.Session{
		DB:       in.Below(Databases),
		Protocol: reply.Protocol(in.Below(int(reply.RESP3) + 1)),
		Admin:    in.Bool(),
	}
}

func readUserSession(in *wire.Reader) command.Session {
	session := command.Session{DB: in.Below(Databases)}
	bits := in.Byte()
	if bits&sessionRESP3 != 0 {
		session.Protocol = reply.RESP3
	}
	session.Admin = bits&sessionAdmin != 0
	if bits&sessionNamed != 0 {
		session.User = in.Bytes()
	}
	if bits&sessionACL != 0 {
		if session.UserID = in.Uint(); session.UserID == 0 {
			in.Fail()
		}
	}
	switch bits &^ (sessionRESP3 | sessionAdmin | sessionNamed | sessionACL) {
	case 0:
	case sessionIPv4:
		session.ClientAddr = readAddr(in, ipv4Bytes)
	case sessionIPv6:
		session.ClientAddr = readAddr(in, ipv6Bytes)
	default:
		in.Fail()
	}
	return session
}

func readAddr(in *wire.Reader, ipBytes int) netip.AddrPort {
	encoded := in.Fixed(ipBytes + portBytes)
	if in.Err() != nil {
		return netip.AddrPort{}
	}
	ip, _ := netip.AddrFromSlice(encoded[:ipBytes])
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(encoded[ipBytes:]))
}
