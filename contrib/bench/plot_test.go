package bench

import (
	"bytes"
	"fmt"
	"html"
)

// plot draws each tree's whole request as bars, with the compile step as the solid part of each.
func plot(results []result) []byte {
	const left, width, bar, gap, top = 170.0, 470.0, 14.0, 14.0, 62.0
	shown := []struct {
		way          int
		name, colour string
	}{{alone, "Salt", "#b45309"}, {cached, "Salt with pillar_cache (stale, in clear)", "#6b7280"}, {through, "pillard", "#0f766e"}}
	longest := 0.0
	for _, res := range results {
		longest = max(longest, res.ways[alone].request)
	}
	var svg bytes.Buffer
	height := top + float64(len(results))*(bar*float64(len(shown))+gap)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%.0f" font-family="sans-serif" font-size="12" fill="#1f2937">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="20" font-size="14" font-weight="bold">One pillar request in the master's worker</text>
<text x="708" y="20" text-anchor="end">pale: Salt's fixed set-up; solid: the compile step</text>
`, height)
	x := left
	for _, s := range shown {
		fmt.Fprintf(&svg, `<rect x="%.0f" y="34" width="12" height="12" fill="%s"/><text x="%.0f" y="44">%s</text>`+"\n", x, s.colour, x+17, s.name)
		x += 40 + 6.2*float64(len(s.name))
	}
	y := top
	for _, res := range results {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="end">%s</text>`+"\n", left-10, y+bar*1.75, html.EscapeString(res.tree))
		for _, s := range shown {
			t := res.ways[s.way]
			whole, step := t.request/longest*width, t.step/longest*width
			fmt.Fprintf(&svg, `<g fill="%s"><rect x="%.0f" y="%.0f" width="%.1f" height="12" opacity=".35"/><rect x="%.1f" y="%.0[3]f" width="%.1[6]f" height="12"/></g><text x="%.0f" y="%.0f" font-size="11">%.0f ms</text>`+"\n",
				s.colour, left, y, whole, left+whole-step, step, left+whole+5, y+10, t.request)
			y += bar
		}
		y += gap
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
