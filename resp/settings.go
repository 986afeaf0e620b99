package resp

import (
	"bytes"
	"slices"
	"strconv"

	"tally/fsm"
	"tally/internal/glob"
	"tally/resp/internal/frame"
)

// maxGlobSteps bounds the work of one command that matches patterns against a fixed list of names.
const maxGlobSteps = 10_000_000

const errGlobWork = "ERR the patterns take more than the limit of 10 million steps to match"

var configCommands = &family{"config", []subcommand{
	{"get", -3, (*conn).getSettings, "Gives the settings whose names fit any of the patterns."},
	{"set", -4, (*conn).refuseSetting, "Is refused, since a node takes its settings from flags."},
}}

// settings lists, by Redis's names, what is true of this node. It holds no secret.
func (c *conn) settings() [][2]string {
	status := c.server.config.Backend.Status()
	return [][2]string{
		{"appendfsync", "always"},
		{"appendonly", "yes"},
		{"cluster-enabled", "no"},
		{"databases", strconv.Itoa(fsm.Databases)},
		{"maxclients", strconv.Itoa(c.server.config.MaxClients)},
		{"maxmemory", strconv.FormatUint(status.MaxMemoryBytes, 10)},
		{"maxmemory-policy", "noeviction"},
		{"notify-keyspace-events", ""},
		{"port", c.port()},
		{"proto-max-bulk-len", strconv.Itoa(frame.MaxCommandBytes)},
		{"save", ""},
		{"timeout", "0"},
	}
}

func (c *conn) port() string {
	_, port := hostAndPort(c.socket.LocalAddr().String())
	return port
}

func (c *conn) getSettings(args [][]byte) {
	names := newNameFilter(args[2:])
	var found []string
	for _, setting := range c.settings() {
		if names.matches(setting[0]) {
			found = append(found, setting[:]...)
		}
	}
	if names.exhausted() {
		c.fail(errGlobWork)
		return
	}
	c.pairs(found)
}

func (c *conn) refuseSetting([][]byte) {
	c.fail("ERR CONFIG SET is not supported: change the node's flags and restart it")
}

// A nameFilter matches lower-case names against patterns in any letter case.
type nameFilter struct {
	patterns  [][]byte
	stepsLeft int64
}

// newNameFilter changes the patterns in place.
func newNameFilter(patterns [][]byte) *nameFilter {
	for _, pattern := range patterns {
		copy(pattern, bytes.ToLower(pattern))
	}
	return &nameFilter{patterns: patterns, stepsLeft: maxGlobSteps}
}

func (f *nameFilter) matches(name string) bool {
	text := []byte(name)
	return slices.ContainsFunc(f.patterns, func(pattern []byte) bool {
		matched, _ := glob.MatchWithin(pattern, text, &f.stepsLeft)
		return matched
	})
}

func (f *nameFilter) exhausted() bool { return f.stepsLeft < 0 }
