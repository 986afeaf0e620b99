package perf

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

// A curve holds one system's latencies at rising fixed rates.
type curve struct {
	name, color     string
	rates, p50, p99 []float64
}

// latencies are a side's figures from each run at a fixed rate.
type latencies struct{ rates, p50, p99 sample }

// atRates runs the sides in turn, each at its rate.
func atRates(sides []*side, runs int, rates ...float64) []latencies {
	all := make([]latencies, len(sides))
	for round := range runs {
		for turn := range sides {
			i := (round + turn) % len(sides)
			s, l, load := sides[i], &all[i], sides[i].load
			load.Rate = int(rates[i])
			result := s.run(s.t.Context(), load)
			l.rates, l.p50, l.p99 = append(l.rates, result.PerSecond), append(l.p50, result.LatencyMs.P50), append(l.p99, result.LatencyMs.P99)
		}
	}
	return all
}

// latencyAtHalfLoad offers both systems half of the peer's full rate.
func latencyAtHalfLoad(t *testing.T) []finding {
	sides := []*side{plainIncr(t, "Tally", startLeader(t)), newPeer(t)}
	half := alternate(sides[1])[0].median() / 2
	atRates(sides, 1, half, half) // warms Tally up
	both := atRates(sides, *pairs, half, half)
	checkAll(sides...)
	tally, peer := both[0], both[1]
	line := func(percentile string, ours, theirs sample) finding {
		return finding{percentile + ", both systems at half of the peer's full load", "≤ 1× replicated Redis", ours.over(theirs).spread("×"),
			fmt.Sprintf("Tally %s at %s, replicated Redis %s at %s", ours.spread(" ms"), tally.rates.perSecond(), theirs.spread(" ms"), peer.rates.perSecond())}
	}
	return []finding{line("p50", tally.p50, peer.p50), line("p99", tally.p99, peer.p99)}
}

// latencyAgainstThroughput offers each system shares of its own full rate, and only draws.
func latencyAgainstThroughput(t *testing.T) []finding {
	sides := []*side{plainIncr(t, "Tally", startLeader(t)), newPeer(t)}
	curves := []curve{{name: "Tally, 3 nodes", color: "#0b62c4"}, {name: "Redis, 2 replicas and WAIT", color: "#c2410c"}}
	full := alternate(sides...)
	for _, share := range []float64{0.1, 0.3, 0.5, 0.7, 0.8, 0.9} {
		for i, l := range atRates(sides, min(*pairs, 3), share*full[0].median(), share*full[1].median()) {
			c := &curves[i]
			c.rates, c.p50, c.p99 = append(c.rates, l.rates.median()), append(c.p50, l.p50.median()), append(c.p99, l.p99.median())
		}
	}
	checkAll(sides...)
	if err := os.WriteFile(*plotPath, []byte(plot(curves)), 0o644); err != nil {
		t.Fatal(err)
	}
	return nil
}

// plot draws latency on a logarithmic axis against rate.
func plot(curves []curve) string {
	const left, right, top, bottom = 70.0, 690.0, 80.0, 370.0
	var maxRate float64
	lowDecade, highDecade := math.Inf(1), math.Inf(-1)
	for _, c := range curves {
		maxRate = max(maxRate, slices.Max(c.rates))
		lowDecade = min(lowDecade, math.Floor(math.Log10(slices.Min(c.p50))))
		highDecade = max(highDecade, math.Floor(math.Log10(slices.Max(c.p99)))+1)
	}
	rateStep := math.Pow(10, math.Floor(math.Log10(maxRate/1.5)))
	if maxRate/rateStep < 4 {
		rateStep /= 2
	}
	maxRate = math.Ceil(maxRate/rateStep) * rateStep
	x := func(rate float64) float64 { return left + (right-left)*rate/maxRate }
	y := func(ms float64) float64 {
		return bottom - (bottom-top)*(math.Log10(ms)-lowDecade)/(highDecade-lowDecade)
	}

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 425" font-family="sans-serif" font-size="13" role="img">`)
	add(`<title>Latency against throughput</title><rect width="720" height="425" fill="white"/>`)
	add(`<text x="%g" y="26" font-size="15" font-weight="bold">Latency of INCR at fixed rates, 50 clients</text>`, left)
	for decade := lowDecade; decade <= highDecade; decade++ {
		ms := math.Pow(10, decade)
		add(`<path d="M%g %.1fH%g" stroke="#ddd"/><text x="%g" y="%.1f" text-anchor="end">%g ms</text>`, left, y(ms), right, left-8, y(ms)+4, ms)
	}
	for rate := 0.0; rate <= maxRate; rate += rateStep {
		add(`<path d="M%.1f %gV%g" stroke="#ddd"/><text x="%.1[1]f" y="%[4]g" text-anchor="middle">%g</text>`, x(rate), top, bottom, bottom+20, rate/1000)
	}
	add(`<text x="%g" y="%g" text-anchor="middle">thousand commands a second</text>`, (left+right)/2, bottom+42)
	add(`<text x="%g" y="56" text-anchor="end">solid: p50, dashed: p99</text>`, right)
	for i, c := range curves {
		add(`<text x="%g" y="56" fill="%s" font-weight="bold">%s</text>`, left+130*float64(i), c.color, c.name)
		for line, latencies := range [][]float64{c.p50, c.p99} {
			var points []string
			for j, ms := range latencies {
				points = append(points, fmt.Sprintf("%.1f,%.1f", x(c.rates[j]), y(ms)))
				add(`<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, x(c.rates[j]), y(ms), c.color)
			}
			add(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="6 %d"/>`, strings.Join(points, " "), c.color, 4*line)
		}
	}
	add(`</svg>`)
	return svg.String()
}
