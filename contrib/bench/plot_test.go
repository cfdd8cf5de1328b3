package bench

import (
	"bytes"
	"fmt"
	"html"
)

// plot draws what a request costs with Salt alone and through pillard. Each pair of bars has its own scale.
func plot(results []result) []byte {
	const left, width, bar, gap, top = 290.0, 350.0, 14.0, 14.0, 62.0
	shown := []struct {
		way          int
		name, colour string
	}{{alone, "Salt", "#b45309"}, {through, "pillard", "#0f766e"}}
	var svg bytes.Buffer
	height := top + float64(len(results))*(bar*float64(len(shown))+gap)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%.0f" font-family="sans-serif" font-size="12" fill="#1f2937">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="20" font-size="14" font-weight="bold">The CPU that a real master spends on one whole pillar request</text>
`, height)
	for i, s := range shown {
		x := left + 70*float64(i)
		fmt.Fprintf(&svg, `<rect x="%.0f" y="34" width="12" height="12" fill="%s"/><text x="%.0f" y="44">%s</text>`+"\n", x, s.colour, x+17, s.name)
	}
	y := top
	for _, res := range results {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="end">%s</text>`+"\n", left-10, y+bar*1.25, html.EscapeString(res.name))
		salts := res.ways[alone].cpuMs
		for _, s := range shown {
			ms := res.ways[s.way].cpuMs
			label := fmt.Sprintf("%.0f ms", ms)
			if s.way == through {
				label = fmt.Sprintf("%.1f ms, %.0f times less", ms, salts/ms)
			}
			fmt.Fprintf(&svg, `<rect x="%.0f" y="%.0f" width="%.1f" height="12" fill="%s"/><text x="%.0f" y="%.0f" font-size="11">%s</text>`+"\n",
				left, y, ms/salts*width, s.colour, left+ms/salts*width+5, y+10, label)
			y += bar
		}
		y += gap
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
