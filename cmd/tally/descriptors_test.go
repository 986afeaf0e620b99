package main

import "testing"

func TestEachLimitOnOpenFilesLeavesClientsWhatTheManualSays(t *testing.T) {
	for limit, want := range map[int]int{256: 80, 512: 224, 1024: 512, 4096: 3008, 11_600: 10_000} {
		if got := shareDescriptors(limit, 10_000).clients; got != want {
			t.Errorf("%d open files leave %d for clients, want %d", limit, got, want)
		}
	}
}

func TestANodeThatStartsHasRoomOnEveryPort(t *testing.T) {
	for limit := range 2048 {
		if s := shareDescriptors(limit, 10_000); s.clients > 0 && min(s.handshakes, s.http, s.extra) < 8 {
			t.Errorf("%d open files are shared as %+v", limit, s)
		}
	}
}
