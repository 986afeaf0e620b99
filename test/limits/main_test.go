// Package limits presses real nodes with bad input and too much load. Two longer measurements need a flag:
//
//	go test ./test/limits -v -run TestCostIsLinear -linear
//	go test ./test/limits -v -run TestSoak -timeout 0 -soak 20m
package limits

import (
	"testing"

	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20
)
