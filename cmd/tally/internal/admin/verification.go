package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"tally/cluster"
	"tally/internal/reply"
)

const defaultVerifyTimeout = 30 * time.Second

// Verification is the reply of TALLY VERIFY.
type Verification struct {
	Index   uint64   `json:"index"`
	Agreed  bool     `json:"agreed"` // every member answered, all with the same digest and configuration
	Members []Digest `json:"members"`
}

// Digest is one member's part in a Verification.
type Digest struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	Digest  string `json:"digest"`
	Error   string `json:"error"`

	// Either makes the verdict Differs.
	DataDiffers          bool `json:"data_differs"`          // from most of those that answered; all differ when no digest has such a majority
	ConfigurationDiffers bool `json:"configuration_differs"` // it has another set of voters and non-voters
}

// The verdicts on a member.
const (
	Agrees   = "agrees"
	Differs  = "differs"
	NoAnswer = "no-answer"
)

func (a *Admin) verify(ctx context.Context, args []string, out io.Writer) error {
	timeout, idle := defaultVerifyTimeout, time.Duration(0)
	if len(args) > 0 {
		option := strings.ToUpper(args[0])
		if len(args) != 2 || option != "TIMEOUT" && option != "IDLE" {
			return errSyntax
		}
		ms, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil || ms < 1 || ms > MaxJobDuration.Milliseconds() {
			return errorReply(fmt.Sprintf("ERR %s must be from 1 to %d milliseconds", option, MaxJobDuration.Milliseconds()))
		}
		if timeout = time.Duration(ms) * time.Millisecond; option == "IDLE" {
			timeout, idle = MaxJobDuration, timeout
		}
	}
	if !a.verifications.TryAcquire(1) {
		return errBusy
	}
	defer a.verifications.Release(1)

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var index uint64
	var digests []cluster.Digest
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		index, digests, err = a.node.Verify(ctx)
	}()
	if idle > 0 {
		giveUp(a.sendProgress(ended, idle, out))
	}
	if <-ended; err != nil {
		return err
	}
	for i, digest := range digests {
		if errors.Is(digest.Err, context.Canceled) {
			digests[i].Err = cmp.Or(context.Cause(ctx), digest.Err)
		}
	}
	return sendJSON(out, compare(index, digests))
}

// sendProgress replies with the bytes hashed so far, again and again. That shows each end whether the other is
// still there. It returns nil once the verification has ended, or else the reason to give it up.
func (a *Admin) sendProgress(ended <-chan struct{}, patience time.Duration, out io.Writer) error {
	var last int64
	for stalled, ticks := time.NewTimer(patience), time.Tick(min(patience/10, time.Second)); ; {
		select {
		case <-ended:
			return nil
		case <-stalled.C:
			return fmt.Errorf("no progress for %s", patience)
		case <-ticks:
		}
		var hashed int64
		for _, member := range a.node.Status().Members {
			hashed += member.HashedBytes
		}
		if hashed != last {
			last = hashed
			stalled.Reset(patience)
		}
		if err := send(out, reply.Int(nil, hashed)); err != nil {
			return err
		}
	}
}

func compare(index uint64, digests []cluster.Digest) Verification {
	holders, answered := map[string]int{}, 0
	for _, digest := range digests {
		if digest.Err == nil {
			holders[digest.Sum]++
			answered++
		}
	}
	result := Verification{Index: index, Agreed: len(digests) > 0}
	for _, digest := range digests {
		member := Digest{
			Name: digest.Name, Verdict: Agrees, Digest: digest.Sum,
			DataDiffers: digest.Err == nil && 2*holders[digest.Sum] <= answered, ConfigurationDiffers: digest.ConfigurationDiffers,
		}
		if digest.Err != nil {
			member.Verdict, member.Error = NoAnswer, digest.Err.Error()
		}
		if member.DataDiffers || member.ConfigurationDiffers {
			member.Verdict = Differs
		}
		result.Agreed = result.Agreed && member.Verdict == Agrees
		result.Members = append(result.Members, member)
	}
	slices.SortStableFunc(result.Members, func(a, b Digest) int { return strings.Compare(a.Name, b.Name) })
	return result
}
