package vm

import (
	"reflect"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxFrames      = 20_000  // Lua's own limit on calls in progress
	maxStackValues = 1 << 18 // in all frames together
	maxGoCalls     = 200     // calls from Go back into Lua in progress; Lua's limit on C calls

	maxPinnedBytes = 64 << 20

	// MaxResults is the most values that a library function returns.
	MaxResults = 8000
)

// Thread runs one script at a time. Between runs it keeps only its stacks, so no run can tell what ran before.
type Thread struct {
	workLeft  int64 // below zero once the run is stopped
	bytesLeft int64 // likewise
	maxWork   int64

	state      *lua.LState
	spoiled    bool // the stacks may have grown past their limit, or be in disorder
	pinned     int  // bytes that the stale frames of state may keep alive
	goCalls    int
	caught     *Error // on its way from guard to ProtectedCall
	variables  []*lua.Upvalue
	locals     map[reflect.Type]any
	stringMeta *Table

	// Seed starts the run's random numbers.
	Seed uint64
	// Numerals reads the run's strings as numbers.
	Numerals *Numerals
	// Owner lets the builtins of whoever made the Thread find their way back.
	Owner any
}

// NewThread returns a Thread with room for that many variables: the globals that differ from run to run.
func NewThread(stringMeta *Table, variables int) *Thread {
	t := &Thread{stringMeta: stringMeta, Numerals: CNumerals, locals: map[reflect.Type]any{}}
	for range variables {
		t.variables = append(t.variables, &lua.Upvalue{})
	}
	return t
}

// Run calls f with a fresh budget, and returns the error that ended it, if any.
// A panic that is not a script's error passes through.
func (t *Thread) Run(maxWork int64, f *Function) *Error {
	if t.state == nil {
		t.newState()
	}
	t.maxWork, t.workLeft, t.bytesLeft = maxWork, maxWork, MaxAllocatedBytes
	t.state.Push(guard)
	t.state.Push(f)
	failure := t.protect(0)

	t.state.SetTop(0)
	clear(t.locals)
	for _, variable := range t.variables {
		variable.SetValue(Nil)
	}
	if t.Pin(t.Allocated()); t.spoiled || t.pinned > maxPinnedBytes {
		t.state, t.spoiled, t.pinned = nil, false, 0
	}
	if failure != nil && failure.bug != nil {
		panic(failure.bug)
	}
	return failure
}

// Pin notes memory that the run's functions refer to. gopher-lua never wipes a frame, so a deep one keeps
// its function alive until a run goes as deep again. The stacks are dropped before that adds up.
func (t *Thread) Pin(bytes int) { t.pinned += bytes }

func (t *Thread) newState() {
	t.state = lua.NewState(lua.Options{
		SkipOpenLibs:     true,
		CallStackSize:    maxFrames, // the growing kind of stack reads frames after it has pooled them
		RegistrySize:     1 << 10,
		RegistryGrowStep: 1 << 15,
		RegistryMaxSize:  maxStackValues,
	})
	t.state.SetContext(t)
	installOperators(t.state)
}

// SetVariable gives a variable its value for this run.
func (t *Thread) SetVariable(i int, v Value) { t.variables[i].SetValue(v) }

// Variable is a variable's value.
func (t *Thread) Variable(i int) Value { return t.variables[i].Value() }

// Load makes a function of a compiled chunk, whose upvalues are the variables.
func (t *Thread) Load(chunk *lua.FunctionProto) *Function {
	return &Function{Proto: chunk, Upvalues: t.variables}
}

// Local is this run's own T, which starts as the zero value. Libraries keep their settings in one.
func Local[T any](t *Thread) *T {
	local, found := t.locals[reflect.TypeFor[T]()].(*T)
	if !found {
		local = new(T)
		t.locals[reflect.TypeFor[T]()] = local
	}
	return local
}

// Call calls f and returns its first result.
func (t *Thread) Call(f Value, args ...Value) Value {
	t.state.Push(f)
	for _, arg := range args {
		t.state.Push(arg)
	}
	t.call(len(args), 1)
	result := t.state.Get(-1)
	t.state.Pop(1)
	return result
}

// call calls the function that lies under args values on the stack.
func (t *Thread) call(args, results int) {
	if t.goCalls >= maxGoCalls {
		t.Raise(String("C stack overflow"))
	}
	t.Spend(builtinWork)
	t.goCalls++
	t.state.Call(args, results)
	t.goCalls--
}

// ProtectedCall calls a builtin's first argument with the next args, and leaves the results in place of all its arguments.
// It catches the script's errors, but never the end of a budget.
func (t *Thread) ProtectedCall(args int) (thrown Value, ok bool) {
	t.state.SetTop(1 + args)
	t.state.Insert(guard, 1)
	t.Spend(4 + args/valuesPerWork)
	failure := t.protect(args)
	if failure == nil {
		return Nil, true
	}
	if failure.fatal {
		panic(failure)
	}
	t.Spend(failure.work)
	return failure.Value, false
}

// protect expects guard, a function and its arguments on the stack.
func (t *Thread) protect(args int) *Error {
	goCalls := t.goCalls
	if t.state.PCall(1+args, lua.MultRet, nil) == nil {
		return nil
	}
	failure := t.caught
	t.goCalls, t.caught = goCalls, nil
	if failure == nil { // there was no room for guard itself
		failure = t.overflow()
	}
	return failure
}

// unwind has a stack trace so that gopher-lua builds none: it would write a line for each tail call ever made.
var unwind = &lua.ApiError{Object: Nil, StackTrace: "none"}

// guard stands between PCall and the function called, where it sees a failure while the frames still stand.
var guard = &Function{IsG: true, GFunction: func(state *lua.LState) int {
	t := state.Context().(*Thread)
	defer func() {
		if cause := recover(); cause != nil {
			t.caught = t.explain(cause)
			panic(unwind)
		}
	}()
	t.call(state.GetTop()-1, lua.MultRet)
	return state.GetTop()
}}
