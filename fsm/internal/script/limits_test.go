package script

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"tally/internal/reply"
)

const (
	big       = "local big=('x'):rep(2^18) "
	many      = "local many={} for i=1,7000 do many[i]=i end "
	outOfWork = "-ERR script exceeded the limit of %d instructions"
	outOfRoom = "-ERR script exceeded the limit of 64 MiB of memory"
)

// forever repeats a step, and is how each kind of work is made endless.
func forever(setup, step string) string { return setup + " while true do " + step + " end" }

// endless are scripts that only a budget ends. BenchmarkEndless shows how long each takes.
var endless = map[string]string{
	"loop":               forever("", ""),
	"arithmetic":         forever("local x=1", "x=x*1.0001+0.5"),
	"denormals":          forever("local x,y=1e-310", "y=x*0.7 y=x/3 y=x*0.7 y=x/3"),
	"tail call":          "local function f() return f() end f()",
	"wide frame":         forever("local function f() if false then local "+strings.Repeat("a,", 190)+"a end end", "f()"),
	"pcall":              forever("", "pcall(function() while true do end end)"),
	"xpcall":             forever("local function spin() while true do end end", "xpcall(spin,spin)"),
	"caught errors":      forever("", "pcall(error,'x')"),
	"caught type error":  forever("local function f() return nil+1 end", "pcall(f)"),
	"caught overflows":   forever("local function f() return 1+f() end", "pcall(f)"),
	"deep caught":        "local function f(n) if n>0 then return 1+f(n-1) end " + forever("", "pcall(function() return nil<1 end)") + " end f(19000)",
	"deep error level":   "local function f(n) if n>0 then return 1+f(n-1) end " + forever("", "pcall(error,'x',1e9)") + " end f(19000)",
	"deep closures":      "local function f(n) local g=function() n=n end if n>0 then return 1+f(n-1) end " + forever("", "g()") + " end f(19000)",
	"deep iterators":     forever("local function f() for _ in f do end end", "pcall(f)"),
	"nested pcall":       "local function f() pcall(f) pcall(f) end f()",
	"index":              forever("local t,x={1,k=2}", "x=t[1] x=t.k t[1]=x t.k=x x=#t"),
	"index chain":        forever("local t,x={} for i=1,98 do t=setmetatable({},{__index=t}) end", "x=t.k"),
	"hash":               forever("local t,i={},0 for j=1,1e5 do t[-j]=j end", "i=(i+7919)%1e5 t[-i]=t[-i-1]"),
	"key churn":          forever(big+"local t,i={[big]=1},0 for j=1,9 do t['k'..j]=1 end", "i=i-1 t[i]=1 t[i]=nil"),
	"emptied table":      forever("local t={} for i=1,1e4 do t[i]=1 end for i=1,1e4 do t[i]=nil end", "next(t) local n=#t"),
	"pairs":              forever(many, "for k,v in pairs(many) do end"),
	"long compare":       forever(big+"local other,x=('x'):rep(2^18)", "x=big==other x=big<other"),
	"long key":           forever(big+"local t={} for i=1,8 do t[big..i]=1 end big=big..9", "local x=t[big]"),
	"long numeral":       forever("local s=('1'):rep(2^16)", "tonumber(s)"),
	"hard numeral":       forever("", "tonumber('2.4703282292062328e-324') tonumber('4e-320') tonumber('9007199254740993') tonumber('1e309')"),
	"string sums":        forever("local x", "x='1'+'2'"),
	"tostring":           forever("", "tostring(1.2345e-300)"),
	"varargs":            many + "local function g() end local function f(...) " + forever("", "g(...)") + " end f(unpack(many))",
	"handed down":        forever(many+"local function f(n) if n==0 then return unpack(many) end return 1,f(n-1) end", "f(5000)"),
	"unpack":             forever(many, "unpack(many)"),
	"unpack hashed":      forever("local t={} for i=1,7000 do t[-i]=i end", "unpack(t,-7000,-1)"),
	"max":                forever(many, "math.max(unpack(many))"),
	"insert":             forever(many, "table.insert(many,1,table.remove(many,1))"),
	"insert far below":   "table.insert({},-2^40,1)",
	"sort":               forever(many, "table.sort(many)"),
	"sort by function":   forever(many, "table.sort(many,function() return true end)"),
	"empty concat":       forever("local t={} for i=1,1e4 do t[i]='' end", "table.concat(t)"),
	"backtracking":       "return ('a'):rep(40):find(('a*'):rep(40)..'b')",
	"lazy scan":          big + "return big:find('.-y')",
	"long set":           big + "return big:find('['..('y'):rep(2^14)..']')",
	"balance":            "return ('('):rep(2^18):find('%b()')",
	"plain find":         big + "return big:find(('x'):rep(2^17)..'y',1,true)",
	"small matches":      forever("", "('k:12'):match('(%a):(%d+)')"),
	"gsub":               forever(big, "big:gsub('.','')"),
	"gsub template":      forever(big+"local s=('%0'):rep(1e4)", "big:gsub('',s)"),
	"format":             forever("", "string.format('%99.99f %.99e',1e308,1e-308)"),
	"small format":       forever("", "string.format('%d %.2f %g',12,1.5,0.1)"),
	"sine":               forever("", "math.sin(1e300)"),
	"arctangent":         forever("", "math.asin(0.7)"),
	"power":              forever("local x=1.5", "local y=x^x"),
	"small power":        forever("local x=1.5", "local y=x^63"),
	"sinh":               forever("", "math.sinh(0.1) math.exp(3) math.log(3)"),
	"fmod":               forever("", "math.fmod(1e308,3e-300)"),
	"random":             forever("", "math.random()"),
	"sha1":               forever(big, "redis.sha1hex(big)"),
	"commands":           forever("", "redis.call('INCRBY','k',0.1)"),
	"encode":             forever("local t={a=1.5,b={1,2,'x'}}", "cjson.encode(t)"),
	"encode shared":      "local t={} for i=1,60 do t={t,t} end return cjson.encode(t)",
	"decode spaces":      forever("local s=(' '):rep(2^16)..1", "cjson.decode(s)"),
	"decode numbers":     forever("local s='['..('-1.5,'):rep(9)..'1]'", "cjson.decode(s)"),
	"struct":             forever("", "struct.unpack('>dI4s',struct.pack('>dI4s',1.5,2,'x'))"),
	"struct padding":     forever(big, "struct.pack(big) "),
	"struct long string": forever(big+"big=big..'\\0'", "struct.unpack('s',big)"),
	"msgpack shared":     "local t={} for i=1,9 do t[i]=t end return cmsgpack.pack(t)",
	"msgpack numbers":    forever("local s=('\\1'):rep(7000)", "cmsgpack.unpack(s)"),
	"shared reply":       "local t={} for i=1,60 do t={t,t} end return t",
	"compiling":          forever("local s=('f(function() return {a..b} end) '):rep(30)", "loadstring(s)"),
}

