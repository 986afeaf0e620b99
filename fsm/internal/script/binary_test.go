package script

import (
	"fmt"
	"strings"
	"testing"

	"tally/internal/reply"
)

func TestOnlyLevel2HasStructAndCmsgpack(t *testing.T) {
	for _, name := range []string{"struct", "cmsgpack"} {
		got, _ := evalIn(t, Level1, NewRunner(), "return type("+name+")", usual())
		if !strings.Contains(got, "nonexistent global variable '"+name+"'") {
			t.Errorf("level 1 gives %s", got)
		}
	}
}

// Where Redis's result depends on its CPU, or on the size of its stack.
func TestBinaryLibrariesHaveFixedResults(t *testing.T) {
	expect(t, usual(), [][2]string{
		{"return struct.pack('>dd',0/0,-(0/0))==('\\255\\248\\0\\0\\0\\0\\0\\0'):rep(2)", ":1"},
		{"return #cmsgpack.unpack(('\\145'):rep(1000)..'\\1')", ":1"},
		{"return cmsgpack.unpack(('\\145'):rep(1e6))", "-ERR user_script:1: Input is nested more than 1000 levels deep."},
	})
}

func TestRandomBinaryDataAgreesWithRedis(t *testing.T) {
	const show = "local function show(...) local t={...} for i=1,select('#',...) do local v=t[i] " +
		"t[i]=type(v)=='number' and (v~=v or ('%.17g'):format(v)) or type(v)=='table' and 'table' or v end return t end "
	ref, g := newReference(t), generator{Rand: seeded(t)}
	for i := 0; i < 300 && !t.Failed(); i++ {
		format := g.several(5, "<", ">", "!", "!2", " ", "x", "b", "B", "h", "H", "i", "I3", "i5", "l", "T", "f", "d", "s", "c2", "Bc0")
		values := g.several(6, ",0", ",-1", ",127", ",200", ",-129", ",65536", ",2^40", ",-2^31-1", ",0.1", ",1e20", ",'12'", ",'ab'")
		data := g.several(12, `\0`, `\1`, `\2`, `a`, `\145`, `\162`, `\194`, `\202`, `\205`, `\209`, `\211`, `\217`, `\255`)
		for _, call := range []string{
			fmt.Sprintf("struct.pack,'%s'%s", format, values), fmt.Sprintf("struct.size,'%s'", format),
			fmt.Sprintf("struct.unpack,'%s','%s',%d", format, data, 1+g.IntN(3)),
			fmt.Sprintf("cmsgpack.pack,{1%s}%s", values, values), fmt.Sprintf("cmsgpack.unpack_limit,'%s',%d,%d", data, g.IntN(3), g.IntN(2)),
		} {
			ref.compare(show+"return show(pcall("+call+"))", reply.RESP2)
		}
	}
}
