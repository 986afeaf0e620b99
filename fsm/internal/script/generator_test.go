package script

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator writes random scripts that always end, and whose results Lua 5.1 fixes.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) several(most int, choices ...string) (text string) {
	for range g.IntN(most + 1) {
		text += g.pick(choices...)
	}
	return text
}

// expand fills a template: N is a number, A any value, V a place that holds a number, and S statements.
func (g generator) expand(template string, depth int) string {
	var out strings.Builder
	for _, c := range template {
		switch {
		case c == 'V':
			out.WriteString(g.pick("a", "b", "c", "t.x", "t[1]"))
		case c == 'N' && depth <= 0:
			out.WriteString(g.pick("a", "b", "c", "t.x", "1", "2", "7"))
		case c == 'A' && depth <= 0:
			out.WriteString(g.pick("a", "u", "u", "nil", "false", "true", "'s'", "t.none", "(...)"))
		case c == 'N':
			out.WriteString(g.expand(g.pick("V", "(N+N)", "(N-N)", "(N*N%97)", "(N%5)", "(-V+9)", "(A and N or N)", "(id(N,A))", "#{N,id(N,N)}",
				"select('#',A,...)", "(function(a,...) S return N end)(N,A)", "#(N .. 'x' .. N)", "o:get(N)", "({x=N,N})[1]", "('1'+N)"), depth-1))
		case c == 'A':
			out.WriteString(g.expand(g.pick("N", "u", "(A and A)", "(A or A)", "(not A)", "(N<N)", "(N>=N)", "(A==A)", "(A~=A)", "(id(A))", "(A and A or A)"), depth-1))
		case c == 'S' && depth > 0:
			for range 1 + g.IntN(3) {
				out.WriteString(g.expand(g.pick(
					"V=N", "u=A", "V,V=N,N", "a,b,u=b,a", "V,u,V=id(N,A,N)", "local a=N", "local b,u=N,A", "local c,u=id(N)", "note(A,N)", "note(...)",
					"if A then S end", "if A then S elseif A then S else S end", "do S end",
					"for c=1,2 do S end", "for b=N%3,0,-1 do S if A then break end end", "for _,a in ipairs{N,N} do S end",
					"do local i=0 while i<2 and A do i=i+1 S end end", "do local i=0 repeat i=i+1 local c=N S until i>1 or c>3 end",
					"later[#later+1]=function(...) V=N return N end", "local function f(b,...) S return N,... end note(f(N,A))",
					"note(pcall(function(...) S if A then error('e',0) end S end,A))",
				), depth-1) + "; ")
			}
		case c != 'S':
			out.WriteRune(c)
		}
	}
	return out.String()
}

func (g generator) program() string {
	return `local log,later,t,a,b,c,u={},{},{1,x=2},3,4,5 local o={get=function(self,n) return n end}
local function id(...) return ... end
local function note(...) for i=1,select('#',...) do local v=select(i,...) log[#log+1]=tostring(v==0 and 0 or v) end end
` + g.expand("S S", 4) + `
for _,f in ipairs(later) do note(f()) end note(a,b,c,u,t.x,t[1]) return table.concat(log,' ')`
}

func (g generator) patternScript() string {
	subject := g.several(10, "a", "a", "b", "(", ")", " ", "1", "]", "-", "B")
	pattern := g.several(6, "a", "b", ".", "%a", "%d", "%S", "%p", "[ab]", "[^a]", "[a-]", "[]-b]", "[%]1]", "*", "+", "-", "?",
		"(", ")", "(a*)", "()", "%1", "%b()", "%f[%w]", "^", "$", "%", "[")
	return fmt.Sprintf(`local s,p=%q,%q return {{pcall(string.find,s,p,%d)},{pcall(string.match,s,p)},{pcall(string.gsub,s,p,%q)},
{pcall(function() local t={} for x in s:gmatch(p) do t[#t+1]=x end return t end)}}`, subject, pattern, g.IntN(9)-4, g.pick("<%0>", "%1", "", "%%%2"))
}

func (g generator) formatScript() string {
	verb, value := g.pick("e", "E", "f", "g", "G"), fmt.Sprint(g.NormFloat64(), "*1e", g.IntN(40)-20)
	if g.IntN(2) == 0 {
		verb, value = g.pick("d", "i", "u", "o", "x", "X", "s", "g", "f"), g.pick("0", "1", "-1", "255", "1e15", "100000", "1234567.5", "0.5", "2^53")
	}
	return fmt.Sprintf("local n=%s return {string.format('%%%s%s%s%s',n),tostring(n),cjson.encode(n)}", value,
		g.several(3, "-", "+", " ", "#", "0"), g.pick("", "1", "8", "25"), g.pick("", ".", ".0", ".1", ".5", ".17"), verb)
}

func (g generator) jsonScript() string {
	text := g.several(7, "[", "]", "[", "]", `{"k":`, "}", ",", ":", " ", "1", "0", "-", ".", "e", "x", "true", "null", "inf", `"a"`, `"`, `\n`, `\u00e9`, `\ud83d`)
	return fmt.Sprintf("return {pcall(function() return cjson.encode(cjson.decode(%q)) end)}", text)
}
