package main

import (
	"context"

	"tally/cmd/tally/internal/remote"
)

type healthCmd struct {
	connectionFlags
	outputFlags
}

func (healthCmd) Help() string {
	return `A node serves when it has a quorum, has caught up and is not shutting down. With several addresses, one node that serves is enough; a container's health check should name only its own.

Exit status: 0 the node serves, 1 it doesn't or can't be asked, 2 bad usage.`
}

type healthResult struct {
	Name    string `json:"name"` // empty if no node answered
	Serving bool   `json:"serving"`
	Unready string `json:"unready"`
}

func (c *healthCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		status, err := cluster.Status(ctx)
		result := healthResult{Name: status.Name, Serving: status.Serving, Unready: status.Unready}
		switch {
		case status.Serving:
			return show(c.outputFlags, result, line("%s is serving", status.Name))
		case err != nil:
			result.Unready = err.Error()
		default:
			err = remote.NotServing(status)
		}
		if err := show(c.outputFlags, result, ""); err != nil {
			return err
		}
		// Docker gives a meaning only to 0 and 1.
		return operatorError{statusFailure, err}
	})
}
