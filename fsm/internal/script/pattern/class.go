package pattern

// classAt returns the part of the pattern at p that stands for one byte: a literal, a dot, %x or a set.
func (m *Matcher) classAt(p int) string {
	rest := m.Pattern[p:]
	switch rest[0] {
	case '%':
		if len(rest) == 1 {
			fail("malformed pattern (ends with '%')")
		}
		return rest[:2]
	case '[':
		first := 1
		if len(rest) > 1 && rest[1] == '^' {
			first = 2
		}
		for i := first; i < len(rest); i++ {
			if rest[i] == '%' {
				i++
			} else if rest[i] == ']' && i > first {
				m.spend(i)
				return rest[:i+1]
			}
		}
		m.spend(len(rest))
		fail("malformed pattern (missing ']')")
	}
	return rest[:1]
}

// accepts reports whether the subject has a byte of the class at s.
func (m *Matcher) accepts(class string, s int) bool {
	if s >= len(m.Subject) {
		return false
	}
	m.spend(1 + len(class)/2)
	switch c := m.Subject[s]; class[0] {
	case '.':
		return true
	case '%':
		return inNamedClass(class[1], c)
	case '[':
		return inSet(class, c)
	default:
		return class[0] == c
	}
}

// inSet takes a set with its brackets.
func inSet(set string, c byte) bool {
	members, wanted := set[1:len(set)-1], true
	if members[0] == '^' {
		members, wanted = members[1:], false
	}
	for members != "" {
		size, found := 1, members[0] == c
		switch {
		case members[0] == '%' && len(members) > 1:
			size, found = 2, inNamedClass(members[1], c)
		case len(members) > 2 && members[1] == '-':
			size, found = 3, members[0] <= c && c <= members[2]
		}
		if found {
			return wanted
		}
		members = members[size:]
	}
	return !wanted
}

// inNamedClass tests for %a, %d and so on in the C locale. A capital name means the opposite, and any other byte itself.
func inNamedClass(name, c byte) bool {
	if !isLetter(name) {
		return name == c
	}
	var found bool
	switch name | 0x20 {
	case 'a':
		found = isLetter(c)
	case 'c':
		found = c < ' ' || c == 0x7f
	case 'd':
		found = isDigit(c)
	case 'l':
		found = 'a' <= c && c <= 'z'
	case 'p':
		found = ' ' < c && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		found = c == ' ' || '\t' <= c && c <= '\r'
	case 'u':
		found = 'A' <= c && c <= 'Z'
	case 'w':
		found = isLetter(c) || isDigit(c)
	case 'x':
		found = isDigit(c) || isLetter(c) && c|0x20 <= 'f'
	case 'z':
		found = c == 0
	default:
		return name == c
	}
	return found == (name >= 'a')
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
