package jinja

import (
	"maps"
	"strings"

	"pillard/saltbridge/value"
)

// markup is the text that yaml, json and escape return. It escapes for HTML
// whatever is added to it with +.
type markup string

func (markup) TypeName() string { return "Markup" }

// unmarked returns markup as a plain string, and anything else as it is.
func unmarked(v value.Value) value.Value {
	if m, ok := v.(markup); ok {
		return string(m)
	}
	return v
}

// like returns s as markup if model is.
func like(model value.Value, s string) value.Value {
	if is[markup](model) {
		return markup(s)
	}
	return s
}

var htmlEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;")

func (r *renderer) escape(v value.Value) markup {
	s := r.str(v)
	if is[markup](v) || is[*module](v) {
		return markup(s)
	}
	r.grow(2 * len(s))
	return markup(htmlEscapes.Replace(s))
}

// markupMethods are those of str, many of which return markup again.
func markupMethods(str methods) methods {
	m := maps.Clone(str)
	for name := range strings.FieldsSeq(`capitalize center expandtabs ljust lower lstrip replace rjust rstrip strip swapcase
		title upper zfill split rsplit splitlines`) {
		marked := *str[name]
		marked.fixed = func(r *renderer, a []value.Value) value.Value {
			v := str[name].fixed(r, a)
			if list, ok := v.(*value.List); ok {
				for i, item := range list.Items {
					list.Items[i] = markup(r.text(item))
				}
				return list
			}
			for _, arg := range a[1:] {
				// Which arguments are escaped depends on the version of MarkupSafe.
				if s, ok := arg.(string); ok && strings.ContainsAny(s, `<>&'"`) {
					r.refuse("this use of markup")
				}
			}
			return markup(r.text(v))
		}
		m[name] = &marked
	}
	return leftToSalt(m, "casefold escape format format_map join partition removeprefix removesuffix rpartition striptags translate unescape")
}
