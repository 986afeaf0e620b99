package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Parse reads a scenario. A line is a setting, such as "nodes 5", or a step, such as
// "+250ms crash leader for 2s". A comment runs from # to the end of the line.
func Parse(text string) (Scenario, error) {
	s := defaults()
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if err := s.parseLine(strings.Fields(line)); err != nil {
			return s, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return s, nil
}

func (s *Scenario) parseLine(words []string) error {
	if len(words) == 0 {
		return nil
	}
	if strings.HasPrefix(words[0], "+") {
		step, err := parseStep(words)
		s.Steps = append(s.Steps, step)
		return err
	}
	for _, setting := range s.settings() {
		if setting.name == words[0] {
			return parseFields(setting.name, []field{setting}, words[1:])
		}
	}
	return fmt.Errorf("%q is no setting, and a step starts with its delay, such as +1s", words[0])
}

func parseStep(words []string) (step Step, err error) {
	if len(words) < 2 {
		return step, errors.New("a verb must follow the delay")
	}
	if err := duration("the delay", &step.After, 0).parse(words[0]); err != nil {
		return step, err
	}
	step.Verb, words = Verb(words[1]), words[2:]
	arguments, known := step.arguments()
	if !known {
		return step, fmt.Errorf("%q is no verb", step.Verb)
	}
	if last := len(words) - 1; last > 0 && words[last-1] == step.Verb.spanWord() {
		arguments, words = append(arguments, duration(words[last-1]+" TIME", &step.For, time.Microsecond)), slices.Delete(words, last-1, last)
	}
	err = parseFields(string(step.Verb), arguments, words)
	return step, err
}

func parseFields(of string, fields []field, words []string) error {
	if len(words) != len(fields) {
		var names []string
		for _, f := range fields {
			names = append(names, f.name)
		}
		return fmt.Errorf("%s takes %d values %v, not %d", of, len(fields), names, len(words))
	}
	for i, f := range fields {
		if err := f.parse(words[i]); err != nil {
			return err
		}
	}
	return nil
}

func number(name string, into *int64, least, most int64) field {
	return field{name, func(text string) (err error) {
		if *into, err = strconv.ParseInt(text, 10, 64); err != nil || *into < least || *into > most {
			return fmt.Errorf("%s must be a number from %d to %d, not %q", name, least, most, text)
		}
		return nil
	}, func() string { return strconv.FormatInt(*into, 10) }}
}

func duration(name string, into *time.Duration, least time.Duration) field {
	return field{name, func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil || *into < least {
			return fmt.Errorf("%s must be a duration of at least %v, not %q", name, least, text)
		}
		return nil
	}, func() string { return into.String() }}
}

// word takes one of the choices, or any word if there are none.
func word(name string, into *string, choices []string) field {
	return field{name, func(text string) error {
		if *into = text; choices != nil && !slices.Contains(choices, text) {
			return fmt.Errorf("%s must be one of %v, not %q", name, choices, text)
		}
		return nil
	}, func() string { return *into }}
}

func selector(name string, into *Selector) field {
	choices := []string{Leader, Proposer, Follower, NonVoter, Any, Spare, All, Others, Same}
	for i := range MaxNodes {
		choices = append(choices, NodeName(i))
	}
	return field{name, func(text string) error {
		*into = Selector(text)
		for item := range strings.SplitSeq(text, ",") {
			if err := word(name, new(string), choices).parse(item); err != nil {
				return err
			}
		}
		return nil
	}, func() string { return string(*into) }}
}

// NodeName returns the name of a machine, counting from 0.
func NodeName(index int) string { return fmt.Sprint("n", index+1) }
