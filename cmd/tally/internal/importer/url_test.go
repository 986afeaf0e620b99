package importer

import (
	"strings"
	"testing"
)

var soundURLs = map[string]Location{
	"redis://host":                    {Addr: "host:6379", DB: AllDatabases},
	"redis://host:7000/":              {Addr: "host:7000", DB: AllDatabases},
	"valkey://[::1]:7000/0":           {Addr: "[::1]:7000", DB: 0},
	"rediss://:p%2Fw@host/15":         {Addr: "host:6379", Password: "p/w", TLS: true, DB: 15},
	"redis://password@host":           {Addr: "host:6379", Password: "password", DB: AllDatabases},
	"valkeys://reader:p@ss@host:1/2":  {Addr: "host:1", User: "reader", Password: "p@ss", TLS: true, DB: 2},
	"redis://reader:@host.example:12": {Addr: "host.example:12", User: "reader", DB: AllDatabases},
}

var badURLs = []string{
	"", "host:6379", "http://:secret@host", "redis://", "redis://:secret@", "redis://host/16", "redis://host/-1",
	"redis://:secret/x@host", "redis://user:123/secret@host", "redis://secret#x@host", "redis://secret?@host",
	"redis://:secret%zz@host", "redis://host?password=secret", "redis://user:secret",
}

func TestParseURL(t *testing.T) {
	for text, want := range soundURLs {
		if got, err := ParseURL(text); err != nil || got != want {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
	for _, text := range badURLs {
		if got, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for text := range soundURLs {
		f.Add(text)
	}
	for _, text := range badURLs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		location, err := ParseURL(text)
		if err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q is repeated in %v", text, err)
		}
		if err == nil && (strings.Contains(location.Addr, "@") || location.DB < AllDatabases || location.DB > 15) {
			t.Errorf("%q gave %+v", text, location)
		}
	})
}
