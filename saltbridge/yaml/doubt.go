package yaml

import (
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
			}
		case c == '%' && strings.HasPrefix(text[i:], "%TAG"):
			return d, &Error{line, "a TAG directive is not supported"}
		case c < ' ' || c >= 0x7f:
			r, width := utf8.DecodeRuneInString(text[i:])
			if cause := objection(r, width); cause != "" {
				return d, &Error{line, cause}
			}
			i += width - 1
		}
	}
	return d, checkTabs(text)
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

func (d doubts) checkNode(n *goyaml.Node, inFlow bool) error {
	if n.Kind == goyaml.ScalarNode {
		plain := n.Style&^goyaml.TaggedStyle == 0
		if inFlow && plain && strings.HasSuffix(n.Value, ":") {
			return &Error{n.Line, "a colon in brackets or braces has no space after it"}
		}
		if d.bareTags != nil && (d.bareTags[n.Line] || n.Anchor != "") && (n.Value == "" || !plain && resolve(strings.TrimSuffix(n.Value, "\n")) != "!!str") {
			return &Error{n.Line, "the tag ! is not supported"}
		}
	}
	inFlow = inFlow || n.Style&goyaml.FlowStyle != 0
	for i, child := range n.Content {
		if inFlow && n.Kind == goyaml.MappingNode && i%2 == 0 && isPlain(child, "") {
			return &Error{n.Line, "a key in brackets or braces is missing"}
		}
		if err := d.checkNode(child, inFlow); err != nil {
			return err
		}
	}
	return nil
}

// checkTabs refuses a tab that go-yaml may skip on its way to a comment, where
// libyaml would stop at it.
func checkTabs(text string) error {
	if !strings.Contains(text, "\t") {
		return nil
	}
	number, afterComment := 0, false
	for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		number++
		rest := strings.TrimLeft(line, " \t-?:")
		lead := line[:len(line)-len(rest)]
		signs := strings.Trim(lead, " \t") != ""
		if (rest == "" || rest[0] == '#') && strings.Contains(lead, "\t") && (afterComment || signs) {
			return &Error{number, "a tab indents a comment or an empty line"}
		}
		if rest != "" || signs {
			afterComment = strings.Contains(rest, "#")
		}
	}
	return nil
}
