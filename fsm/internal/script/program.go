// Package script compiles and runs Redis's Lua scripts, with the same result and cost on every replica.
package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"tally/fsm/internal/script/codegen"
)

// The limits of one script.
const (
	MaxSourceBytes = codegen.MaxSourceBytes
	MaxWork        = 10_000_000 // instructions
)

// Program is a compiled script. It is immutable, so Runners may share it.
type Program struct {
	dialect  *Dialect
	compiled codegen.Compiled
	sha      string
	readOnly bool
	allowOOM bool
}

// Compile checks and compiles a script. An error's text is the whole Redis error.
func (d *Dialect) Compile(source []byte) (*Program, error) {
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("ERR script exceeds the limit of %d bytes of source", MaxSourceBytes)
	}
	p := &Program{dialect: d, sha: sha1Hex(source)}
	body, err := p.readShebang(string(source))
	if err != nil {
		return nil, err
	}
	p.compiled, err = codegen.Compile(codegen.Chunk{Text: body, Name: "user_script", Origin: "@user_script"}, d.language)
	if err != nil {
		return nil, fmt.Errorf("ERR Error compiling script (new function): %w", err)
	}
	return p, nil
}

// CompileWork is what Compile costs for a source of that size, in instructions, whether or not it succeeds.
func CompileWork(sourceBytes int) int64 { return int64(codegen.Work(sourceBytes)) }

// Bytes is about the memory that the program takes, and the same on every replica.
func (p *Program) Bytes() int { return p.compiled.Bytes }

// SHA is the SHA-1 of the source, in lower-case hex.
func (p *Program) SHA() string { return p.sha }

// ReadOnly reports whether the shebang line has the flag no-writes.
func (p *Program) ReadOnly() bool { return p.readOnly }

// AllowOOM reports whether the shebang line lets the script start on a node that is out of memory.
func (p *Program) AllowOOM() bool { return p.allowOOM || p.readOnly }

// readShebang takes the flags from a first line such as "#!lua flags=no-writes".
// The body keeps that line's break, so that line numbers hold.
func (p *Program) readShebang(source string) (body string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return source, nil
	}
	line, _, found := strings.Cut(source, "\n")
	if !found {
		return "", errors.New("ERR Invalid script shebang")
	}
	words := strings.Fields(line)
	if words[0] != "#!lua" {
		return "", fmt.Errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, option := range words[1:] {
		flags, found := strings.CutPrefix(option, "flags=")
		if !found {
			return "", fmt.Errorf("ERR Unknown lua shebang option: %s", option)
		}
		if flags == "" {
			continue
		}
		for flag := range strings.SplitSeq(flags, ",") {
			switch flag {
			case "no-writes":
				p.readOnly = true
			case "allow-oom":
				p.allowOOM = true
			case "allow-stale", "no-cluster", "allow-cross-slot-keys": // no replica is stale, and there are no slots
			default:
				return "", fmt.Errorf("ERR Unexpected flag in script shebang: %s", flag)
			}
		}
	}
	return source[len(line):], nil
}

func sha1Hex(text []byte) string {
	sum := sha1.Sum(text)
	return hex.EncodeToString(sum[:])
}
