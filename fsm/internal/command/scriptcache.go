package command

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"slices"

	"tally/fsm/internal/script"
)

// poolLimits bounds each of the cache's two pools. Scripts from SCRIPT LOAD and scripts from EVAL are limited apart,
// so that a client that builds a new source for every call cannot push out what others have loaded.
type poolLimits struct{ count, sourceBytes, compiledBytes int }

const evictionWork = 250 // to pass over a full pool

const shaDigits = 2 * sha1.Size

type scriptSHA [sha1.Size]byte

func shaOf(source []byte) scriptSHA { return sha1.Sum(source) }

// parseSHA gives zeros for what is not a SHA-1.
func parseSHA(digits []byte) (sha scriptSHA, ok bool) {
	if len(digits) != shaDigits {
		return scriptSHA{}, false
	}
	if _, err := hex.Decode(sha[:], digits); err != nil {
		return scriptSHA{}, false
	}
	return sha, true
}

// CachedScript is a script as a snapshot holds it.
type CachedScript struct {
	Source []byte
	Loaded bool // by SCRIPT LOAD
}

type cacheEntry struct {
	CachedScript
	sha     scriptSHA
	program *script.Program
}

// ScriptCache is the replicated cache of scripts. A full pool drops the script that was used longest ago.
// The zero value is empty.
type ScriptCache struct {
	bySHA map[scriptSHA]*cacheEntry
	byUse []*cacheEntry // the same entries, the latest last
}

// Len counts the scripts.
func (s *ScriptCache) Len() int { return len(s.byUse) }

// List gives the scripts in the order in which Restore must be given them. Later changes don't affect it.
func (s *ScriptCache) List() []CachedScript {
	scripts := make([]CachedScript, len(s.byUse))
	for i, entry := range s.byUse {
		scripts[i] = entry.CachedScript
	}
	return scripts
}

// Restore adds a copy of a script that List gave.
func (s *ScriptCache) Restore(rules *Rules, saved CachedScript) (err error) {
	if s.use(rules, shaOf(saved.Source), saved.Loaded) == nil {
		_, err = s.add(rules, saved.Source, saved.Loaded)
	}
	return err
}

// Recompile compiles every script under other rules, and drops those that fail or no longer fit.
func (s *ScriptCache) Recompile(rules *Rules) {
	scripts := s.List()
	*s = ScriptCache{}
	for _, saved := range scripts {
		_ = s.Restore(rules, saved) // its callers get NOSCRIPT, and then the error from their EVAL
	}
}

// checkpoint gives a function that takes back what running scripts does to the cache from now on.
func (s *ScriptCache) checkpoint() (undo func()) {
	saved := slices.Clone(s.byUse)
	return func() {
		clear(s.bySHA)
		for _, entry := range saved {
			s.bySHA[entry.sha] = entry
		}
		s.byUse = saved
	}
}

func (s *ScriptCache) has(sha scriptSHA) bool { return s.bySHA[sha] != nil }

// use gives a cached script, or nil. loaded moves it to the pool of SCRIPT LOAD.
func (s *ScriptCache) use(rules *Rules, sha scriptSHA, loaded bool) *cacheEntry {
	entry := s.bySHA[sha]
	if entry == nil {
		return nil
	}
	// The scripts in use are near the end.
	last := len(s.byUse) - 1
	at := last
	for s.byUse[at] != entry {
		at--
	}
	copy(s.byUse[at:], s.byUse[at+1:])
	s.byUse[last] = entry
	if loaded && !entry.Loaded {
		entry.Loaded = true
		s.trim(rules.scripts, loaded)
	}
	return entry
}

func (s *ScriptCache) add(rules *Rules, source []byte, loaded bool) (*cacheEntry, error) {
	program, err := rules.lua.Compile(source)
	if err != nil {
		return nil, err
	}
	if s.bySHA == nil {
		s.bySHA = map[scriptSHA]*cacheEntry{}
	}
	entry := &cacheEntry{CachedScript{bytes.Clone(source), loaded}, shaOf(source), program}
	s.bySHA[entry.sha], s.byUse = entry, append(s.byUse, entry)
	s.trim(rules.scripts, loaded)
	return entry, nil
}

func (s *ScriptCache) trim(limits poolLimits, loaded bool) {
	left := limits
	for at := len(s.byUse) - 1; at >= 0; at-- {
		entry := s.byUse[at]
		if entry.Loaded != loaded {
			continue
		}
		left = poolLimits{left.count - 1, left.sourceBytes - len(entry.Source), left.compiledBytes - entry.program.Bytes()}
		if min(left.count, left.sourceBytes, left.compiledBytes) < 0 {
			delete(s.bySHA, entry.sha)
			s.byUse = slices.Delete(s.byUse, at, at+1)
		}
	}
}
