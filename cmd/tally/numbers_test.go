package main

import (
	"strings"
	"testing"
)

func TestPlainSizesAreRead(t *testing.T) {
	for text, want := range map[string]byteSize{
		"0": 0, "0GB": 0, "0.0GB": 0, "1024": 1024, "7B": 7, "512MiB": 512 << 20, " 512 mib\r": 512 << 20, "2Gi": 2 << 30, "2G": 2e9, "2GB": 2e9,
		"1.5GB": 1.5e9, ".5GiB": 1 << 29, "0.125GiB": 1 << 27, "1.25kb": 1250, "1024.125KiB": 1<<20 + 128,
	} {
		var got byteSize
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestDoubtfulSizesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"1,5GB": "comma", "1,500MB": "comma", "1,000": "comma", "1.500GB": "thousands", "0.5": "give a unit", "1.000": "give a unit",
		"1.5B": "give a unit", "0.0001KB": "less than a byte", "8EiB": "too large", "99999999999999999999": "too large",
		"": "not a size", "GB": "not a size", "-1": "not a size", "50%": "not a size", "1e9": "not a size", "1 500MB": "not a size",
		"1.2.3GB": "not a size", "1.GB": "not a size", "1_000": "not a size", "2 gigs": "not a size",
	} {
		var got byteSize
		if err := got.UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %d, %v; want %q", text, got, err, want)
		}
	}
}

func TestDoubtfulNumbersAreRefusedInFlagsAndVariables(t *testing.T) {
	for _, c := range []struct{ command, flag, value string }{
		{"serve", "max-memory", "1,5GB"}, {"serve", "min-free-disk", "0.5"}, {"serve", "max-clients", "010"}, {"serve", "max-clients", "1,000"},
		{"serve", "request-timeout", "2,5s"}, {"serve", "request-timeout", "3"}, {"export", "db", "010"}, {"dev", "port", "07000"},
		{"bench", "keys", "1.000"},
	} {
		t.Run(c.flag+"="+c.value, func(t *testing.T) {
			refused := func(args ...string) {
				t.Helper()
				if _, err := parse(t.Context(), args); err == nil || !strings.Contains(err.Error(), "--"+c.flag) {
					t.Errorf("%q gave %v", args, err)
				}
			}
			refused(c.command, "--"+c.flag, c.value)
			refused(c.command, "--"+c.flag+"="+c.value)
			t.Setenv("TALLY_"+strings.ToUpper(strings.ReplaceAll(c.flag, "-", "_")), c.value)
			refused(c.command)
		})
	}
	if _, err := parse(t.Context(), []string{"export", "--db", "0"}); err != nil {
		t.Errorf("a lone zero gave %v", err)
	}
}
