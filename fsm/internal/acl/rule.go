package acl

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// A refusal says why a rule can't be applied. Where Redis has a text for that, it is Redis's.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errSyntax        refusal = "Syntax error"
	errUnknownName   refusal = "Unknown command or category name in ACL"
	errBadHash       refusal = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errNoSuchSecret  refusal = "The password you are trying to remove from the user does not exist"
	errAfterAllKeys  refusal = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
	errChannels      refusal = "Channel patterns are not supported: the only channels are Sentinel's, so allow or deny @pubsub"
	errSelectors     refusal = "Selectors are not supported"
	errPayloadChecks refusal = "Payload checks are not supported, since there is no RESTORE"
)

// A Rule is one argument of ACL SETUSER, whose syntax has been checked.
type Rule struct {
	text  string // with a hash in place of a password
	apply func(u *User) error
}

// String is the rule as it may be stored: a password has become its hash.
func (r Rule) String() string { return r.text }

// ParseRule reads a rule. isCommand says whether a name in lower case is that of a command or a subcommand.
func ParseRule(text []byte, isCommand func(name string) bool) (Rule, error) {
	if len(text) == 0 {
		return Rule{apply: func(*User) error { return nil }}, nil
	}
	switch text[0] {
	case '>':
		return passwordRule(true, sha256.Sum256(text[1:])), nil
	case '<':
		return passwordRule(false, sha256.Sum256(text[1:])), nil
	case '#', '!':
		return parseHashRule(text)
	case '(':
		return Rule{}, errSelectors
	}
	if len(text) > maxRuleBytes {
		return Rule{}, refusal(fmt.Sprintf("A rule is limited to %d bytes", maxRuleBytes))
	}
	switch text[0] {
	case '~', '%':
		return parsePatternRule(text)
	case '+', '-':
		return parseCommandRule(strings.ToLower(string(text)), isCommand)
	}
	return parseWord(strings.ToLower(string(text)))
}

func parseWord(word string) (Rule, error) {
	always := func(change func(u *User)) (Rule, error) {
		return Rule{word, func(u *User) error { change(u); return nil }}, nil
	}
	switch word {
	case "on", "off":
		return always(func(u *User) { u.enabled = word == "on" })
	case "nopass", "resetpass":
		return always(func(u *User) { u.passwords, u.anyPassword = nil, word == "nopass" })
	case "allkeys":
		return parsePatternRule([]byte("~*"))
	case "resetkeys":
		return always(func(u *User) { u.patterns = nil })
	case "allcommands":
		return parseCommandRule("+@all", nil)
	case "nocommands":
		return parseCommandRule("-@all", nil)
	case "reset":
		return always(func(u *User) { *u = User{name: u.name, id: u.id} })
	case "allchannels", everyChannel: // which every user has
		return always(func(*User) {})
	case "clearselectors":
		return Rule{}, errSelectors
	case "sanitize-payload", "skip-sanitize-payload":
		return Rule{}, errPayloadChecks
	}
	if word == "resetchannels" || word[0] == '&' {
		return Rule{}, errChannels
	}
	return Rule{}, errSyntax
}

func parseHashRule(text []byte) (Rule, error) {
	hash, err := hex.DecodeString(string(text[1:]))
	if err != nil || len(hash) != sha256.Size || bytes.ContainsAny(text, "ABCDEF") {
		return Rule{}, errBadHash
	}
	return passwordRule(text[0] == '#', passwordHash(hash)), nil
}

func passwordRule(add bool, hash passwordHash) Rule {
	if !add {
		return Rule{"!" + hash.String(), func(u *User) error {
			at := slices.Index(u.passwords, hash)
			if at < 0 {
				return errNoSuchSecret
			}
			u.passwords = slices.Delete(u.passwords, at, at+1)
			return nil
		}}
	}
	return Rule{"#" + hash.String(), func(u *User) error {
		if u.anyPassword = false; !slices.Contains(u.passwords, hash) {
			u.passwords = append(u.passwords, hash)
		}
		return within(len(u.passwords), maxPasswords, "passwords")
	}}
}

func within(count, limit int, what string) error {
	if count > limit {
		return refusal(fmt.Sprintf("A user is limited to %d %s", limit, what))
	}
	return nil
}

func parsePatternRule(text []byte) (Rule, error) {
	letters, glob, found := bytes.Cut(text, []byte("~"))
	access, known := map[string]Access{
		"": ReadWrite, "%R": Read, "%W": Write, "%RW": ReadWrite, "%WR": ReadWrite,
	}[strings.ToUpper(string(letters))]
	if !found || !known || bytes.ContainsAny(glob, " \t\r\n\v\f\x00") {
		return Rule{}, errSyntax
	}
	added := newPattern(access, glob)
	return Rule{added.String(), func(u *User) error { return u.addPattern(added) }}, nil
}

func (u *User) addPattern(added pattern) error {
	at := slices.IndexFunc(u.patterns, func(p pattern) bool { return bytes.Equal(p.glob, added.glob) })
	switch {
	case len(u.patterns) == 1 && u.patterns[0].grantsEverything() && !added.grantsEverything():
		return errAfterAllKeys
	case at >= 0:
		u.patterns[at].access |= added.access
	default:
		at, u.patterns = len(u.patterns), append(u.patterns, added)
	}
	if u.patterns[at].grantsEverything() {
		u.patterns = u.patterns[at : at+1]
	}
	return within(len(u.patterns), maxPatterns, "key patterns")
}

func parseCommandRule(text string, isCommand func(name string) bool) (Rule, error) {
	added := commandRule{allow: text[0] == '+', name: text[1:]}
	if added.name == "@all" {
		return Rule{text, func(u *User) error {
			u.allCommands, u.commands = added.allow, nil
			return nil
		}}, nil
	}
	if category, ok := strings.CutPrefix(added.name, "@"); ok {
		if added.category = Category(category); added.category == 0 {
			return Rule{}, errUnknownName
		}
	} else if !isCommand(added.name) {
		return Rule{}, errUnknownName
	}
	// Dropping the rules that this one overrides bounds their number by that of the names.
	return Rule{text, func(u *User) error {
		u.commands = append(slices.DeleteFunc(u.commands, func(r commandRule) bool { return added.names(r.name) }), added)
		return nil
	}}, nil
}

// Masked gives an argument of ACL SETUSER without a password or its hash, for the audit trail.
func Masked(rule []byte) string {
	switch {
	case bytes.HasPrefix(rule, []byte(">")), bytes.HasPrefix(rule, []byte("#")):
		return ">(password)"
	case bytes.HasPrefix(rule, []byte("<")), bytes.HasPrefix(rule, []byte("!")):
		return "<(password)"
	}
	return string(rule)
}
