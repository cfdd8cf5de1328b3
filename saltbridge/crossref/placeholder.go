package crossref

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// A placeholder is the prefix, an ID, perhaps the mark of Serialized, and asValue or asText.
// pillard_salt/crossref.py spells it in the same way.
const (
	prefix     = "pillardref"
	idLength   = 32
	serialized = "\x01"
	asValue    = "v"
	asText     = "t"
)

// pattern also matches a damaged placeholder: one in another letter case, or without its end.
var pattern = regexp.MustCompile(`(?i:pillardref([0-9a-f]{32}))(\x01?[vt])?`)

// Holds reports whether text has a placeholder in it.
func Holds(text string) bool { return strings.Contains(text, prefix) && pattern.MatchString(text) }

// IsBare reports whether text is one placeholder, with at most space around it.
func IsBare(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, prefix) && pattern.FindString(text) == text
}

// AsText returns text with placeholders that give text even where they stand alone.
func AsText(text string) string {
	return respell(text, func(end string) string { return end[:len(end)-1] + asText })
}

// Serialized prepares text for a filter that writes JSON or YAML. Its placeholders gain a
// control character, which the filter has to escape. So they are whole again only if the
// output is parsed. Otherwise they count as damaged, because a value that took their place
// would lack the quoting that the filter was asked for.
func Serialized(text string) string {
	return respell(text, func(end string) string { return serialized + end[len(end)-1:] })
}

func respell(text string, change func(end string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(word string) string {
		start, end := word[:len(prefix)+idLength], word[len(prefix)+idLength:]
		if end == "" {
			return word
		}
		return start + change(end)
	})
}

// A table holds the references of one compile by ID.
type table map[string]*Ref

func newTable(refs []*Ref) table {
	t := make(table, len(refs))
	for _, r := range refs {
		t[r.ID] = r
	}
	return t
}

// An occurrence is a placeholder within a text.
type occurrence struct {
	*Ref
	start, end      int
	asText, damaged bool
}

// find returns the placeholders of t's references in v, which may be a secret or no text at all.
func (t table) find(v value.Value) (text string, found []occurrence) {
	switch v := value.Revealed(v).(type) {
	case string:
		text = v
	case value.Bytes:
		text = string(v)
	}
	if !mayHold(text) {
		return text, nil
	}
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if r := t[strings.ToLower(text[at[2]:at[3]])]; r != nil {
			word := text[at[0]:at[1]]
			found = append(found, occurrence{r, at[0], at[1], strings.HasSuffix(word, asText), at[4] < 0 || !strings.HasPrefix(word, prefix+r.ID)})
		}
	}
	return text, found
}

// mayHold spares most strings the pattern.
func mayHold(text string) bool {
	return len(text) >= len(prefix)+idLength && (strings.Contains(text, prefix[1:]) || strings.Contains(text, "ILLARDREF"))
}

// MayBeIn reports false if v has no placeholder at any depth. It allocates nothing.
func MayBeIn(v value.Value) bool {
	switch v := v.(type) {
	case string:
		return mayHold(v)
	case value.Bytes:
		return mayHold(string(v))
	case value.Secret:
		return MayBeIn(v.Reveal())
	case *value.Dict:
		return slices.ContainsFunc(v.Entries(), MayBeInEntry)
	}
	items, _ := value.Items(v)
	return slices.ContainsFunc(items, MayBeIn)
}

// MayBeInEntry is MayBeIn for a dictionary's key and its value.
func MayBeInEntry(e value.Entry) bool { return MayBeIn(e.Key) || MayBeIn(e.Value) }

// Used returns those of refs that have a placeholder in v, or in the default of one that has, each once.
func Used(refs []*Ref, v value.Value) (used []*Ref) {
	t := newTable(refs)
	var visit func(v value.Value)
	visit = func(v value.Value) {
		if !MayBeIn(v) {
			return
		}
		v = value.Revealed(v)
		d, _ := v.(*value.Dict)
		for _, e := range d.Entries() {
			visit(e.Key)
			visit(e.Value)
		}
		items, _ := value.Items(v)
		for _, item := range items {
			visit(item)
		}
		_, found := t.find(v)
		for _, o := range found {
			if t[o.ID] != nil {
				delete(t, o.ID)
				used = append(used, o.Ref)
				visit(o.Default)
			}
		}
	}
	if len(refs) > 0 {
		visit(v)
	}
	return used
}

// MarkEchoed marks those of refs that have a placeholder in something that a minion sent.
// A template may print a grain, and that must not give a value even to a minion that has
// somehow learned a placeholder.
func MarkEchoed(refs []*Ref, sent ...[]byte) {
	echoed := map[string]bool{}
	for _, data := range sent {
		if len(refs) > 0 && bytes.Contains(data, []byte(prefix)) {
			for _, match := range pattern.FindAllSubmatch(data, -1) {
				echoed[string(match[1])] = true
			}
		}
	}
	for i, r := range refs {
		if echoed[r.ID] {
			marked := *r
			marked.Echoed, refs[i] = true, &marked
		}
	}
}

// Describe returns text with each placeholder spelled out for a reader. Whatever leaves
// the daemon unfilled must pass through it, so that no one learns a placeholder.
func Describe(refs []*Ref, text string) string {
	if len(refs) == 0 {
		return text
	}
	return newTable(refs).describe(text)
}

func (t table) describe(text string) string {
	return pattern.ReplaceAllStringFunc(text, func(word string) string {
		if _, found := t.find(word); found != nil {
			return "<reference to " + found[0].String() + ">"
		}
		return word
	})
}

// Describer returns a function that is Describe for a whole value, its keys included.
func Describer(refs []*Ref) func(value.Value) value.Value {
	t := newTable(refs)
	var describe func(v value.Value) value.Value
	describe = func(v value.Value) value.Value {
		switch v := v.(type) {
		case string, value.Bytes:
			if text, found := t.find(v); found != nil {
				return t.describe(text)
			}
		case *value.Dict:
			d := value.NewDict(v.Len())
			for _, e := range v.Entries() {
				d.Put(value.Entry{Key: describe(e.Key), Value: describe(e.Value), Line: e.Line})
			}
			return d
		case *value.List, value.Tuple:
			return mapItems(v, func(_ int, item value.Value) value.Value { return describe(item) })
		}
		return v
	}
	return describe
}

// mapItems returns a new list or tuple, whichever v is.
func mapItems(v value.Value, change func(i int, item value.Value) value.Value) value.Value {
	old, _ := value.Items(v)
	items := make([]value.Value, len(old))
	for i, item := range old {
		items[i] = change(i, item)
	}
	if _, isTuple := v.(value.Tuple); isTuple {
		return value.Tuple(items)
	}
	return value.NewList(items...)
}
