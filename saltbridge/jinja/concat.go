package jinja

import (
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// join makes text of each item, with sep between them.
func (r *renderer) join(items []value.Value, sep string, text func(value.Value) string) string {
	var few [8]string
	parts := few[:0]
	for _, item := range items {
		part := text(item)
		r.grow(len(part) + len(sep))
		parts = append(parts, part)
	}
	r.step(len(items))
	return strings.Join(parts, sep)
}

// appendText is s + more. A loop that keeps adding to one long text extends it
// in place, so that it costs no more than the text's final size.
func (r *renderer) appendText(s, more string) string {
	if len(s) < longText {
		r.grow(len(s) + len(more))
		return s + more
	}
	i := slices.IndexFunc(r.growing[:], func(b *strings.Builder) bool { return b != nil && b.String() == s })
	if i < 0 {
		i = len(r.growing) - 1
		r.grow(len(s))
		r.growing[i] = &strings.Builder{}
		r.growing[i].Grow(len(s))
		r.growing[i].WriteString(s)
	}
	b := r.growing[i]
	copy(r.growing[1:i+1], r.growing[:i])
	r.growing[0] = b
	if size := b.Len() + len(more); size > b.Cap() {
		r.grow(b.Cap() + size)
		b.Grow(len(more))
	}
	b.WriteString(more)
	return b.String()
}

const longText = 1 << 12

func (r *renderer) concatenate(a, b value.Value) value.Value {
	switch x := a.(type) {
	case string, markup:
		if _, ok := asText(b); !ok {
			break
		}
		if is[markup](a) || is[markup](b) {
			a, b = r.escape(a), r.escape(b)
		}
		return like(a, r.appendText(r.text(a), r.text(b)))
	case value.Bytes:
		if y, ok := b.(value.Bytes); ok {
			r.grow(len(x) + len(y))
			return x + y
		}
	case *value.List:
		if y, ok := b.(*value.List); ok {
			return &value.List{Items: append(append(r.newItems(len(x.Items)+len(y.Items)), x.Items...), y.Items...)}
		}
	case value.Tuple:
		if y, ok := b.(value.Tuple); ok {
			return value.Tuple(append(append(r.newItems(len(x)+len(y)), x...), y...))
		}
	}
	return r.misuse("added", a, b)
}

func (r *renderer) repeatText(s string, n int) string {
	r.grow(product(len(s), n))
	return strings.Repeat(s, max(n, 0))
}

func (r *renderer) repeat(v value.Value, n int) value.Value {
	if s, ok := asText(v); ok {
		return like(v, r.repeatText(s, n))
	}
	items, ok := asItems(v)
	if !ok {
		r.misuse("repeated", v)
	}
	out := r.newItems(product(len(items), n))
	for len(out) < cap(out) {
		out = append(out, items...)
	}
	if is[*value.List](v) {
		return &value.List{Items: out}
	}
	return value.Tuple(out)
}
