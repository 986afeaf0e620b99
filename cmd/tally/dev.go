package main

import (
	"context"
	"fmt"
	"os"

	"tally/cmd/tally/internal/devcluster"
)

type devCmd struct {
	Port uint16 `default:"6379" help:"Client port of the first node. The others take the next two."`
	Data string `default:"./tally-dev" placeholder:"DIR" help:"Where the nodes keep their data and logs between runs (${default})."`
}

func (c *devCmd) Run(ctx context.Context) error {
	binary, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot find the tally binary: %w", err)
	}
	return devcluster.Run(ctx, devcluster.Config{Binary: binary, FirstPort: int(c.Port), Dir: c.Data, Out: os.Stdout})
}
