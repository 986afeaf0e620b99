// Package e2e checks Tally's promises on real processes, through the ports and
// commands that users have.
//
// A test that requires clients to see no error runs alone, because that promise
// holds only while a leader is back within the request timeout. The rest run in
// parallel.
package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const clientsPerNode = 4

// expect runs a command and requires its reply to render as want. Of an error,
// want may be just the start.
func expect(t *testing.T, conn *client.Conn, want string, args ...string) client.Value {
	t.Helper()
	value, err := conn.Do(args...)
	if err != nil && rig.ErrorCode(err) == "" {
		t.Fatalf("%.80q: %v", args, err)
	}
	if got := value.String(); got != want && (err == nil || !strings.HasPrefix(got, want)) {
		t.Fatalf("%.80q gave %.200s, want %s", args, got, want)
	}
	return value
}

// expectMentions requires text to hold each of words, in any case.
func expectMentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			t.Errorf("%q is not mentioned in:\n%s", word, text)
		}
	}
}

// expectStop requires a process to have ended with that status and one last
// line that mentions words.
func expectStop(t *testing.T, result rig.Result, code int, words ...string) {
	t.Helper()
	_, reason, _ := strings.Cut(result.Stderr, "tally: error: ")
	if result.Code != code || strings.Count(reason, "\n") != 1 || strings.Contains(result.Stderr, "goroutine ") {
		t.Fatalf("want status %d and one last line with the reason, got %v", code, result)
	}
	t.Log(strings.TrimSpace(reason))
	expectMentions(t, reason, words...)
}

// expectFailure requires an operator's command to have failed, mentioning words.
func expectFailure(t *testing.T, result rig.Result, words ...string) {
	t.Helper()
	if result.Code <= 0 {
		t.Fatalf("want a failure that mentions %q, got %v", words, result)
	}
	expectMentions(t, result.Stdout+result.Stderr, words...)
}

// waitRole waits until `member list` gives a member one of these roles.
func waitRole(t *testing.T, through *rig.Node, name string, roles ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%s to be %v", name, roles), func() error {
		table := through.CLI("member", "list").Stdout
		for _, role := range roles {
			if rows := memberRows(table, name); len(rows) == 1 && rows[0][1] == role {
				return nil
			}
		}
		return errors.New(table)
	})
}

// memberRows returns the cells of the rows with that name.
func memberRows(table, name string) (rows [][]string) {
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) > 1 && cells[0] == name {
			rows = append(rows, cells)
		}
	}
	return rows
}

// expectAgreement requires `tally verify` to pass. It waits only for members that don't answer yet.
func expectAgreement(t *testing.T, through *rig.Node) {
	t.Helper()
	const exitNoAnswer = 7
	rig.Eventually(t, "every member to answer", func() error {
		result := through.CLI("verify")
		if result.Code == exitNoAnswer {
			return errors.New(result.String())
		} else if result.Code != 0 {
			t.Fatalf("tally verify through %s: %v", through.Name, result)
		}
		return nil
	})
}
