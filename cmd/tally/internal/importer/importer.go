// Package importer copies keys, with their deadlines, from a live Redis or a backup into a cluster.
//
// Each key is read in a state that it really had, and appears in one atomic step, so an import may stop anywhere and run again.
package importer

import (
	"context"
	"crypto/tls"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tally/cmd/tally/internal/remote"
)

// Options describe an import.
type Options struct {
	Source     Location
	SourceTLS  *tls.Config // nil for plain TCP
	Target     remote.Cluster
	Match      string // a glob on the key
	Replace    bool   // overwrite keys that the target has
	AllowStale bool   // accept a source that may lack writes
	DryRun     bool   // count what would happen, and write nothing

	// Progress hears how many keys the source has been asked about, of roughly how many.
	Progress func(scanned, total int64)
}

// Run copies the keys. After an error, the report counts those that are known to be done.
func Run(ctx context.Context, options Options) (Report, error) {
	report := newReport(options.DryRun)
	to, err := openTarget(ctx, options)
	if err != nil {
		return report, err
	}
	defer to.close()

	stages, stagesCtx := errgroup.WithContext(ctx)
	groups := make(chan []*item, 1)
	clusterID := to.node.Status.ClusterID
	stages.Go(func() error {
		defer close(groups)
		if err := readSource(stagesCtx, options, clusterID, groups); err != nil {
			return fmt.Errorf("source %s: %w", options.Source.Addr, explain(err))
		}
		return nil
	})
	stages.Go(func() error {
		for group := range groups {
			if err := to.store(ctx, group); err != nil {
				return fmt.Errorf("writing to Tally: %w", err)
			}
			report.add(group)
		}
		return nil
	})
	err = stages.Wait()
	return report, err
}

// readSource sends every matching key, in groups of one database.
func readSource(ctx context.Context, options Options, targetClusterID string, groups chan<- []*item) error {
	from, err := openSource(ctx, options)
	if err != nil {
		return err
	}
	defer from.close()
	now, err := from.admit(ctx, targetClusterID)
	if err != nil {
		return err
	}
	databases, total, err := from.inspect(now)
	if err != nil {
		return err
	}
	var scanned int64
	for _, db := range databases {
		if err := from.use(db); err != nil {
			return err
		}
		for cursor, more := "0", true; more; more = cursor != "0" {
			var page []*item
			if page, cursor, err = from.scan(cursor); err != nil {
				return err
			}
			for _, group := range split(page) {
				if err := from.read(ctx, group); err != nil {
					return err
				}
				if _, err := from.check(); err != nil {
					return err
				}
				select {
				case groups <- group:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			scanned += int64(max(len(page), scanCount))
			options.Progress(scanned, total)
		}
	}
	// A scan that found nothing more may have looked at a source that was being emptied for a sync.
	_, err = from.check()
	return err
}
