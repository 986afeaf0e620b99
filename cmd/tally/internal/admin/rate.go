package admin

import (
	"context"
	"slices"
	"sync"
	"time"
)

// rateSamples, one a second, make the five minutes that the status page plots.
const rateSamples = 300

// A rateHistory holds the recent command rates of this node.
type rateHistory struct {
	mu        sync.Mutex
	perSecond []float64 // oldest first, at most rateSamples
}

func (h *rateHistory) sample(ctx context.Context, total func() uint64) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	lastTime, lastTotal := time.Now(), uint64(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			now, nowTotal := time.Now(), total()
			h.add(float64(nowTotal-lastTotal) / now.Sub(lastTime).Seconds())
			lastTime, lastTotal = now, nowTotal
		}
	}
}

func (h *rateHistory) add(rate float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.perSecond) == rateSamples {
		h.perSecond = h.perSecond[1:]
	}
	h.perSecond = append(h.perSecond, rate)
}

func (h *rateHistory) recent() []float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.perSecond)
}
