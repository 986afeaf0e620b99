package main

import (
	"strings"
	"testing"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	const noon = 1796040000000 // 2026-11-30T12:00:00Z
	for text, want := range map[string]instant{
		"0": 0, "1796040000000": noon, "2026-11-30T12:00:00Z": noon, " 2026-11-30t12:00:00z\n": noon,
		"2026-11-30 13:00:00+01:00": noon, "2026-11-30T12:00:00.0019Z": noon + 1,
	} {
		var got instant
		if err := got.UnmarshalText([]byte(text)); got != want || err != nil {
			t.Errorf("%q gave %d and %v, want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "neither", "2026-11-30": "neither", "2026-11-30T12:00:00": "zone", "1796040000": "seconds", "-1": "1970", "1969-12-31T00:00:00Z": "1970",
	} {
		if err := new(instant).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", text, err, want)
		}
	}
}

func TestRetentionsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{"400d": "400d", "48H": "2d", "36h": "36h", "90min": "5400s", " 010s": "10s"} {
		var got retention
		if err := got.UnmarshalText([]byte(text)); got.String() != want || err != nil {
			t.Errorf("%q gave %v and %v, want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "units", "400": "units", "0d": "above zero", "-1d": "above zero", "1.5d": "whole", "1y": "units", "13m": "months", "999999999999999999999d": "too long",
	} {
		if err := new(retention).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", text, err, want)
		}
	}
}
