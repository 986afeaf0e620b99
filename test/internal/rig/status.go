package rig

import (
	"encoding/json"
	"fmt"
)

// Status is the part of `tally status --json` that tests look at.
type Status struct {
	ID                string
	ClusterID         string `json:"cluster_id"`
	AppliedIndex      uint64 `json:"applied_index"`
	Voters            int
	FailuresTolerated int `json:"failures_tolerated"`
	Warnings          []string
}

// TryStatus asks this node alone. Any goroutine may call it.
func (n *Node) TryStatus() (status Status, err error) {
	value, err := n.probe("TALLY", "STATUS")
	if err != nil {
		return status, fmt.Errorf("status of %s: %w", n.Name, err)
	}
	return status, json.Unmarshal([]byte(value.Text), &status)
}

// Status waits until the node answers.
func (n *Node) Status() (status Status) {
	n.t.Helper()
	Eventually(n.t, "an answer", func() (err error) {
		status, err = n.TryStatus()
		return err
	})
	return status
}
