// Package glob matches the patterns of KEYS and SCAN as Redis does on x86-64, quirks included.
//
// A star stands for any run of bytes, ? for one byte, [a-z] and [^a-z] for one byte in or outside
// a class, and a backslash takes the next byte literally. No pattern is malformed.
package glob

import "math"

// maxStars is where Redis stops recursing. A pattern with more inner runs of stars matches nothing.
const maxStars = 1000

// Match reports whether all of text fits the pattern, in at most len(pattern)*len(text) steps or so.
func Match(pattern, text []byte) bool {
	steps := int64(math.MaxInt64)
	matched, _ := MatchWithin(pattern, text, &steps)
	return matched
}

// MatchWithin is Match on a budget. It takes one from *steps for each byte of the pattern that it
// looks at, and gives up, unfinished, once that leaves *steps negative.
func MatchWithin(pattern, text []byte, steps *int64) (matched, finished bool) {
	if len(text) == 0 {
		// Redis's matcher refuses empty text for any star, but its commands take a lone one for "all".
		return len(pattern) == 0 || string(pattern) == "*", true
	}
	// All but a star takes exactly one byte, so only the latest star ever needs another try.
	var afterStar, afterSkipped []byte
	for stars := 0; *steps >= 0; {
		if run := leadingStars(pattern); run > 0 {
			*steps -= int64(run)
			if stars++; run == len(pattern) || stars > maxStars {
				return run == len(pattern), true
			}
			pattern = pattern[run:]
			afterStar, afterSkipped = pattern, text
		}
		if len(text) == 0 {
			return len(pattern) == 0, true
		}
		width, fits := matchByte(pattern, text[0])
		*steps -= int64(max(width, 1))
		switch {
		case fits:
			pattern, text = pattern[width:], text[1:]
		case afterStar == nil:
			return false, true
		default:
			afterSkipped = afterSkipped[1:]
			pattern, text = afterStar, afterSkipped
		}
	}
	return false, false
}

func leadingStars(pattern []byte) int {
	run := 0
	for run < len(pattern) && pattern[run] == '*' {
		run++
	}
	return run
}

// matchByte compares c with the pattern's first item, which is width bytes long.
func matchByte(pattern []byte, c byte) (width int, fits bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

// matchClass reads a class to its closing bracket or, lacking one, to the end of the pattern.
func matchClass(pattern []byte, c byte) (width int, fits bool) {
	rest := pattern[1:]
	negated := len(rest) > 0 && rest[0] == '^'
	if negated {
		rest = rest[1:]
	}
	for len(rest) > 0 && rest[0] != ']' {
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			fits, rest = fits || rest[1] == c, rest[2:]
		case len(rest) > 2 && rest[1] == '-':
			// A range may run backward or end in a bracket, and compares C's signed chars.
			from, to := int8(rest[0]), int8(rest[2])
			fits, rest = fits || min(from, to) <= int8(c) && int8(c) <= max(from, to), rest[3:]
		default:
			fits, rest = fits || rest[0] == c, rest[1:]
		}
	}
	return min(len(pattern)-len(rest)+1, len(pattern)), fits != negated
}
