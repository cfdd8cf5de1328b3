package web

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"pillard/daemon/ops"
)

// A plot is two series of bars over the last hour, the second drawn in front of the first.
type plot struct {
	Title string
	// Names and Paths are the series' names and SVG paths, in a box of 600 by 100.
	Names, Paths [2]string
	// Top and Middle label the scale, and are empty if there is nothing to draw.
	Top, Middle string
	// Summary stands for the picture.
	Summary string
}

func plotRequests(s ops.Statistics) plot {
	p := plot{Title: "Requests per " + span(s.Step), Names: [2]string{"All", "Failed"}}
	p.draw(s, 2, humanize.Commaf, func(at ops.Point) [2]float64 { return [2]float64{float64(at.Requests), float64(at.Failed)} })
	return p
}

func plotLatency(s ops.Statistics) plot {
	p := plot{Title: "Latency", Names: [2]string{"99th percentile", "Median"}}
	p.draw(s, 0, seconds, func(at ops.Point) [2]float64 { return [2]float64{at.P99, at.Median} })
	return p
}

// draw puts the newest point at the right edge. The scale reaches at least to least.
func (p *plot) draw(s ops.Statistics, least float64, label func(float64) string, heights func(ops.Point) [2]float64) {
	var peak float64
	for _, at := range s.Series {
		peak = max(peak, heights(at)[0], heights(at)[1])
	}
	if peak == 0 {
		return
	}
	top := roundUp(max(peak, least))
	p.Top, p.Middle, p.Summary = label(top), label(top/2), fmt.Sprintf("%s in the last hour, at most %s", p.Title, label(peak))
	width := 600 * s.Step / time.Hour.Seconds()
	for series := range p.Paths {
		var path strings.Builder
		for i, at := range s.Series {
			if height := heights(at)[series]; height > 0 {
				// One failure among thousands must still show.
				fmt.Fprintf(&path, "M%.1f 100v-%.1fh%.1fV100z", 600-float64(len(s.Series)-i)*width, max(100*height/top, 1.5), 0.8*width)
			}
		}
		p.Paths[series] = path.String()
	}
}

// roundUp returns the next number of one digit that halves evenly.
func roundUp(n float64) float64 {
	unit := 2 * math.Pow(10, math.Floor(math.Log10(n)))
	return math.Ceil(n/unit) * unit
}

func seconds(s float64) string {
	switch {
	case s == 0:
		return "–"
	case s >= 1:
		return humanize.FtoaWithDigits(s+0.005, 2) + " s"
	case s >= 0.001:
		return humanize.FtoaWithDigits(s*1e3+0.05, 1) + " ms"
	}
	return fmt.Sprintf("%.0f µs", s*1e6)
}

func span(step float64) string {
	if step == time.Minute.Seconds() {
		return "minute"
	}
	return seconds(step)
}
