package display

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"pillard/daemon/ops"
)

// A Plot is two series of bars over the last hour, the second drawn in front of the first.
type Plot struct {
	Title string
	// Names and Paths are the series' names and SVG paths, in a box of 600 by 100.
	Names, Paths [2]string
	// Top and Middle label the scale, and are empty if there is nothing to draw.
	Top, Middle string
	// Summary stands for the picture.
	Summary string
}

// ByMinute joins a series' points, which are too narrow to see. Quantiles can't be added, so it keeps the highest.
func ByMinute(s ops.Statistics) (minutes []ops.Point) {
	each := max(1, int(time.Minute.Seconds()/s.Step))
	for i, at := range s.Series {
		if i == 0 || (len(s.Series)-i)%each == 0 {
			minutes = append(minutes, ops.Point{})
		}
		sum := &minutes[len(minutes)-1]
		sum.Requests, sum.Failed = sum.Requests+at.Requests, sum.Failed+at.Failed
		sum.Median, sum.P99 = max(sum.Median, at.Median), max(sum.P99, at.P99)
	}
	return minutes[max(0, len(minutes)-60):]
}

// PlotRequests draws all requests, and those that failed.
func PlotRequests(minutes []ops.Point) Plot {
	p := Plot{Title: "Requests a minute", Names: [2]string{"All", "Failed"}}
	p.draw(minutes, 2, humanize.Commaf, func(at ops.Point) [2]float64 { return [2]float64{float64(at.Requests), float64(at.Failed)} })
	return p
}

// PlotLatency draws the median and the 99th percentile.
func PlotLatency(minutes []ops.Point) Plot {
	p := Plot{Title: "Latency, at its highest each minute", Names: [2]string{"99th percentile", "Median"}}
	p.draw(minutes, 0, Seconds, func(at ops.Point) [2]float64 { return [2]float64{at.P99, at.Median} })
	return p
}

// draw puts the newest point at the right edge. The scale reaches at least to least.
func (p *Plot) draw(minutes []ops.Point, least float64, label func(float64) string, heights func(ops.Point) [2]float64) {
	var peak float64
	for _, at := range minutes {
		peak = max(peak, heights(at)[0], heights(at)[1])
	}
	if peak == 0 {
		return
	}
	top := roundUp(max(peak, least))
	p.Top, p.Middle, p.Summary = label(top), label(top/2), fmt.Sprintf("%s: at most %s in the last hour", p.Title, label(peak))
	const width = 10.0
	for series := range p.Paths {
		var path strings.Builder
		for i, at := range minutes {
			if height := heights(at)[series]; height > 0 {
				// One failure among thousands must still show.
				fmt.Fprintf(&path, "M%.1f 100v-%.1fh%.1fV100z", 600-float64(len(minutes)-i)*width, max(100*height/top, 1.5), 0.8*width)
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
