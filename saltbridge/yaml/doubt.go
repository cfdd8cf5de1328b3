package yaml

import (
	"regexp"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v3"
)

// go-yaml began as a port of libyaml, which Salt uses, and the two have drifted
// apart. This file refuses the texts on which they could silently disagree.

// A lone "!" makes PyYAML type a quoted scalar as if it were plain, and go-yaml drops it.
var bareTag = regexp.MustCompile(`^!(<|\s+["'|>&#])`)

func checkText(text string) error {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c > '%' && c < 0x7f, c == ' ', c == '\n', c == '\r':
		case c == '!':
			if (i == 0 || strings.IndexByte(" \t\r\n[{,:?", text[i-1]) >= 0) && bareTag.MatchString(text[i:]) {
				return errorAt(text, i, "a bare or verbatim tag is not supported")
			}
		case c == '%':
			if strings.HasPrefix(text[i:], "%TAG") {
				return errorAt(text, i, "a TAG directive is not supported")
			}
		case c >= 0x7f || c < ' ' && c != '\t':
			r, width := utf8.DecodeRuneInString(text[i:])
			switch {
			case r == utf8.RuneError && width == 1:
				return errorAt(text, i, "the text is not UTF-8")
			case r < 0xa0, r == 0xfffe, r == 0xffff:
				return errorAt(text, i, "control characters are not allowed")
			case r == 0xfeff, r == 0x2028, r == 0x2029:
				return errorAt(text, i, "a byte order mark or a Unicode line separator stands within the text")
			}
			i += width - 1
		}
	}
	return nil
}

func checkNodes(n *goyaml.Node, text string) error {
	return nil
}
