package main

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
)

const unknownTotal = -1

// A progress shows on standard error that long work goes on: as a bar on a terminal, and as a line now and then
// in a log. Quick work shows nothing.
type progress struct {
	done, total atomic.Int64
	stop, ended chan struct{}
}

func startProgress(description string, total int64, options ...progressbar.Option) *progress {
	p := &progress{stop: make(chan struct{}), ended: make(chan struct{})}
	p.total.Store(total)
	go p.draw(description, options)
	return p
}

// startByteProgress counts what is written to it.
func startByteProgress(description string, total int64) *progress {
	return startProgress(description, total, progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionShowCount())
}

func (p *progress) Write(data []byte) (int, error) {
	p.done.Add(int64(len(data)))
	return len(data), nil
}

func (p *progress) set(done, total int64) {
	p.done.Store(done)
	p.total.Store(max(total, 1))
}

// end takes the bar off the screen.
func (p *progress) end() {
	close(p.stop)
	<-p.ended
}

func (p *progress) draw(description string, options []progressbar.Option) {
	defer close(p.ended)
	interval := 200 * time.Millisecond
	terminal := isTerminal(os.Stderr)
	if !terminal {
		interval = 5 * time.Second
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	options = append(options, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(description),
		progressbar.OptionSetWidth(20), progressbar.OptionSetSpinnerChangeInterval(0))
	var bar *progressbar.ProgressBar
	var drawnTotal int64
	for {
		select {
		case <-p.stop:
			if bar != nil && terminal {
				_ = bar.Clear()
			}
			return
		case <-ticker.C:
		}
		done, total := p.done.Load(), p.total.Load()
		if bar == nil || total != drawnTotal {
			bar, drawnTotal = progressbar.NewOptions64(total, options...), total
		}
		// Totals are estimates, and a bar that reaches its total draws no more.
		if total != unknownTotal {
			done = min(done, total-1)
		}
		_ = bar.Set64(done) // progress is not worth failing for
		if !terminal {
			_, _ = os.Stderr.WriteString("\n")
		}
	}
}
