package web

import (
	"cmp"
	"net/url"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// link returns a page's address under the base. pairs are keys and texts by turns.
// Names go in the query, where a slash or a dot has no meaning.
func link(page string, pairs ...string) string {
	return withQuery(cmp.Or(page, "./"), url.Values{}, pairs...)
}

func withQuery(page string, query url.Values, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(page+"?"+query.Encode(), "?")
}

// addressLink is the reverse of visit.address.
func addressLink(page string, at ops.Address, pairs ...string) string {
	return link(page, append(pairs, "name", at.Name, "kind", at.Target.Kind, "id", at.Target.ID, "env", at.Env, "category", at.Category)...)
}

func valuesLink(t model.Target) string { return link("", "kind", t.Kind, "id", t.ID) }

// targetLink leads to the page about a target.
func targetLink(t model.Target) string {
	switch t.Kind {
	case model.KindMinion:
		return link("minions/show", "id", t.ID)
	case model.KindSet:
		return link("sets/show", "set", t.ID)
	}
	return valuesLink(t)
}

// relative returns what can only be a page of this site, when it is put after a base.
func relative(next string) string {
	u, err := url.Parse(next)
	if err != nil {
		return ""
	}
	return strings.TrimLeft((&url.URL{Path: u.Path, RawQuery: u.RawQuery}).RequestURI(), "/")
}
