package pyre

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"pillard/saltbridge/budget"
)

// Sub is re.sub: it replaces every match in s with the filled-in template.
func (r *Regexp) Sub(template, s string, b *budget.Budget) (string, error) {
	pieces, err := r.parseTemplate(template)
	if err != nil {
		return "", err
	}
	if r.parsed.hasOddLoop {
		return "", errOddLoop
	}
	engines, err := r.enginesFor(s)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	text := []rune(s)
	for at, m := 0, anywhere; ; {
		var match *regexp2.Match
		err := engines.run(m, b, func(re *regexp2.Regexp) (err error) {
			match, err = re.FindRunesMatchStartingAt(text, at)
			return err
		})
		if err != nil {
			return "", err
		}
		if match == nil {
			return out.String() + string(text[at:]), nil
		}
		out.WriteString(string(text[at:match.RuneIndex]))
		if err := fill(&out, pieces, match, b); err != nil {
			return "", err
		}
		at, m = match.RuneIndex+match.RuneLength, anywhere
		if match.RuneLength == 0 {
			m = advancing
		}
	}
}

// A piece of a template is text, followed by a group unless that is negative.
type piece struct {
	text  string
	group int
}

func fill(out *strings.Builder, pieces []piece, match *regexp2.Match, b *budget.Budget) error {
	for _, p := range pieces {
		text := p.text
		if p.group >= 0 {
			text += match.GroupByNumber(p.group).String()
		}
		if err := b.Grow(len(text)); err != nil {
			return err
		}
		out.WriteString(text)
	}
	return b.Step(len(pieces))
}

var errTemplate = errors.New("a replacement has a bad escape or group")

func (r *Regexp) parseTemplate(template string) ([]piece, error) {
	var pieces []piece
	for {
		text, rest, found := strings.Cut(template, `\`)
		p := piece{text, -1}
		if !found {
			return append(pieces, p), nil
		}
		if rest == "" {
			return nil, errTemplate
		}
		template = rest[1:]
		switch c, control := rest[0], strings.IndexByte(controlLetters, rest[0]); {
		case strings.HasPrefix(rest, "g<"):
			var name string
			if name, template, found = strings.Cut(rest[2:], ">"); !found {
				return nil, errTemplate
			}
			p.group = r.groupNamed(name)
		case isDigit(c):
			digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
			if c == '0' || digits > 2 {
				return nil, errTemplate
			}
			p.group, template = r.groupNamed(rest[:digits]), rest[digits:]
		case control >= 0:
			p.text += controls[control : control+1]
		case c == '\\':
			p.text += `\`
		case isLetter(c):
			return nil, errTemplate
		default:
			p.text += `\` + rest[:1]
		}
		if p.group > r.parsed.groups {
			return nil, errTemplate
		}
		pieces = append(pieces, p)
	}
}

// groupNamed returns a group's number, which is past the last if there is no such group.
func (r *Regexp) groupNamed(name string) int {
	if n, err := strconv.ParseUint(name, 10, 16); err == nil {
		return int(n)
	}
	if n, ok := r.parsed.names[name]; ok {
		return n
	}
	return r.parsed.groups + 1
}
