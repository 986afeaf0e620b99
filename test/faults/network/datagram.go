//go:build linux

package network

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	ipHeaderBytes  = 20
	tcpHeaderBytes = 20
	plainIPv4      = 0x45 // version 4, no options
	tcpReset       = 0x04
)

// A datagram is an IP packet as the kernel wrote it.
type datagram []byte

func (d datagram) hasPorts() bool {
	return len(d) >= ipHeaderBytes+4 && d[0] == plainIPv4 && (d.isTCP() || d[9] == unix.IPPROTO_UDP)
}

func (d datagram) isTCP() bool { return d[9] == unix.IPPROTO_TCP }

// lastOctet is that of the destination.
func (d datagram) lastOctet() int { return int(d[19]) }

func (d datagram) ports() (from, to int) {
	return int(binary.BigEndian.Uint16(d[ipHeaderBytes:])), int(binary.BigEndian.Uint16(d[ipHeaderBytes+2:]))
}

// asReset keeps the segment's sequence number, which is the one that its receiver expects.
func (d datagram) asReset() datagram {
	out := slices.Clone(d[:ipHeaderBytes+tcpHeaderBytes])
	ip, tcp := out[:ipHeaderBytes], out[ipHeaderBytes:]
	binary.BigEndian.PutUint16(ip[2:], uint16(len(out)))
	clear(ip[10:12])
	binary.BigEndian.PutUint16(ip[10:], checksum(ip))
	tcp[12], tcp[13] = tcpHeaderBytes/4<<4, tcpReset
	clear(tcp[16:18])
	pseudoHeader := slices.Concat(ip[12:20], datagram{0, unix.IPPROTO_TCP, 0, tcpHeaderBytes})
	binary.BigEndian.PutUint16(tcp[16:], checksum(slices.Concat(pseudoHeader, tcp)))
	return out
}

func checksum(data []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
