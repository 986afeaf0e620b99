package admin

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

//go:embed page
var pageFiles embed.FS

var pageTemplate = template.Must(template.New("status.html").Funcs(template.FuncMap{
	"bytes": humanize.IBytes,
	"count": humanize.Comma,
}).ParseFS(pageFiles, "page/status.html"))

type page struct {
	Status
	Plot plot
}

// Degraded reports whether some member is not healthy, or has fallen behind.
func (p page) Degraded() bool {
	return slices.ContainsFunc(p.Members, func(m Member) bool { return m.Health != Healthy || m.Behind() })
}

func (a *Admin) servePage(w http.ResponseWriter, _ *http.Request) {
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, page{Status: a.status(), Plot: newPlot(a.rates.recent())}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w) // fails only if the client has gone
}

// A plot is the command rate in an SVG box that is rateSamples wide and 100 high, the newest on the right.
type plot struct {
	Now, Top, Middle int64  // commands a second: the newest sample, and two marks of the axis
	Line, Area       string // lists of points
}

func newPlot(rates []float64) plot {
	top := axisTop(slices.Max(append(rates, 0)))
	p := plot{Top: int64(top), Middle: int64(top / 2)}
	if len(rates) == 0 {
		return p
	}
	p.Now = int64(math.Round(rates[len(rates)-1]))
	left := rateSamples - len(rates) + 1
	points := make([]string, len(rates))
	for i, rate := range rates {
		points[i] = fmt.Sprintf("%d,%.1f", left+i, 100-100*rate/top)
	}
	p.Line = strings.Join(points, " ")
	p.Area = fmt.Sprintf("%d,100 %s %d,100", left, p.Line, rateSamples)
	return p
}

// axisTop is the first of 10, 20, 50, 100, 200... that is at least peak.
func axisTop(peak float64) float64 {
	for decade := 10.0; ; decade *= 10 {
		for _, step := range []float64{1, 2, 5} {
			if step*decade >= peak {
				return step * decade
			}
		}
	}
}
