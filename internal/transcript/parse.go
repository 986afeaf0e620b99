package transcript

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Case is a conversation that starts on a new connection to an empty server.
type Case struct {
	Name  string
	Steps []Step
}

// Step is a command with its reply, or a pause.
type Step struct {
	Line  int      // where it starts, from 1
	Args  []string // nil for a pause
	Want  string   // as client.Value renders it
	Pause time.Duration
}

// Parse reads the text of a .cases file.
func Parse(text string) ([]Case, error) {
	var cases []Case
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		if name, ok := strings.CutPrefix(line, "== "); ok {
			cases = append(cases, Case{Name: name})
			continue
		}
		if line == "" || line[0] == '#' {
			continue
		}
		step, err := parseStep(lines[i:])
		if err == nil && len(cases) == 0 {
			err = errors.New(`a case must first be named with "== "`)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		step.Line = i + 1
		last := &cases[len(cases)-1]
		last.Steps = append(last.Steps, step)
		if step.Args != nil {
			i++
		}
	}
	return cases, nil
}

func parseStep(lines []string) (Step, error) {
	if text, ok := strings.CutPrefix(lines[0], "~ "); ok {
		ms, err := strconv.ParseUint(text, 10, 40)
		return Step{Pause: time.Duration(ms) * time.Millisecond}, err
	}
	command, ok := strings.CutPrefix(lines[0], "> ")
	if !ok {
		return Step{}, fmt.Errorf("%q is not a command, a pause or a comment", lines[0])
	}
	if len(lines) < 2 || !strings.HasPrefix(lines[1], "< ") {
		return Step{}, errors.New("the command has no reply on the next line")
	}
	args, err := Split(command)
	return Step{Args: args, Want: lines[1][len("< "):]}, err
}

// Split cuts a command into words by a shell's rules for quotes and backslashes. Unlike in a shell,
// # starts no comment: BITFIELD's offsets begin with it.
func Split(command string) ([]string, error) {
	var words []string
	var word []byte // nil between words
	var quote byte
	for i := 0; i <= len(command); i++ {
		if quote == 0 && (i == len(command) || command[i] == ' ' || command[i] == '\t') {
			if word != nil {
				words, word = append(words, string(word)), nil
			}
			continue
		}
		if i == len(command) {
			return nil, errors.New("a quote is not closed")
		}
		switch c := command[i]; {
		case quote == 0 && (c == '"' || c == '\''):
			quote, word = c, append([]byte{}, word...)
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && i+1 < len(command) && escapes(quote, command[i+1]):
			i++
			word = append(word, command[i])
		default:
			word = append(word, c)
		}
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

func escapes(quote, next byte) bool {
	return quote == 0 || quote == '"' && (next == '"' || next == '\\')
}
