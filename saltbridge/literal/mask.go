package literal

import (
	"regexp"
	"slices"
	"strings"
)

const byteOrderMark = "\ufeff"

// A pipe lists a file's renderers.
type pipe []string

// pipeOf takes a file without a #! line to be Jinja and YAML, which is Salt's default.
func pipeOf(text string) pipe {
	if !strings.HasPrefix(text, "#!") || strings.HasPrefix(text, "#!/") {
		return pipe{"jinja", "yaml"}
	}
	line, _, _ := strings.Cut(text[2:], "\n")
	if format, old := strings.CutSuffix(strings.TrimSpace(line), "_jinja"); old {
		return pipe{"jinja", format}
	}
	return strings.Fields(strings.ReplaceAll(line, "|", " "))
}

func (p pipe) has(renderer string) bool { return slices.Contains(p, renderer) }

type region struct{ start, end int }

// A mask is a file with filler in place of its Jinja tags, so that YAML can read it.
// Every other byte keeps its place.
type mask struct {
	text       string
	tags, raws []region
}

var (
	tag    = regexp.MustCompile(`(?s)\{\{(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'])*?\}\}|\{%(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'])*?%\}|\{#.*?#\}`)
	rawTag = regexp.MustCompile(`^\{%[-+]?\s*raw\s*[-+]?%\}`)
	rawEnd = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
)

func newMask(text string, jinja bool) mask {
	var m mask
	masked, next := []byte(text), tag
	for from := 0; jinja; {
		found := next.FindStringIndex(text[from:])
		if found == nil {
			break
		}
		at := region{from + found[0], from + found[1]}
		if next == rawEnd {
			m.raws = append(m.raws, region{from, at.start})
		}
		if next = tag; rawTag.MatchString(text[at.start:at.end]) {
			next = rawEnd
		}
		fill(masked, at)
		m.tags, from = append(m.tags, at), at.end
	}
	m.text = string(masked)
	return m
}

// fill puts letters in place of an expression within a line, and spaces in place of any other tag.
func fill(text []byte, at region) {
	var filler byte = ' '
	if text[at.start+1] == '{' && (!blankUpToBreak(text, at.start-1, -1) || !blankUpToBreak(text, at.end, 1)) {
		filler = 'x'
	}
	for i := at.start; i < at.end; i++ {
		if text[i] == '\n' || text[i] == '\r' {
			filler = ' '
		} else {
			text[i] = filler
		}
	}
}

// blankUpToBreak reports whether only spaces lie between i and the next line break in a direction.
func blankUpToBreak(text []byte, i, direction int) bool {
	for i >= 0 && i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i += direction
	}
	return i < 0 || i == len(text) || text[i] == '\n' || text[i] == '\r'
}

func (m mask) hasTag(start, end int) bool { return overlaps(m.tags, start, end) }

func (m mask) isRaw(at int) bool { return overlaps(m.raws, at, at+1) }

func overlaps(sorted []region, start, end int) bool {
	i, _ := slices.BinarySearchFunc(sorted, start+1, func(r region, at int) int { return r.end - at })
	return i < len(sorted) && sorted[i].start < end
}

// WithoutJinja returns a YAML file with filler in place of its tags, or "" for a file in another language.
func WithoutJinja(text string) string {
	pipe := pipeOf(text)
	if !pipe.has("yaml") {
		return ""
	}
	return newMask(text, pipe.has("jinja")).text
}
