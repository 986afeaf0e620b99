package script

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"tally/fsm/internal/script/codegen"
	"tally/internal/reply"
)

const refused = "-ERR Error compiling script (new function): user_script:"

// mended has what level 1 gives for ever, and what Redis and level 2 give.
var mended = []struct{ source, level1, level2 string }{
	{`return "\300"`, `","`, refused + `1: escape sequence too large near '"'`},
	{`return 'a\tb\256'`, `"a\tb\u0000"`, refused + "1: escape sequence too large near ''a\tb'"},
	{`return {loadstring([[return "\999"]], '=x')() == "\231"}`, "[:1]", "-ERR user_script:1: attempt to call a nil value"},
	{"local n=0x1p4 return n", refused + "1: parse error near 'return'", ":16"},
	{"local p4={} local n=0x1p4.x=1 return n", ":1", refused + "1: syntax error"},
	{"return 0XAP1..''", refused + "1: syntax error near 'P1'", `"20"`},
	{"return tostring(0x1p9999)", refused + "1: syntax error near 'p9999'", `"inf"`},
	{"return 0x1p-4", refused + "1: syntax error near 'p'", refused + "1: malformed number near '0x1p'"},
	{"return 1or 2", ":1", refused + "1: malformed number near '1or'"},
	{"if 1==1then return 2 end", ":2", refused + "1: malformed number near '1then'"},
	{"return 1.5..''", `"1.5"`, refused + "1: malformed number near '1.5..'"},
	{"return 0x", refused + "1: illegal hexadecimal number near '0x'", refused + "1: malformed number near '0x'"},
	{"return\f1\v", refused + "1: Invalid token near '\f'", ":1"},
	{"--[= a comment\nreturn 1", refused + "1: invalid multiline comment near ''", ":1"},
	{"return 'a\nb'", refused + "2: unterminated string near 'a'", refused + "1: unfinished string near ''a'"},
	{"return type(tonumber('nan(1)'))", `"nil"`, `"number"`},
	{`return tonumber('10\0z',16)`, "nil", ":16"},
	{"return type(tonumber('fffffffffffffffffz',16))", `"number"`, `"nil"`},
}

func TestOnlyLevel2ReadsTextAsRedisDoes(t *testing.T) {
	r := NewRunner()
	for _, c := range mended {
		for dialect, want := range map[*Dialect]string{Level1: c.level1, Level2: c.level2} {
			if got, _ := evalIn(t, dialect, r, c.source, usual()); !strings.HasPrefix(got, want) {
				t.Errorf("%q at level 2 (%t)\n got %s\nwant %s", c.source, dialect == Level2, got, want)
			}
		}
	}
}

// compareOutcome is compare, but lets the words of a syntax error differ: they are the parser's.
func (ref *reference) compareOutcome(source string) {
	ref.t.Helper()
	got, _ := eval(ref.t, ref.runner, source, usual())
	if !strings.Contains(got, " error near") && !strings.Contains(got, "Invalid ") {
		ref.compare(source, reply.RESP2)
	} else if want := ref.do(reply.RESP2, "EVAL", source, "0").String(); !strings.HasPrefix(want, refused) {
		ref.t.Errorf("%q\n  got %s\nRedis %s", source, got, want)
	}
}

func jumble(random *rand.Rand, most int, pieces string) string {
	var text strings.Builder
	choices := strings.Split(pieces, "|")
	for range 1 + random.IntN(most) {
		text.WriteString(choices[random.IntN(len(choices))])
	}
	return text.String()
}

func TestRandomTokensAgreeWithRedis(t *testing.T) {
	const (
		numeral = "0|0|1|7|9|0x|0X|.|e|E|p|P|f|+|-|_|99999"
		inside  = `\|\|2|5|6|0|x|n|z|u|"|'|a|` + "\n|\r|\xe9"
		bracket = "[|[|]|]|[[|]]|=|--|\n|\r|\f|\v| |1"
		text    = numeral + `| |\t|\0|inf|inity|NaN|(|)|z|ffffffffffffffff`
	)
	ref, random := newReference(t), seeded(t)
	for _, c := range mended {
		ref.compareOutcome(c.source)
	}
	for i := 0; i < 1000 && !t.Failed(); i++ {
		ref.compareOutcome("return string.format('%.17g', 1*" + jumble(random, 1, "0|1|.5|0x|0x1") + jumble(random, 4, strings.ReplaceAll(numeral, "|+|-", "|e+|e-")) + " )")
		ref.compareOutcome(`return "` + jumble(random, 6, inside) + `"`)
		ref.compareOutcome("local s=[" + jumble(random, 1, "[|=[") + jumble(random, 6, bracket) + "]]\nerror(s)")
		ref.compareOutcome("--" + jumble(random, 8, bracket) + "\nerror('here')")
		ref.compareOutcome("local n=tonumber('" + jumble(random, 5, text) + "'" + jumble(random, 1, "|||,16|,8|,36") + ") " +
			"return n and (n~=n or string.format('%.17g',n))")
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAProgramTakesAboutWhatItCounts(t *testing.T) {
	const copies, mostPerSourceByte = 4, 40
	for _, piece := range []string{"a()", "a=a ", "a=a%a%a%a%a ", "a=a<a ", "a=a..a..a ", "a=a.a.a.a ", "a=function()end ", "a={{},{}}", "a'x'"} {
		source := []byte(strings.Repeat(piece, codegen.MaxSourceBytes/4/len(piece)))
		var programs [1 + copies]*Program // the first makes what all share
		var before int
		for i := range programs {
			var err error
			if programs[i], err = Level1.Compile(source); err != nil {
				t.Fatal(err)
			} else if i == 0 {
				before = liveBytes()
			}
		}
		taken, counted := (liveBytes()-before)/copies, programs[copies].Bytes()
		if taken > counted*5/4 || counted > mostPerSourceByte*len(source) {
			t.Errorf("%d bytes of %q take %d, and count as %d", len(source), piece, taken, counted)
		}
		runtime.KeepAlive(programs)
	}
}