// hungry are scripts that would take far more than the memory allowed.
var hungry = map[string]string{
	"doubling":        forever("local s='x'", "s=s..s"),
	"caught":          forever("local s='x'", "pcall(function() s=s..s end)"),
	"wide concat":     "local s=('x'):rep(2^23) return " + strings.Repeat("s..", 150) + "s",
	"rep":             "return ('x'):rep(1e10)",
	"rep overflow":    "return ('x'):rep(2^12):rep(2^53)",
	"table.concat":    big + "local t={} for i=1,1e5 do t[i]=big end return table.concat(t)",
	"format":          big + "local t={} for i=1,7000 do t[i]=big end return ('%s'):rep(7000):format(unpack(t))",
	"gsub":            big + "return big:gsub('.',big)",
	"encode":          big + "local t={} for i=1,1e5 do t[i]=big end return cjson.encode(t)",
	"decode":          "return cjson.decode('['..('{},'):rep(1e6)..'1]')",
	"struct":          big + "local t={} for i=1,7000 do t[i]=big end return struct.pack(('s'):rep(7000),unpack(t))",
	"msgpack":         big + "local t={} for i=1,1e5 do t[i]=big end return cmsgpack.pack(t)",
	"msgpack tables":  "return cmsgpack.unpack('\\221\\255\\255\\255\\255'..('\\144'):rep(1e6))",
	"list":            forever(many+"local t={}", "t={t,unpack(many)}"),
	"tables":          forever("local t", "t={t}"),
	"sparse indexes":  forever("local t,i={},0", "i=i+6e7 t[i]=i"),
	"closures":        forever("local f", "local g=f f=function() return g end"),
	"command replies": forever(big+"local t={}", "t[#t+1]=redis.call('ECHO',big)"),
	"command args":    big + "local t={} for i=1,7000 do t[i]=big end return redis.call('DEL',unpack(t))",
	"error texts":     forever(big+"local t={}", "t[#t+1]=select(2,pcall(error,big))"),
}

