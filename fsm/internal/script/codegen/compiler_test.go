package codegen

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	"tally/fsm/internal/script/vm"
)

// Each script returns "right" in Lua 5.1. Were gopher-lua's own compiler to agree on all, this package might go.
func TestWhatGopherLuaMiscompiles(t *testing.T) {
	for name, source := range map[string]string{
		"swap":                  "local a,b='right','wrong' a,b=b,a return b",
		"and into a local":      "local t,x={},'wrong' x=t.missing and 1 return x or 'right'",
		"local not yet visible": "local f='right' local f=function() return f end return f()",
		"call into a parameter": "local function g() return 1 end local function f(a) local b='right' a=(g(2)) return b end return f(1)",
		"call in a last field":  "local function g() return 1 end local t={'a',x=g()} return t[2] or 'right'",
		"break past a closure":  "local f while true do do local x='right' f=function() return x end break end end local y='wrong' return f()",
	} {
		if got := run(t, source); got != vm.String("right") {
			t.Errorf("%s: got %v", name, got)
		}
		stock := lua.NewState(lua.Options{SkipOpenLibs: true})
		if err := stock.DoString(source); err == nil && stock.Get(-1) == vm.String("right") {
			t.Errorf("%s: gopher-lua now gets this right", name)
		}
	}
}

func run(t *testing.T, source string) (result vm.Value) {
	chunk, err := Compile(Chunk{Text: source}, Language{Parse: Parse, Globals: vm.NewLibrary(nil, nil)})
	if err != nil {
		t.Fatal(err)
	}
	failure := vm.NewThread(nil, 0).Run(1000, vm.NewFunction(func(thread *vm.Thread) int {
		result = thread.Call(thread.Load(chunk.Main))
		return 0
	}))
	if failure != nil {
		t.Fatal(failure.Value)
	}
	return result
}
