package main

import (
	"fmt"
	"runtime"

	"tally/fsm"
)

// version is set by the release script.
var version = "2.0.0-dev"

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Printf("tally %s (feature level %d, %s, %s/%s)\n", version, fsm.Level, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