func TestEndlessScriptsRunOutOfWork(t *testing.T) {
	in := usual()
	in.MaxWork = 300_000 // a full budget for each would take minutes under the race detector
	r := NewRunner()
	for name, source := range endless {
		got, work := eval(t, r, source, in)
		if !strings.HasPrefix(got, fmt.Sprintf(outOfWork, in.MaxWork)) || work != in.MaxWork {
			t.Errorf("%s: %.200s after %d instructions", name, got, work)
		}
	}
}

func TestHungryScriptsRunOutOfMemoryBeforeTakingIt(t *testing.T) {
	const ballast = "local ballast=('x'):rep(48*2^20) " // spends most of the budget quickly
	r := NewRunner()
	for name, source := range hungry {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, _ := eval(t, r, ballast+source, usual())
		runtime.ReadMemStats(&after)
		if taken := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.HasPrefix(got, outOfRoom) || taken > 2*64 {
			t.Errorf("%s: %.200s after allocating %d MiB", name, got, taken)
		}
	}
}

func TestFinishedRunsDoNotHoldOnToMemory(t *testing.T) {
	heapMiB := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc >> 20)
	}
	r, before := NewRunner(), heapMiB()
	for depth := 200; depth > 0; depth -= 10 {
		source := fmt.Sprintf("local s=('x'):rep(2^24) local function f(n) return n==0 and #s or 0+f(n-1) end return f(%d)", depth)
		if got, _ := eval(t, r, source, usual()); got != ":16777216" {
			t.Fatal(got)
		}
	}
	if held := heapMiB() - before; held > 80 {
		t.Errorf("the Runner holds %d MiB", held)
	}
	runtime.KeepAlive(r)
}

func TestTheBudgetIsExact(t *testing.T) {
	const source = "local n=0 for i=1,100 do pcall(redis.call,'X') xpcall(error,type) n=n+1 end return n"
	r, in := NewRunner(), usual()
	_, needed := eval(t, r, source, in)
	for in.MaxWork = needed - 400; in.MaxWork < needed; in.MaxWork++ {
		if got, work := eval(t, r, source, in); !strings.HasPrefix(got, fmt.Sprintf(outOfWork, in.MaxWork)) || work != in.MaxWork {
			t.Fatalf("with %d of %d instructions: %s after %d", in.MaxWork, needed, got, work)
		}
	}
	if got, _ := eval(t, r, source, in); got != ":100" {
		t.Errorf("with just enough: %s", got)
	}
	in.MaxWork = 2 * MaxWork
	expect(t, in, [][2]string{{endless["loop"], fmt.Sprintf(outOfWork, MaxWork)}})
}

func TestTheHostsWorkCounts(t *testing.T) {
	calls, in := 0, usual()
	in.Host = hostFunc(func(out []byte, _ [][]byte, _ reply.Protocol) ([]byte, int64) {
		calls++
		return reply.OK(out), MaxWork / 4
	})
	expect(t, in, [][2]string{{forever("", "pcall(redis.pcall,'KEYS','*')"), fmt.Sprintf(outOfWork, MaxWork)}})
	if calls != 4 {
		t.Errorf("%d commands ran, want 4", calls)
	}
}

func TestLargeHonestScriptsFit(t *testing.T) {
	var constants strings.Builder
	for i := range 30_000 {
		fmt.Fprint(&constants, i+1, ",")
	}
	expect(t, usual(), [][2]string{
		{"local t={} for i=1,1e6 do t[i]=i end return #t", ":1000000"},
		{"local t={} for i=1,1e5 do t['k'..i]=i end return t.k99999", ":99999"},
		{"local t={} for i=1,1e5 do t[i]=-i end table.sort(t) return t[1]", ":-100000"},
		{"return #(('x'):rep(2^24)..'y')", ":16777217"},
		{"local t={" + constants.String() + "} return {#t,t[25551],t[30000]}", "[:30000, :25551, :30000]"},
		{"local a=1 return a" + strings.Repeat("+a", 5000), ":5001"},
		{"local a=0 if a==1 then " + strings.Repeat("elseif a==1 then ", 5000) + "else return 7 end", ":7"},
	})
}

