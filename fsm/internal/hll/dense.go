package hll

// The dense encoding gives each register six bits, the lowest first. So three bytes hold a group of four.
const (
	registerBits   = 6
	registerMask   = 1<<registerBits - 1
	groupBytes     = 3
	groupRegisters = 4
	denseBytes     = headerBytes + registerCount/groupRegisters*groupBytes
)

// groupAt is where in a sketch the group of a register starts.
func groupAt(index int) int { return headerBytes + index/groupRegisters*groupBytes }

func loadGroup(group []byte) uint32 {
	return uint32(group[0]) | uint32(group[1])<<8 | uint32(group[2])<<16
}

func denseRank(group []byte, index int) byte {
	return byte(loadGroup(group) >> (index % groupRegisters * registerBits) & registerMask)
}

func raiseDense(group []byte, index int, rank byte) {
	if old := denseRank(group, index); rank > old {
		word := loadGroup(group) ^ uint32(old^rank)<<(index%groupRegisters*registerBits)
		group[0], group[1], group[2] = byte(word), byte(word>>8), byte(word>>16)
	}
}

func (r *Registers) mergeDense(groups []byte) {
	for index := 0; index < registerCount; index, groups = index+groupRegisters, groups[groupBytes:] {
		word, four := loadGroup(groups), r[index:index+groupRegisters]
		for i := range groupRegisters {
			four[i] = max(four[i], byte(word>>(i*registerBits)&registerMask))
		}
	}
}

// dense encodes the registers behind a copy of a sketch's header.
func (r *Registers) dense(header Sketch) Sketch {
	s := make(Sketch, denseBytes)
	copy(s, header[:headerBytes])
	s[encodingAt] = dense
	for index, rank := range r {
		if rank > 0 {
			raiseDense(s[groupAt(index):], index, rank)
		}
	}
	return s
}
