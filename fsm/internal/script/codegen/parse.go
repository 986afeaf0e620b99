package codegen

import (
	"errors"
	"fmt"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// Parser turns a chunk into a tree. An error's text is in Lua's form.
type Parser func(Chunk) ([]ast.Stmt, error)

// Parse is the Parser that finds the tokens which Lua 5.1 does.
func Parse(chunk Chunk) ([]ast.Stmt, error) {
	var lexical error
	chunk.Text, lexical = respell(chunk.Text)
	body, err := parse.Parse(strings.NewReader(chunk.Text), chunk.Name)
	syntax, _ := errors.AsType[*parse.Error](err)
	switch {
	case lexical != nil && (syntax == nil || syntax.Pos.Line == parse.EOF): // no error comes before it
		return nil, fmt.Errorf("%s:%w", chunk.Name, lexical)
	case err != nil:
		return nil, syntaxError(chunk, err)
	}
	return body, nil
}

// ParseLoosely is the Parser that leaves the tokens to gopher-lua.
func ParseLoosely(chunk Chunk) ([]ast.Stmt, error) {
	body, err := parse.Parse(strings.NewReader(chunk.Text), chunk.Name)
	if err != nil {
		return nil, syntaxError(chunk, err)
	}
	return body, nil
}

func syntaxError(chunk Chunk, err error) error {
	var syntax *parse.Error
	if !errors.As(err, &syntax) {
		return fmt.Errorf("%s: %w", chunk.Name, err)
	}
	line, near := syntax.Pos.Line, syntax.Token
	if line == parse.EOF {
		line, near = 1+strings.Count(chunk.Text, "\n"), "<eof>"
	}
	return fmt.Errorf("%s:%d: %s near '%.80s'", chunk.Name, line, syntax.Message, near)
}
