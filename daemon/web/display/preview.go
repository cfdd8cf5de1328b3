package display

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// A Preview is a value as a page shows it.
type Preview struct {
	Text string
	// Kind says what the text can't show: any type but a string, so that "644" and 644 differ, or an invisible end.
	Kind        string
	Secret, Cut bool
}

const (
	briefBytes  = 120
	briefLines  = 3
	longerBytes = 2 << 10
	wholeBytes  = 32 << 10
)

// Brief is for a table's cell.
func Brief(v ops.Value) Preview {
	p := show(v.V, briefBytes, pyjson.Line)
	if lines := strings.SplitN(p.Text, "\n", briefLines+1); len(lines) > briefLines {
		p.Text, p.Cut = strings.Join(lines[:briefLines], "\n"), true
	}
	return p
}

// Whole shows all of any value that a person would read in a page.
func Whole(v ops.Value) Preview { return show(v.V, wholeBytes, block) }

// Longer is for pages that show many values in detail.
func Longer(v ops.Value) Preview { return show(v.V, longerBytes, block) }

func block(v value.Value) string {
	if d, ok := v.(*value.Dict); ok && d.Len() > 0 {
		return yaml.Print(v)
	}
	return pyjson.Line(v)
}

func show(v value.Value, room int, write func(value.Value) string) Preview {
	c := &clipper{room: room}
	var p Preview
	switch v := v.(type) {
	case value.Secret:
		return Preview{Text: value.Mask, Secret: true}
	case value.Bytes:
		return Preview{Text: fmt.Sprintf("%s, SHA-256 %.4x", humanize.IBytes(uint64(len(v))), sha256.Sum256([]byte(v))), Kind: "binary"}
	case string:
		if v == "" {
			return Preview{Text: `""`, Kind: "empty"}
		}
		// Control characters, and those that turn the text round, show as escapes.
		lines := strings.Split(strings.TrimSuffix(strings.ReplaceAll(c.text(v), "\r\n", "\n"), "\n"), "\n")
		for i, line := range lines {
			lines[i] = errs.Printable(line)
		}
		p.Text, p.Kind = strings.Join(lines, "\n"), invisibleEnd(v)
	default:
		p.Text, p.Kind = strings.TrimSuffix(write(c.clip(v)), "\n"), strings.NewReplacer("NoneType", "null", "OrderedDict", "dict").Replace(value.TypeName(v))
	}
	p.Cut = c.cut
	return p
}

func invisibleEnd(text string) string {
	switch {
	case strings.HasSuffix(text, "\n"):
		return "ends in a line break"
	case strings.HasSuffix(text, " "):
		return "ends in a space"
	}
	return ""
}

// A clipper copies the start of a value, to about room bytes as text.
type clipper struct {
	room int
	cut  bool
}

func (c *clipper) text(text string) string {
	end := min(len(text), max(c.room, 0))
	for end < len(text) && end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	c.room, c.cut = c.room-end, c.cut || end < len(text)
	return text[:end]
}

// fits takes the room of one more item's punctuation.
func (c *clipper) fits() bool {
	c.room -= 6
	c.cut = c.cut || c.room < 0
	return c.room >= 0
}

func (c *clipper) items(all []value.Value) (items []value.Value) {
	for i := 0; i < len(all) && c.fits(); i++ {
		items = append(items, c.clip(all[i]))
	}
	return items
}

func (c *clipper) clip(v value.Value) value.Value {
	switch v := v.(type) {
	case string:
		return c.text(v)
	case value.Bytes:
		return value.Bytes(c.text(string(v)))
	case value.Secret:
		return value.Mask
	case value.Tuple:
		return value.Tuple(c.items(v))
	case *value.List:
		return value.NewList(c.items(v.Items)...)
	case *value.Dict:
		d := value.NewDict(0)
		for key, item := range v.All() {
			if !c.fits() {
				break
			}
			d.Set(c.clip(key), c.clip(item))
		}
		return d
	}
	return v
}
