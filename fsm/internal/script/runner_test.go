package script

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"tally/internal/reply"
)

const limiter = "local n=redis.call('INCR',KEYS[1]) if n==1 then redis.call('EXPIRE',KEYS[1],ARGV[1]) end return n"

// meddlers try to leave something behind, or to see what an earlier script left.
var meddlers = []string{
	"getmetatable('').__index={}", "getmetatable('').__index.len=nil", "rawset(string,'x',1)", "rawset(getmetatable(_G),'__index',nil)",
	"setmetatable(cjson,{__index=type})", "table.insert(redis,1)", "KEYS[1],ARGV[5]=1,2 setmetatable(KEYS,{})", "redis.setresp(3) error('x')",
	"math.randomseed(7) math.random()", "cjson.encode_number_precision(2) cjson.decode_array_with_array_mt(true) getmetatable(cjson.decode('[]')).x=1",
	"local function f(...) return 1+f(1,...) end pcall(f) pcall(f) return 1",
	"local n=0 local function f() local " + strings.Repeat("a,", 127) + "a n=n+1 return 1+f() end pcall(f) pcall(f) return n",
	"local n=0 local function f() n=n+1 pcall(f) end f() return n",
	"return {('x'):len(),string.x,KEYS,ARGV,true,math.random(1e9),cjson.encode(1/3),tostring({}),tostring(type),gcinfo()}",
	"local t={} for _,l in ipairs{_G,redis,string,math,table,bit,cjson} do for k in pairs(l) do t[#t+1]=k end end return t",
}

func everyKindOfScript(t *testing.T) []string {
	return slices.Concat(corpus(t), meddlers, slices.Sorted(maps.Values(endless)))
}

func TestAUsedRunnerEqualsAFreshOne(t *testing.T) {
	g, used, scripts := generator{Rand: seeded(t)}, NewRunner(), everyKindOfScript(t)
	for range 500 {
		source := g.pick(g.program(), g.pick(meddlers...), g.pick(scripts...), g.pick(scripts...))
		in := usual()
		in.Seed, in.MaxWork = g.Uint64N(3), 1+g.Int64N(1<<g.IntN(19)) // so that runs stop anywhere
		got, gotWork := eval(t, used, source, in)
		if want, wantWork := eval(t, NewRunner(), source, in); got != want || gotWork != wantWork {
			t.Fatalf("%s\n used: %.300s after %d\nfresh: %.300s after %d", source, got, gotWork, want, wantWork)
		}
	}
}

// Log entries are replayed by later builds and on other CPUs, so neither replies nor prices may drift.
// After a change to the test scripts alone, take the new digest. Any other change needs a feature level.
func TestRepliesAndPricesNeverChange(t *testing.T) {
	for dialect, want := range map[*Dialect]string{Level1: "de95faef7b49176e", Level2: "48f987da08db8dac"} {
		digest, r, in := sha256.New(), NewRunner(), usual()
		in.MaxWork = 100_000
		for _, source := range everyKindOfScript(t) {
			if dialect == Level1 && (strings.Contains(source, "struct.") || strings.Contains(source, "cmsgpack.")) {
				continue // so that its digest stays that of release 1
			}
			got, work := evalIn(t, dialect, r, source, in)
			fmt.Fprintln(digest, got, work)
		}
		if got := fmt.Sprintf("%x", digest.Sum(nil)[:8]); got != want {
			t.Errorf("digest %s, want %s", got, want)
		}
	}
}

// The race detector would see a write to anything that Runners share.
func TestRunnersShareNothingWritable(t *testing.T) {
	var programs []*Program
	for _, source := range slices.Concat(corpus(t), meddlers) {
		if p, err := Level2.Compile([]byte(source)); err == nil {
			programs = append(programs, p)
		}
	}
	var replies [2][]byte
	var runners sync.WaitGroup
	for i := range replies {
		runners.Go(func() {
			r := NewRunner()
			for _, p := range programs {
				replies[i], _ = r.Run(replies[i], p, usual())
			}
		})
	}
	runners.Wait()
	if !slices.Equal(replies[0], replies[1]) {
		t.Error("two Runners gave different replies")
	}
}

