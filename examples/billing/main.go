// Command billing runs a month of billing on three local Tally nodes, with go-redis, and checks the invoices.
// From the root of the repository:
//
//	go run -C examples/billing .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	november = "2026-11"
	december = "2026-12"
	journal  = "usage"

	maxRunTime = 30 * time.Minute
)

func main() {
	events := flag.Int("events", 200_000, "how many events to send, duplicates aside")
	port := flag.Int("port", 7379, "client port of the first node; the others take the next two")
	binary := flag.String("tally", "", "the tally binary (default: build it)")
	parent := flag.String("out", os.TempDir(), "where to make the folder for the invoices, the journal's copy and the nodes' data")
	flag.Parse()
	if err := run(*events, *port, *binary, *parent); err != nil {
		fmt.Fprintln(os.Stderr, "billing:", err)
		os.Exit(1)
	}
}

func run(events, port int, binary, parent string) error {
	if events < minEvents || events > maxEvents {
		return fmt.Errorf("-events must be from %d to %d", minEvents, maxEvents)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, maxRunTime)
	defer cancel()
	dir, err := os.MkdirTemp(parent, "tally-billing-")
	if err != nil {
		return err
	}
	c, err := startCluster(ctx, binary, dir, port)
	if err != nil {
		return err
	}
	defer c.stop()
	fmt.Printf("Three nodes are running. Files go to %s.\n", dir)
	if err := c.db.Do(ctx, "JOURNAL", "CREATE", journal, "usage:").Err(); err != nil {
		return err
	}

	m, copyPath := newMonth(events), filepath.Join(dir, "journal.jsonl")
	group, working := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	group.Go(func() error { return follow(working, c.db, copyPath, finished) })
	group.Go(func() error {
		defer close(finished)
		return bill(working, c, m)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(reconcile(ctx, c, m, copyPath, filepath.Join(dir, "invoices.csv")), explain(ctx, c, m))
}

// bill sends November, closes it, sends what comes after the close, and corrects one line.
func bill(ctx context.Context, c *cluster, m *month) error {
	fmt.Printf("\nNovember: %d deliveries of %d events.\n", len(m.beforeClose), m.onTime)
	if err := deliver(ctx, c, m.beforeClose); err != nil {
		return err
	}
	if err := retry(ctx, func() error { return c.db.Do(ctx, "SEALPREFIX", "usage:"+november+":").Err() }); err != nil {
		return err
	}
	fmt.Printf("November is closed.\n\nDecember: %d deliveries of %d new events, %d of them late from November.\n",
		len(m.afterClose), len(m.events)-m.onTime, m.late)
	if err := deliver(ctx, c, m.afterClose); err != nil {
		return err
	}
	fix := m.correction
	fmt.Printf("\nAmending %s %s by %d.\n", fix.line.key, fix.line.meter, fix.amount)
	return retry(ctx, func() error {
		return c.db.Do(ctx, "ONCE", fix.id, "AMEND", "outage credit", "HINCRBY", fix.line.key, fix.line.meter, fix.amount).Err()
	})
}
