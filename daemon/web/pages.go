package web

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

//go:embed layout.html pages static
var files embed.FS

// pages has a template for each file in pages, by its name without the extension.
type pages map[string]*template.Template

func parsePages() (pages, error) {
	layout, err := template.New("").Funcs(template.FuncMap{
		"link": link, "at": addressLink, "home": targetLink, "target": targetName,
		"seconds": seconds, "tally": tallyOf, "outcome": outcome,
		"brief": brief, "longer": longer, "whole": whole, "sentence": sentence, "advice": advice, "person": func(name string) string { return strings.TrimPrefix(name, namePrefix) },
		"fault": withoutCommand, "file": shortFile,
		"when": when, "plural": plural,
		"count": func(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) },
		"list":  func(items ...any) []any { return items },
		"join":  strings.Join, "trim": strings.TrimSpace, "has": slices.Contains[[]model.Target], "first": first, "beyond": beyond,
	}).ParseFS(files, "layout.html")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, "pages/*.html")
	all := pages{}
	for _, name := range names {
		page, err := template.Must(layout.Clone()).ParseFS(files, name)
		if err != nil {
			return nil, err
		}
		all[strings.TrimSuffix(path.Base(name), ".html")] = page
	}
	return all, err
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("name")
	data, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
	http.ServeFileFS(w, r, files, name)
}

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

func targetName(kind string) string {
	return map[string]string{
		model.KindRoot: "All minions", model.KindSet: "Set", model.KindMinion: "Minion", model.KindTemplate: "Template", model.KindTask: "Task",
	}[kind]
}

func when(t time.Time) template.HTML {
	t = t.UTC()
	age := humanize.Time(t)
	if time.Since(t).Abs() < time.Minute {
		age = "just now"
	}
	return template.HTML(`<time datetime="` + t.Format(time.RFC3339) + `" title="` + t.Format("2006-01-02 15:04:05 UTC") + `">` + age + `</time>`)
}

func plural(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// first returns up to n items of a slice, and beyond how many that leaves out.
func first(n int, items any) any {
	list := reflect.ValueOf(items)
	return list.Slice(0, min(n, list.Len())).Interface()
}

func beyond(n int, items any) int { return max(0, reflect.ValueOf(items).Len()-n) }
