package script

import (
	"tally/fsm/internal/script/cjson"
	"tally/fsm/internal/script/cmsgpack"
	"tally/fsm/internal/script/codegen"
	"tally/fsm/internal/script/stdlib"
	"tally/fsm/internal/script/structs"
	"tally/fsm/internal/script/vm"
)

// Dialect is the Lua of one feature level: how text is read, and which libraries there are.
// It is immutable, and shared by all Programs and Runners.
type Dialect struct {
	language codegen.Language
	numerals *vm.Numerals
}

// The dialects.
var (
	// Level1 keeps the ways in which gopher-lua's lexer and Go's strconv differ from Lua's and C's.
	Level1 = newDialect(codegen.ParseLoosely, vm.GoNumerals, map[string]vm.Value{"redis": redisLibrary, "cjson": cjson.Library})
	// Level2 reads escapes, numbers, comments and spaces as Redis does, and has its libraries for binary data.
	Level2 = newDialect(codegen.Parse, vm.CNumerals, map[string]vm.Value{
		"redis": redisLibrary, "cjson": cjson.Library, "struct": structs.Library, "cmsgpack": cmsgpack.Library,
	})
)

// variables are the globals that differ from run to run.
var variables = []string{"KEYS", "ARGV"}

func newDialect(parse codegen.Parser, numerals *vm.Numerals, libraries map[string]vm.Value) *Dialect {
	return &Dialect{stdlib.NewLanguage(parse, libraries, variables...), numerals}
}