func TestRecursionAndNestingEnd(t *testing.T) {
	const (
		compiling = "-ERR Error compiling script (new function): user_script:1: "
		levels    = compiling + "chunk has too many syntax levels"
		overflow  = "-ERR user_script:1: stack overflow"
	)
	wide := "local " + strings.Repeat("a,", 150) + "a "
	in := usual()
	in.MaxReplyBytes = 1 << 20
	expect(t, in, [][2]string{
		{"local function f() return 1+f() end f()", overflow},
		{"local function f() " + wide + "return 1+f() end f()", overflow},
		{"local f local function g() " + wide + "return 1+f() end f=function() return g() end f()", overflow},
		{many + "local function f(...) return 1+f(...) end f(unpack(many))", overflow},
		{"local function f() for _ in f do end end f()", overflow},
		{"return setmetatable({},{__index=function(t,k) return t[k]+1 end}).x", "-ERR C stack overflow"},
		{"local function f() return (('x'):gsub('x',f)) end f()", "-ERR C stack overflow"},
		{"return ('a'):rep(1000):match(('a?'):rep(1000))", "-ERR user_script:1: pattern too complex"},
		{"cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))", "-ERR user_script:1: Found too many nested data structures (1001) at character 1001"},
		{"cjson.encode_max_depth(1e9) local t={} t.t=t cjson.encode(t)", "-ERR user_script:1: Cannot serialise, excessive nesting (1001)"},
		{"local t={} t[1]=t return t", "-ERR script ran, but its reply exceeds the limit of 100 levels of nesting"},
		{"local t={} t.map={[t]=1} return t", "-ERR script ran, but its reply exceeds the limit of 100 levels of nesting"},
		{big + "return {big,big,big,big}", "-ERR script ran, but its reply exceeds the limit of 1048576 bytes"},
		{"local t={} for i=1,60 do t={t,t} end return t", "-ERR script ran, but its reply exceeds the limit of 1048576 bytes"},
		{big + "error(big,0)", "-ERR " + strings.Repeat("x", maxErrorBytes)},
		{"return " + strings.Repeat("{", 100_000) + strings.Repeat("}", 100_000), levels},
		{"return " + strings.Repeat("not ", 60_000) + "1", levels},
		{"if " + strings.Repeat("not ", 60_000) + "a then end", levels},
		{strings.Repeat("do ", 30_000) + strings.Repeat("end ", 30_000), levels},
		{strings.Repeat("return function() ", 10_000) + strings.Repeat("end ", 10_000), levels},
		{strings.Repeat("f(", 80_000) + strings.Repeat(")", 80_000), levels},
		{"return a" + strings.Repeat(".a", 100_000), compiling + "function or expression too complex"},
		{"if a" + strings.Repeat(" or a", 50_000) + " then end", compiling + "function or expression too complex"},
		{"return a" + strings.Repeat("..a", 80_000), compiling + "function or expression too complex"},
		{strings.Repeat("local a ", 201), compiling + "main function has more than 200 local variables"},
		{strings.Repeat(" ", MaxSourceBytes+1), "-ERR script exceeds the limit of 262144 bytes of source"},
	})
}

// BenchmarkEndless spends a whole budget in each way. The prices are right while none takes much longer than the rest.
func BenchmarkEndless(b *testing.B) {
	r := NewRunner()
	for _, scripts := range []map[string]string{endless, hungry} {
		for name, source := range scripts {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					eval(b, r, source, usual())
				}
			})
		}
	}
}

func BenchmarkCompileLargest(b *testing.B) {
	for name, piece := range map[string]string{
		"calls": "f()", "closures": "f(function()end)", "tables": "f{{},{}}", "shared": "do local a f(function() a=a..a end) end ",
		"operators": "a=a%a<a ", "fields": "a=a.a.a.a.a.a.a.a ", "semicolons": ";", "denormals": "a=%de-320 ",
	} {
		var source []byte
		for i := 0; len(source) < MaxSourceBytes-100; i++ {
			source = append(source, strings.ReplaceAll(piece, "%d", fmt.Sprint(i))...)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Level2.Compile(source); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
