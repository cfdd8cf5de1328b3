package pystr

import "strings"

const wrapSpace = " \t\n\v\f\r"

// Wrap is textwrap.wrap for a line whose tabs stay as they are, and which is
// not broken at hyphens. The width is positive. trimFull is the rule of later
// Pythons, which drop the space that ends a full line before a word that is broken.
func Wrap(line string, width int, breakWords, trimFull bool) []string {
	var lines []string
	// chunk measures the word or the run of space that rest starts with.
	chunk := func(rest string) int {
		if space := len(rest) - len(strings.TrimLeft(rest, wrapSpace)); space > 0 {
			return space
		}
		if end := strings.IndexAny(rest, wrapSpace); end >= 0 {
			return end
		}
		return len(rest)
	}
	for line != "" {
		if size := chunk(line); len(lines) > 0 && Strip(line[:size]) == "" {
			line = line[size:]
		}
		end, last, used := 0, 0, 0
		for end < len(line) {
			next := line[end : end+chunk(line[end:])]
			length := Len(next)
			if used+length <= width {
				last, end, used = end, end+len(next), used+length
				continue
			}
			if length > width && breakWords && (used < width || !trimFull) {
				last, end = end, end+Offset(next, width-used)
			} else if length > width && end == 0 {
				end = len(next)
			}
			break
		}
		keep := end
		if Strip(line[last:end]) == "" {
			keep = last
		}
		if keep > 0 {
			lines = append(lines, line[:keep])
		}
		line = line[end:]
	}
	return lines
}
