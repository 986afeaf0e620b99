package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	senders       = 8
	pipelineDepth = 50
	keepIDSeconds = 35 * 24 * 60 * 60 // longer than the queue redelivers

	retryPause = 100 * time.Millisecond
	retryLimit = time.Minute
)

// deliver sends events through several connections at once, and kills the leader halfway.
func deliver(ctx context.Context, c *cluster, events []event) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(senders)
	batches := slices.Collect(slices.Chunk(events, pipelineDepth))
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	for i, batch := range batches {
		if i == len(batches)/2 {
			group.Go(leader.kill)
		}
		group.Go(func() error { return count(ctx, c.db, batch) })
	}
	return group.Wait()
}

// count counts each event in its own period or, if that is closed, in the next.
func count(ctx context.Context, db *redis.Client, events []event) error {
	late, err := send(ctx, db, events, func(e event) string { return e.period })
	if err == nil {
		late, err = send(ctx, db, late, func(event) string { return december })
	}
	if err == nil && len(late) > 0 {
		return fmt.Errorf("no period is open for %s", late[0].id)
	}
	return err
}

// send gives back the events that met a closed period. Any other refusal, such as -CONFLICT, is an error.
func send(ctx context.Context, db *redis.Client, events []event, periodOf func(event) string) (sealed []event, err error) {
	err = retry(ctx, func() error {
		pipeline, replies := db.Pipeline(), make([]*redis.Cmd, len(events))
		for i, e := range events {
			text, to := fmt.Sprintf("%s,%s,%d", e.customer, e.meter, e.amount), e.lineIn(periodOf(e))
			replies[i] = pipeline.Do(ctx, "ONCE", e.id, "EX", keepIDSeconds, "AS", text, "HINCRBY", to.key, to.meter, e.amount)
		}
		if _, err := pipeline.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "SEALED") {
			return err
		}
		sealed = nil
		for i, reply := range replies {
			if err := reply.Err(); redis.HasErrorPrefix(err, "SEALED") {
				sealed = append(sealed, events[i])
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return sealed, err
}

// retry repeats an attempt until it gets an answer. That is safe for reads, seals, and anything under ONCE.
func retry(ctx context.Context, attempt func() error) error {
	for giveUp := time.Now().Add(retryLimit); ; time.Sleep(retryPause) {
		err := attempt()
		_, refused := errors.AsType[redis.Error](err)
		answered := err == nil || refused && !redis.HasErrorPrefix(err, "TRYAGAIN") && !redis.HasErrorPrefix(err, "UNKNOWN")
		if answered || ctx.Err() != nil || time.Now().After(giveUp) {
			return err
		}
	}
}
