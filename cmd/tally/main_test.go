package main

import (
	"strings"
	"testing"
)

func TestAUsageErrorRepeatsNoPassword(t *testing.T) {
	err := run([]string{"import", "first", "redis://:hunter2@localhost"})
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "localhost") {
		t.Errorf("got %v", err)
	}
}
