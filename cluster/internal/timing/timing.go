// Package timing holds the durations of a node that depend on each other, and the loops that wait for them.
package timing

import (
	"context"
	"time"
)

// Timing is a node's durations. TestOrder says how they must compare.
type Timing struct {
	// Request is how long a client's command waits for a quorum, unless --request-timeout says otherwise.
	Request time.Duration
	// Retry spaces out attempts that are cheap, such as a look at a condition.
	Retry time.Duration

	// Election is raft's timeout: a follower campaigns after one to three of them without a leader.
	// It is short, so that a leader that has hung up is soon replaced.
	Election time.Duration
	// PreVote is how long a voter stands by the candidate that it last gave a pre-vote.
	PreVote time.Duration
	// SilentLeader is how long followers wait for a leader whose connection is still open.
	// A busy machine can hold up a live process for half of that.
	SilentLeader time.Duration
	// Lease is how long a leader stays one without hearing from a quorum. Neither commits nor reads rest on it.
	// The connections to a member that has answered no probe for so long are cut.
	Lease time.Duration
	// Stall is how long one write may take before the disk counts as stalled.
	Stall time.Duration
	// RPC is how long one of raft's requests may go without progress.
	RPC time.Duration

	// Round is how often a node looks at the cluster anew.
	Round time.Duration
	// Probe is how often a node asks each other one for its report, and ProbeTimeout how long it waits for it.
	Probe, ProbeTimeout time.Duration
	// Rejoin is how often a node asks its --join addresses who is there.
	Rejoin time.Duration
	// Bootstrap lets a cluster that knows an empty node's address reach it before it starts a second one.
	Bootstrap time.Duration
	// Gone is how long a node is silent before another may take its place.
	Gone time.Duration
	// AbandonedWatches is how long a node is silent before the leader ends its clients' watches.
	AbandonedWatches time.Duration

	// IdleTick is how often an idle leader commits an entry, so that each voter shows that its disk works.
	IdleTick time.Duration
	// CaughtUp is how far a member may trail the leader. Entries are no measure: one can be a second of work.
	CaughtUp time.Duration
	// StatusLag is how long status may take to show a fault.
	StatusLag time.Duration
	// Confirm is how long an operator's change waits for members to show that they answer, or are caught up now.
	Confirm time.Duration
	// Master is how long the master that Sentinel clients use may fail to serve before the leader takes its place.
	Master time.Duration
	// Step bounds one change of membership, and an operator's wait for a leader.
	Step time.Duration
	// Stop bounds each wait of a node that is stopping.
	Stop time.Duration
}

// Default derives every duration from raft's timeout, the probes' interval and the longest pause that is ordinary.
func Default() Timing {
	const election, probe, pause = 300 * time.Millisecond, 200 * time.Millisecond, time.Second
	return Timing{
		Request: pause * 5 / 2, Retry: election / 30,
		Election: election, PreVote: election / 2, SilentLeader: pause, Lease: 2 * pause, Stall: pause, RPC: 3 * pause,
		Round: probe / 4, Probe: probe, ProbeTimeout: pause, Rejoin: pause, Bootstrap: 2 * probe, Gone: 3 * pause, AbandonedWatches: 30 * pause,
		IdleTick: pause, CaughtUp: pause + probe, StatusLag: 3 * pause, Confirm: pause + 2*probe, Master: 2 * pause,
		Step: 5 * pause, Stop: 2 * pause,
	}
}

// Sleep waits, and reports whether ctx outlasted the wait.
func Sleep(ctx context.Context, d time.Duration) bool {
	return SleepUnless(ctx.Done(), d) && ctx.Err() == nil
}

// SleepUnless waits, and reports whether it did so to the end.
func SleepUnless(interrupt <-chan struct{}, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-interrupt:
		return false
	}
}

// Every does a job at once, and again after each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, job func()) {
	for going := ctx.Err() == nil; going; going = Sleep(ctx, interval) {
		job()
	}
}

// Await reports whether a condition came to hold within the limit, and before ctx ended.
func (t Timing) Await(ctx context.Context, limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); {
		if !time.Now().Before(deadline) || !Sleep(ctx, t.Retry) {
			return false
		}
	}
	return true
}
