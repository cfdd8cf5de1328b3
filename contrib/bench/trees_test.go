package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

// A request is one minion asking a master for its pillar.
type request struct {
	Minion    string           `json:"minion_id"`
	Grains    map[string]any   `json:"grains"`
	Pillarenv any              `json:"pillarenv"`
	Opts      livetest.Options `json:"opts"`
	roots     map[string][]string
}

// A tree is pillar files and the requests to make of them.
type tree struct {
	name     string
	requests []request
}

// generated returns a tree whose files have a number of lines each. One file in
// twenty reads grains.id, and one in four is a template that reads nothing.
func generated(b testing.TB, files, lines int) tree {
	texts := map[string]string{"top.sls": "base:\n  '*':\n"}
	for f := range files {
		var text strings.Builder
		fmt.Fprintf(&text, "app%d:\n", f)
		for s := range lines / 10 {
			host := fmt.Sprintf("host%d-%d.example.com", f, s)
			switch {
			case f%20 == 0:
				host = fmt.Sprintf("{{ grains.id }}-%d.example.com", s)
			case f%4 == 1:
				host = fmt.Sprintf("{{ 'host%%d-%%d' | format(%d, %d) }}.example.com", f, s)
			}
			fmt.Fprintf(&text, "  service%d:\n    host: %s\n    port: %d\n    enabled: true\n    ratio: 0.%d\n    user: 'svc %d'\n    paths:\n      - /srv/app%d/%[1]d\n      - /var/log/app%[6]d\n    limits: {open_files: 4096, nice: -5}\n",
				s, host, 1024+f+s, s+1, f*s, f)
		}
		texts[fmt.Sprintf("apps/app%d.sls", f)] = text.String()
		texts["top.sls"] += fmt.Sprintf("    - apps.app%d\n", f)
	}
	dir := livetest.Write(b, b.TempDir(), texts)
	return tree{fmt.Sprintf("%d generated lines", files*lines), []request{{Minion: "web1", Grains: ordinaryGrains(), roots: map[string][]string{"base": {dir}}}}}
}

// edit adds a key to one file of a generated tree.
func (r request) edit(b testing.TB, round int) {
	path := filepath.Join(r.roots["base"][0], "apps", "app7.sls")
	text, err := os.ReadFile(path)
	must(b, err)
	must(b, os.WriteFile(path, fmt.Appendf(text, "  edit%d: 1\n", round), 0o644))
}

// typical returns a tree whose pillar packs to about 20 KB.
func typical(b testing.TB) tree { return generated(b, 20, 70) }

// ordinaryGrains are about as many as a real minion sends.
func ordinaryGrains() map[string]any {
	grains := map[string]any{"os": "Debian", "roles": []string{"web"}}
	var flags []string
	for i := range 100 {
		grains[fmt.Sprint("grain_", i)], flags = fmt.Sprint("some value ", i), append(flags, fmt.Sprint("flag", i))
	}
	grains["cpu_flags"] = flags
	return grains
}

// named returns the trees whose directories match the globs in $TREES. A directory is
// a pillar root, or is laid out as those in testdata/probes.
func named(b testing.TB) []tree {
	var trees []tree
	for pattern := range strings.FieldsSeq(os.Getenv("TREES")) {
		dirs, err := filepath.Glob(pattern)
		if err != nil || len(dirs) == 0 || !filepath.IsAbs(pattern) {
			b.Fatalf("TREES must name directories by absolute paths, and %s names none", pattern)
		}
		for _, dir := range dirs {
			trees = append(trees, readTree(b, dir))
		}
	}
	return trees
}

func readTree(b testing.TB, dir string) tree {
	t := tree{name: filepath.Base(dir)}
	text, err := os.ReadFile(filepath.Join(dir, "cases.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return tree{t.name, []request{{Minion: "web1", Grains: ordinaryGrains(), roots: map[string][]string{"base": {dir}}}}}
	}
	must(b, errors.Join(err, json.Unmarshal(text, &t.requests)))
	for i := range t.requests {
		r := &t.requests[i]
		r.roots = map[string][]string{"base": {"pillar"}}
		if roots, ok := r.Opts["pillar_roots"]; ok {
			r.roots = nil
			must(b, json.Unmarshal([]byte(toJSON(b, roots)), &r.roots))
			delete(r.Opts, "pillar_roots")
		}
		for _, paths := range r.roots {
			for j := range paths {
				paths[j] = filepath.Join(dir, paths[j])
			}
		}
	}
	return t
}

func must(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func toJSON(b testing.TB, v any) string {
	text, err := json.Marshal(v)
	must(b, err)
	return string(text)
}

// quantile returns the sample that a share of samples lie below.
func quantile(samples []float64, share float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(share*float64(len(samples)))]
}

func median(samples []float64) float64 { return quantile(samples, 0.5) }
