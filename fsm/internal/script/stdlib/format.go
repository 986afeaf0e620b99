package stdlib

import (
	"math"
	"strconv"
	"strings"

	"tally/fsm/internal/script/vm"
)

// directive is one conversion of C's printf. Go's fmt differs from it in %g, in %#x and %#o, and in counting runes.
type directive struct {
	flags     string
	width     int
	precision int // -1: none given
	verb      byte
}

func format(t *vm.Thread) int {
	rest, out := t.CheckString(1), t.NewBuffer()
	for arg := 1; ; {
		t.Spend(2)
		literal, after, found := strings.Cut(rest, "%")
		out.Add(literal)
		if !found {
			return t.Return(out.Value())
		}
		if rest, found = strings.CutPrefix(after, "%"); found {
			out.AddByte('%')
			continue
		}
		if arg++; arg > t.Count() {
			t.ArgError(arg, "no value")
		}
		var d directive
		d, rest = parseDirective(t, rest)
		d.write(t, out, arg)
	}
}

func parseDirective(t *vm.Thread, text string) (d directive, rest string) {
	head := text[:min(len(text), 6)]
	d.flags = head[:len(head)-len(strings.TrimLeft(head, "-+ #0"))]
	if len(d.flags) > 5 {
		t.Errorf("invalid format (repeated flags)")
	}
	d.width, rest = twoDigits(text[len(d.flags):])
	d.precision = -1
	if after, found := strings.CutPrefix(rest, "."); found {
		d.precision, rest = twoDigits(after)
	}
	if rest == "" {
		t.Errorf("invalid option '%%' to 'format'")
	}
	if d.verb = rest[0]; '0' <= d.verb && d.verb <= '9' {
		t.Errorf("invalid format (width or precision too long)")
	}
	return d, rest[1:]
}

func twoDigits(text string) (n int, rest string) {
	for i := 0; i < 2 && text != "" && '0' <= text[0] && text[0] <= '9'; i++ {
		n, text = 10*n+int(text[0]-'0'), text[1:]
	}
	return n, text
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func (d directive) write(t *vm.Thread, out *vm.Buffer, arg int) {
	t.Spend(2)
	switch d.verb {
	case 'c':
		// Lua 5.1 takes printf's output up to a zero byte.
		text, _, _ := strings.Cut(d.pad("", string([]byte{byte(t.CheckInt(arg))}), false), "\x00")
		out.Add(text)
	case 'd', 'i', 'u', 'o', 'x', 'X':
		out.Add(d.integer(t.CheckNumber(arg)))
	case 'e', 'E', 'f', 'g', 'G':
		n := t.CheckNumber(arg)
		t.Spend(vm.FormatWork(n, d.precision))
		out.Add(d.float(n))
	case 'q':
		quote(t, out, t.CheckString(arg))
	case 's':
		out.Add(d.text(t.CheckString(arg)))
	default:
		t.Errorf("invalid option '%%%s' to 'format'", []byte{d.verb})
	}
}

func (d directive) pad(prefix, body string, mayZeroFill bool) string {
	missing := max(d.width-len(prefix)-len(body), 0)
	switch {
	case d.has('-'):
		return prefix + body + strings.Repeat(" ", missing)
	case d.has('0') && mayZeroFill:
		return prefix + strings.Repeat("0", missing) + body
	}
	return strings.Repeat(" ", missing) + prefix + body
}

func (d directive) text(text string) string {
	if d.precision >= 0 {
		text = text[:min(len(text), d.precision)]
	} else if len(text) >= 100 {
		return text // too long for Lua's buffer, so it is kept whole
	}
	text, _, _ = strings.Cut(text, "\x00")
	return d.pad("", text, false)
}

// sign splits the sign from a number's text, and supplies the one that the flags ask for.
func (d directive) sign(number string) (sign, digits string) {
	digits, negative := strings.CutPrefix(number, "-")
	switch {
	case negative:
		sign = "-"
	case d.has('+'):
		sign = "+"
	case d.has(' '):
		sign = " "
	}
	return sign, digits
}

func (d directive) integer(n float64) string {
	unsigned := uint64(vm.Truncate(n))
	if n >= 1<<63 {
		unsigned = uint64(vm.Truncate(n-1<<63)) + 1<<63
	}
	var prefix, digits string
	switch d.verb {
	case 'd', 'i':
		prefix, digits = d.sign(strconv.FormatInt(vm.Truncate(n), 10))
	case 'u':
		digits = strconv.FormatUint(unsigned, 10)
	case 'o':
		digits = strconv.FormatUint(unsigned, 8)
	default:
		if digits = strconv.FormatUint(unsigned, 16); d.has('#') && unsigned != 0 {
			prefix = "0x"
		}
	}
	if d.precision == 0 && digits == "0" {
		digits = ""
	}
	digits = strings.Repeat("0", max(d.precision-len(digits), 0)) + digits
	if d.verb == 'o' && d.has('#') && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return d.inCase(d.pad(prefix, digits, d.precision < 0))
}

func (d directive) inCase(text string) string {
	if d.verb <= 'Z' {
		return strings.ToUpper(text)
	}
	return text
}

func (d directive) float(n float64) string {
	text, special := vm.NonFinite(n)
	if !special {
		text = d.finite(n)
	}
	sign, digits := d.sign(text)
	return d.inCase(d.pad(sign, digits, !special))
}

func (d directive) finite(n float64) string {
	style, places := d.verb|0x20, d.precision
	if places < 0 {
		places = 6
	}
	general := style == 'g'
	if general {
		style, places = 'e', max(places, 1)-1
		_, power, _ := strings.Cut(strconv.FormatFloat(math.Abs(n), 'e', places, 64), "e")
		if exponent, _ := strconv.Atoi(power); -4 <= exponent && exponent <= places {
			style, places = 'f', places-exponent
		}
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(n, style, places, 64), "e")
	switch {
	case d.has('#') && places == 0:
		digits += "."
	case general && !d.has('#') && places > 0:
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if scientific {
		return digits + "e" + exponent
	}
	return digits
}

var quoter = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

func quote(t *vm.Thread, out *vm.Buffer, text string) {
	t.Spend(len(text) / 4)
	out.AddByte('"')
	for text != "" {
		piece := text[:min(len(text), 4096)] // so that little is built before it is paid for
		out.Add(quoter.Replace(piece))
		text = text[len(piece):]
	}
	out.AddByte('"')
}
