package main

import (
	"regexp"
	"testing"

	"tally/cmd/tally/internal/admin"
)

func TestVerifySaysWhatDiffers(t *testing.T) {
	for want, member := range map[string]admin.Digest{
		"^different data at log index 7 on b$":                       {Verdict: admin.Differs},
		"^a different configuration .* on b: .*empty data directory": {Verdict: admin.Differs, ConfigurationDiffers: true},
		"^different data .* on b; a different configuration":         {Verdict: admin.Differs, ConfigurationDiffers: true, DataDiffers: true},
	} {
		member.Name = "b"
		got := disagreement(admin.Verification{Index: 7, Members: []admin.Digest{{Name: "a", Verdict: admin.Agrees}, member}})
		if got.status != statusMismatch || !regexp.MustCompile(want).MatchString(got.Error()) {
			t.Errorf("got status %d and %q, want %q", got.status, got, want)
		}
	}
}
