package yaml

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v3"
)

// go-yaml began as a port of libyaml, which Salt uses, and the two have drifted
// apart. This file refuses the texts on which they could silently disagree.

// doubts are what a text's characters leave for its nodes to settle.
type doubts struct {
	// bareTags holds the lines that may have the tag "!". go-yaml drops that,
	// while PyYAML then types quoted text as if it were plain.
	bareTags map[int]bool
	// leadingTag says that one is first on its line, and so may follow an anchor on an earlier one.
	leadingTag bool
	// tabs holds the lines with a tab that go-yaml may skip on its way to a
	// comment, where libyaml would stop at it.
	tabs map[int]bool
}

func checkText(text string) (doubts, error) {
	var d doubts
	line := 1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c > '%' && c < 0x7f, c == ' ', c == '\t':
		case c == '\n' || c == '\r':
			if !strings.HasPrefix(text[i:], "\r\n") {
				line++
			}
		case c == '!':
			if (i == 0 || oneOf(text[i-1], " \t\r\n[{,:?")) && (i+1 == len(text) || oneOf(text[i+1], " \t\r\n,<")) {
				if d.bareTags == nil {
					d.bareTags = map[int]bool{}
				}
				d.bareTags[line] = true
				d.leadingTag = d.leadingTag || startsLine(text, i)
			}
		case c == '%' && strings.HasPrefix(text[i:], "%TAG") && startsLine(text, i):
			return d, unsupported(line, "a TAG directive is not supported")
		case c < ' ' || c >= 0x7f:
			r, width := utf8.DecodeRuneInString(text[i:])
			if cause := objection(r, width); cause != "" {
				return d, unsupported(line, cause)
			}
			i += width - 1
		}
	}
	d.tabs = doubtfulTabs(text)
	return d, nil
}

// startsLine reports whether only blanks stand before text[i] on its line.
func startsLine(text string, i int) bool {
	before := strings.TrimRight(text[:i], " \t")
	return before == "" || oneOf(before[len(before)-1], "\r\n")
}

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// objection says what is wrong with a character outside printable ASCII, if anything.
func objection(r rune, width int) string {
	switch {
	case r == utf8.RuneError && width == 1:
		return "the text is not UTF-8"
	case r < 0xa0, r == 0xfffe, r == 0xffff:
		return "control characters are not allowed"
	case r == 0xfeff, r == 0x2028, r == 0x2029:
		return "a byte order mark or a Unicode line separator stands within the text"
	}
	return ""
}

// settle checks the document, which is nil if the text has none.
func (d *doubts) settle(root *goyaml.Node) error {
	if root != nil {
		if err := d.checkNode(root, false); err != nil {
			return err
		}
	}
	if len(d.tabs) > 0 {
		return unsupported(slices.Min(slices.Collect(maps.Keys(d.tabs))), "a tab indents a comment or an empty line")
	}
	return nil
}

func (d *doubts) checkScalar(n *goyaml.Node, inFlow bool) error {
	plain := n.Style&^goyaml.TaggedStyle == 0
	if inFlow && plain && strings.HasSuffix(n.Value, ":") {
		return unsupported(n.Line, "a colon in brackets or braces has no space after it")
	}
	mayBeTagged := d.bareTags[n.Line] || d.leadingTag && n.Anchor != ""
	if mayBeTagged && (n.Value == "" || !plain && resolve(strings.TrimSuffix(n.Value, "\n")) != "!!str") {
		return unsupported(n.Line, "the tag ! is not supported")
	}
	if len(d.tabs) > 0 && n.Style == goyaml.LiteralStyle && n.Anchor == "" && !mayBeTagged {
		// Within a literal block a tab is text to both.
		line := n.Line
		for range strings.Lines(n.Value) {
			line++
			delete(d.tabs, line)
		}
	}
	return nil
}

func (d *doubts) checkNode(n *goyaml.Node, inFlow bool) error {
	if n.Kind == goyaml.ScalarNode {
		return d.checkScalar(n, inFlow)
	}
	inFlow = inFlow || n.Style&goyaml.FlowStyle != 0
	for i, child := range n.Content {
		if inFlow && n.Kind == goyaml.MappingNode && i%2 == 0 && isPlain(child, "") {
			return unsupported(n.Line, "a key in brackets or braces is missing")
		}
		if err := d.checkNode(child, inFlow); err != nil {
			return err
		}
	}
	return nil
}

func doubtfulTabs(text string) map[int]bool {
	if !strings.Contains(text, "\t") {
		return nil
	}
	tabs, number, afterComment := map[int]bool{}, 0, false
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		number++
		rest := strings.TrimLeft(line, " \t-?:")
		lead := line[:len(line)-len(rest)]
		signs := strings.Trim(lead, " \t") != ""
		if (rest == "" || rest[0] == '#') && strings.Contains(lead, "\t") && (afterComment || signs) {
			tabs[number] = true
		}
		if rest != "" || signs {
			afterComment = strings.Contains(rest, "#")
		}
	}
	return tabs
}
