package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/sso"
	"pillard/daemon/web/display"
)

//go:embed layout.html pages static
var files embed.FS

// pages has a template for each file in pages, by its name without the extension.
type pages map[string]*template.Template

func parsePages() (pages, error) {
	layout, err := template.New("").Funcs(template.FuncMap{
		"link": link, "at": addressLink, "home": targetLink, "target": display.TargetKind, "file": shortFile, "key": pillarKey,
		"brief": display.Brief, "longer": display.Longer, "whole": display.Whole, "compare": display.Compare,
		"sentence": display.Sentence, "seconds": display.Seconds, "when": display.When, "plural": display.Plural,
		"tally": tallyOf, "outcome": outcome, "steps": shownSteps,
		"person":  func(name string) string { return strings.TrimPrefix(name, sso.NamePrefix) },
		"count":   func(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) },
		"strings": func(items ...string) []string { return items }, "ticked": ticked,
		"list":     func(items ...any) []any { return items },
		"contains": strings.Contains, "listed": slices.Contains[[]string], "shares": shares,
		"join": strings.Join, "trim": strings.TrimSpace, "has": slices.Contains[[]model.Target], "among": slices.Contains[[]ops.Address], "first": first, "beyond": beyond, "rest": rest,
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

// first returns up to n items of a slice, and beyond how many that leaves out.
func first(n int, items any) any {
	list := reflect.ValueOf(items)
	return list.Slice(0, min(n, list.Len())).Interface()
}

func beyond(n int, items any) int { return max(0, reflect.ValueOf(items).Len()-n) }

// rest returns the items that first leaves out.
func rest(n int, items any) any {
	list := reflect.ValueOf(items)
	return list.Slice(min(n, list.Len()), list.Len()).Interface()
}

// shares reports whether two lists have a name in common.
func shares(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
