package stdlib

import (
	"strings"

	"tally/fsm/internal/script/codegen"
	"tally/fsm/internal/script/vm"
)

// compiledBytesPerByte is the memory charged for each byte of source.
const compiledBytesPerByte = 64

func loadString(t *vm.Thread, language codegen.Language) int {
	text := t.CheckString(1)
	return compile(t, language, text, t.OptString(2, text))
}

func load(t *vm.Thread, language codegen.Language) int {
	reader, origin, text := t.CheckFunction(1), t.OptString(2, "=(load)"), t.NewBuffer()
	for piece := t.Call(reader); piece != vm.Nil && piece != vm.String(""); piece = t.Call(reader) {
		more, ok := t.ToString(piece)
		if !ok {
			return t.Return(vm.Nil, vm.String(t.Where(1)+"reader function must return a string"))
		}
		text.Add(more)
	}
	return compile(t, language, text.Value().String(), origin)
}

func compile(t *vm.Thread, language codegen.Language, text, origin string) int {
	t.Spend(codegen.Work(len(text)))
	t.Allocate(compiledBytesPerByte * (16 + min(len(text), codegen.MaxSourceBytes)))
	origin = origin[:min(len(origin), 200)]
	chunk, err := codegen.Compile(codegen.Chunk{Text: text, Name: chunkName(origin), Origin: origin}, language)
	if err != nil {
		return t.Return(vm.Nil, vm.String(err.Error()))
	}
	return t.Return(t.Load(chunk.Main))
}

// chunkName is the short form in which Lua's messages name a chunk.
func chunkName(origin string) string {
	if strings.HasPrefix(origin, "=") || strings.HasPrefix(origin, "@") {
		return origin[1:min(len(origin), 60)]
	}
	end := min(len(origin), 43)
	if lineEnd := strings.IndexAny(origin[:end], "\r\n"); lineEnd >= 0 {
		end = lineEnd
	}
	if end < len(origin) {
		return `[string "` + origin[:end] + `..."]`
	}
	return `[string "` + origin + `"]`
}
