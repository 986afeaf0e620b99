package remote

import (
	"context"
	"io"
	"strconv"

	"tally/cmd/tally/internal/export"
)

// Audit writes the audit trail from a time on to out, whole rows at a time.
func (c Cluster) Audit(ctx context.Context, out io.Writer, format export.Format, fromMs int64) error {
	_, err := c.stream(ctx, out, "AUDIT", "FORMAT", string(format), "FROM", strconv.FormatInt(fromMs, 10))
	return err
}