func TestAPanicOfTheHostPassesThroughPcall(t *testing.T) {
	r, in := NewRunner(), usual()
	in.Host = hostFunc(func([]byte, [][]byte, reply.Protocol) ([]byte, int64) { panic("broken handler") })
	func() {
		defer func() {
			if cause := recover(); cause != "broken handler" {
				t.Errorf("recovered %v", cause)
			}
		}()
		eval(t, r, "pcall(pcall,redis.call,'X') return 1", in)
	}()
	if got, _ := eval(t, r, limiter, usual()); got != ":1" {
		t.Errorf("afterwards: %s", got)
	}
}

func TestRandomNumbersFollowTheSeed(t *testing.T) {
	r, in, seen := NewRunner(), usual(), map[string]bool{}
	for in.Seed = range 100 {
		got, _ := eval(t, r, "return math.random(2^30)", in)
		seen[got] = true
	}
	if len(seen) != 100 {
		t.Errorf("100 seeds gave %d numbers", len(seen))
	}
}

func TestShebangFlags(t *testing.T) {
	for source, want := range map[string][2]bool{
		"return 1": {}, "#!lua\n": {}, "#!lua flags=allow-oom\n": {false, true}, "#!lua flags=no-cluster,no-writes\r\n": {true, true},
	} {
		p, err := Level2.Compile([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]bool{p.ReadOnly(), p.AllowOOM()}; got != want {
			t.Errorf("%q: read-only and allow-oom are %v, want %v", source, got, want)
		}
	}
}

// These are newer than the Redis that tests compare with, or differ from it on purpose.
func TestRepliesThatRedis7CannotConfirm(t *testing.T) {
	const compiling = "-ERR Error compiling script (new function): "
	expect(t, usual(), [][2]string{
		{"local t={} for i,n in ipairs{0.1,1/3,1e18,1e19,2^63,1e-6,1e-7,1.5e-4,0.1+0.2,-0,1e300,123456.12345678} do t[i]=redis.call('ECHO',n) end return t",
			`["0.1", "0.3333333333333333", "1000000000000000000", "1e+19", "9223372036854776000", "0.000001", "1e-7", "0.00015", "0.30000000000000004", "0", "1e+300", "1.2345612345678e+5"]`},
		{"local zero=0 return {tostring(-100*zero),tostring(1/(-100*zero)),tostring(-zero)}", `["0", "inf", "-0"]`},
		{"return {{double=0.1},{double=0/0},{double=-0}}", `["0.1", "nan", "-0"]`},
		{"return {2^63,-2^64,1/0,string.format('%d',1e30)}", `[:9223372036854775807, :-9223372036854775808, :9223372036854775807, "9223372036854775807"]`},
		{"local nan=0/0 return {tostring(nan),tostring(-nan),string.format('%f',-nan),bit.tobit(nan)}", `["-nan", "-nan", "-nan", :0]`},
		{"local a,b={},{} return {tostring(b),tostring(a),tostring(b),tostring(type),tostring(cjson.null)}",
			`["table: 00000001", "table: 00000002", "table: 00000001", "function: 00000003", "userdata: NULL"]`},
		{"error(type)", "-ERR function"},
		{"error({})", "-ERR unknown error"},
		{"return cjson.encode({z=1,a=2,m=3})", `"{\"z\":1,\"a\":2,\"m\":3}"`},
		{"cjson.decode_array_with_array_mt(true) return cjson.encode(cjson.decode('[[],{}]'))", `"[[],{}]"`},
		{"return {redis.REDIS_VERSION,redis.REDIS_VERSION_NUM}", `["8.8.0", :526336]`},
		{"redis.log(9,'x')", "-ERR Invalid log level."},
		{"getmetatable('').__index=nil", "-ERR user_script:1: Attempt to modify a readonly table"},
		{"local n=0 for _,name in ipairs{'os','io','debug','coroutine','require','dofile','loadfile','print','setfenv','getfenv','newproxy'} do " +
			"n=n+(rawget(_G,name) and 1 or 0) end return n", ":0"},
		{`redis.setresp(3) local r=redis.call('RAW','*6\r\n#t\r\n,1.5\r\n(12\r\n=5\r\ntxt:a\r\n~1\r\n:4\r\n-ERR x\r\n') ` +
			"return {r[1],r[2].double*2,r[3].big_number,r[4].verbatim_string.format,r[4].verbatim_string.string,r[5].set[4],r[6].err}",
			`[:1, :3, "12", "txt", "a", :1, "ERR x"]`},
		{"return 1+", compiling + "user_script:1: syntax error near '<eof>'"},
		{"\nlocal 1", compiling + "user_script:2: syntax error near '1'"},
		{"goto done ::done::", compiling + "user_script:1: goto and labels are not part of Lua 5.1"},
		{"break", compiling + "user_script:1: no loop to break"},
	})
}

// FuzzScript wants one well-formed reply, no panic, and the same outcome from a second run.
func FuzzScript(f *testing.F) {
	for _, source := range corpus(f) {
		f.Add(source)
	}
	r, in := NewRunner(), usual()
	in.MaxWork = 20_000
	in.Host = hostFunc(func(out []byte, args [][]byte, _ reply.Protocol) ([]byte, int64) { return reply.Bulk(out, args[0]), 1 })
	f.Fuzz(func(t *testing.T, source string) {
		first, firstWork := eval(t, r, source, in)
		if second, secondWork := eval(t, r, source, in); first != second || firstWork != secondWork {
			t.Errorf("%.300s after %d, then %.300s after %d", first, firstWork, second, secondWork)
		}
	})
}

// fuzzTwoStrings runs a script that returns 1 unless a property fails for its two arguments.
func fuzzTwoStrings(f *testing.F, source string, seeds ...[2]string) {
	for _, seed := range seeds {
		f.Add(seed[0], seed[1])
	}
	r := NewRunner()
	f.Fuzz(func(t *testing.T, a, b string) {
		in := Invocation{Args: [][]byte{[]byte(a), []byte(b)}, MaxWork: 100_000}
		if got, work := eval(t, r, source, in); got != ":1" && work < in.MaxWork {
			t.Errorf("%.300s", got)
		}
	})
}

func FuzzPattern(f *testing.F) {
	fuzzTwoStrings(f, `local s,p=unpack(ARGV)
		local ok,first,last=pcall(string.find,s,p)
		if ok and first then assert(first>=1 and last<=#s and first<=last+1) end
		local ok,same=pcall(string.gsub,s,p,'%0')
		assert(not ok or same==s)
		pcall(function() for _ in s:gmatch(p) do end end)
		return 1`,
		[2]string{"key:12", "^(%w+):(%d-)$"}, [2]string{"a(b)a", "()(a)%b()%2"}, [2]string{"a]", "%f[^]%s-]+[%"})
}

func FuzzJSON(f *testing.F) {
	fuzzTwoStrings(f, `assert(cjson.decode(cjson.encode(ARGV[2]))==ARGV[2])
		local ok,text=pcall(function() return cjson.encode(cjson.decode(ARGV[1])) end)
		assert(not ok or cjson.encode(cjson.decode(text))==text)
		return 1`,
		[2]string{`{"a":[1,-2.5e3,null,true]}`, "\x00\"/"}, [2]string{`"\ud83d\ude00\n"`, "\xff"}, [2]string{"[0x1p2,-inf,1e", ""})
}

func FuzzFormat(f *testing.F) {
	fuzzTwoStrings(f, `local layout,value=unpack(ARGV)
		assert(loadstring('return '..string.format('%q',value))()==value)
		local n=tonumber(value)
		assert(n~=n or not n or tonumber(string.format('%.17g',n))==n)
		pcall(string.format,layout,value,value,value)
		return 1`,
		[2]string{"%-+5.2f %#x %q", "1.5"}, [2]string{"%05.1s%%%c%", "a\n\x00"}, [2]string{"%#.0g %99.99e", "1e-320"})
}

func BenchmarkLimiter(b *testing.B) {
	p, err := Level2.Compile([]byte(limiter))
	if err != nil {
		b.Fatal(err)
	}
	r, in := NewRunner(), usual()
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		out, _ = r.Run(out[:0], p, in)
	}
}
