package git_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

type generator struct {
	salttest.Dice
	urls  []string
	names int
}

// sls returns a file that says where it is from, and overlaps with the others.
func (g *generator) sls(name, from string) string {
	if g.OneIn(25) {
		return fmt.Sprintf("#!py\ndef run():\n    return {%q: open(__file__).read()[-30:], 'env': __env__} # %s\n", name, from)
	}
	text := fmt.Sprintf("%s: {from: %s, env: '{{ saltenv }}', %s: 1}\n", name, from, g.Word("x y z"))
	lines := []string{
		"shared: {by: FROM, " + g.Word("x y z") + ": FROM}\nlist: [FROM, both]\n",
		"anchor: &a {" + g.Word("x y") + ": FROM}\nalias: *a\n",
		"alias_or_" + g.Word("x y") + ": 1\n" + g.Word("anchor alias") + ": {z: FROM}\n",
		"{% import_yaml 'data.yaml' as data %}\ndata: {{ data | json }}\n",
		"asked: {{ [opts.saltenv, opts.pillarenv, opts.id, salt['match.glob']('web*'), pillar.keys() | list] | json }}\n",
		"seen: {{ [grains.get('seen'), salt['grains.get']('seen')] | json }}\n",
		"{% do grains.update({'seen': 'FROM'}) %}\n",
		"paths: ['{{ tpldir }}', '{{ tplfile }}', {{ salt['pillar.file_exists']('m/n/a.sls') }}]\n",
		"echo: {{ salt['test.cross_test']('test.echo', ['FROM']) }}\n",
		"read: {{ salt['file.read'](opts.pillar_roots[saltenv][0] ~ '/data.yaml') | json }}\n",
		"include: [{lib.init: {key: " + g.Word("shared alias") + "}}]\n",
	}
	for _, i := range g.Perm(len(lines))[:g.IntN(4)] {
		// Salt refuses a key that a file repeats.
		if !strings.Contains(text, "alias") || !strings.Contains(lines[i], "alias") {
			text += strings.ReplaceAll(lines[i], "FROM", from)
		}
	}
	return text
}

func (g *generator) files(from string) gittest.Files {
	files := gittest.Files{"link": gittest.Link("pillar")}
	for _, dir := range []string{"", "pillar/"} {
		if dir != "" && g.OneIn(6) {
			continue
		}
		from := from + "/" + dir
		files[dir+"data.yaml"], files[dir+"lib/init.sls"] = "data: "+from, "lib: {in: "+from+"}"
		for _, name := range []string{"a", "b", "c"} {
			if !g.OneIn(4) {
				files[dir+name+".sls"] = g.sls(name, from)
			}
		}
		files[dir+"linked.sls"] = gittest.Link(g.Word("a.sls lib/init.sls lib/../b.sls missing"))
		if !g.OneIn(8) {
			env := salttest.Pick(g.Dice, "'{{ saltenv }}'", "'{{ saltenv }}'", "'{{ saltenv }}'", "'{{ saltenv }}'", "base")
			files[dir+"top.sls"] = env + ":\n  '*': [{ignore_missing: true}, " + g.Word("a b") + g.Join(4, ", a", ", b", ", c", ", linked", ", m.n.a", ", m.b", ", 'm.*'") + "]\n" +
				"  'G@seen:*': [{ignore_missing: true}, c]\n"
		}
	}
	return files
}

func (g *generator) repository(t *testing.T, name string) {
	r := gittest.New(t)
	for _, branch := range []string{"master", "dev", "feature/x", "base", "v1"} {
		if branch == "master" || !g.OneIn(4) {
			r.Commit(branch, g.files(name+"/"+branch))
		}
	}
	// One tag has a branch's name too, and loses to it.
	r.Git("tag", "v1", r.Commit("tagged", g.files(name+"/tag")))
	r.Git("tag", "-a", "-m", "annotated", "v2", "tagged")
	r.Git("update-ref", "-d", "refs/heads/tagged")
	g.urls = append(g.urls, r.URL())
}

func (g *generator) remote() string {
	branch := g.Word("master master master __env__ __env__ __env__ __env__ dev feature/x v1 v2 gone")
	// Salt keeps a checkout under each name, whichever URL it is for.
	g.names++
	settings := []string{fmt.Sprint("name: r", g.names)}
	for _, s := range []struct {
		oneIn       int
		key, values string
		dynamic     bool
	}{
		{3, "root", "pillar pillar pillar/ /pillar link none", false}, {4, "env", "base base dev prod __env__", false},
		{5, "mountpoint", "m salt://m/n/ /m/n", false}, {3, "fallback", "master dev v2 gone", false},
		{5, "all_saltenvs", "master dev v1", true}, {6, "base", "dev v2", true},
	} {
		if g.OneIn(s.oneIn) && (!s.dynamic || branch == "__env__") {
			settings = append(settings, s.key+": '"+g.Word(s.values)+"'")
		}
	}
	return fmt.Sprintf("{'%s %s': [{%s}]}", branch, salttest.Pick(g.Dice, g.urls...), strings.Join(settings, "}, {"))
}

func (g *generator) options(roots string) string {
	var entries []string
	for range 1 + g.IntN(4)/3 {
		remotes := []string{g.remote()}
		for range g.IntN(3) {
			remotes = append(remotes, g.remote())
		}
		if entries = append(entries, "{git: ["+strings.Join(remotes, ", ")+"]}"); g.OneIn(4) {
			entries = append(entries, "{other: {}}")
		}
	}
	g.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	text := fmt.Sprintf("ext_pillar: [%s]\npillar_roots: {base: ['%s']}\n", strings.Join(entries, ", "), roots)
	for _, option := range []string{
		"git_pillar_includes: false", "git_pillar_base: dev", "git_pillar_root: pillar", "git_pillar_env: prod", "git_pillar_fallback: master",
		"pillarenv_from_saltenv: true", "pillar_merge_lists: true", "ext_pillar_first: true", "pillar: {shared: {option: 1}}",
		"pillar_source_merging_strategy: " + g.Word("overwrite overwrite recurse none list"),
	} {
		if g.OneIn(6) {
			text += option + "\n"
		}
	}
	return text
}

func (g *generator) request() *value.Dict {
	request := value.DictOf("saltenv", salttest.Pick[value.Value](g.Dice, "base", "base", nil, "dev"))
	if g.OneIn(2) {
		request.Set("pillarenv", g.Word("base base dev dev feature/x v1 v2 master prod gone"))
	}
	if g.OneIn(6) {
		request.Set("pillar_override", value.DictOf("shared", value.DictOf("by", "override"), "list", value.NewList(1)))
	}
	return request
}

func TestGeneratedRemotesGiveSaltsAnswer(t *testing.T) {
	t.Parallel()
	g, r := &generator{Dice: salttest.NewDice()}, newRig(t, apitest.New(t, apitest.WithTree))
	roots := r.WriteFiles("pillar", map[string]string{
		"top.sls": "base: {'*': [own], 'I@a:*': [late]}", "late.sls": "late: {{ salt['test.cross_test']('test.echo', [pillar.keys() | list | string]) | json }}",
		"own.sls": "anchor: &a {own: 1}\nalias: *a\nshared: {own: 1}\nlist: [own]\nbefore: {{ pillar.keys() | list | json }}",
	})
	compared, fromGit := 0, 0
	for n := 0; n < salttest.Cases(10) && !t.Failed(); n++ {
		if n%20 == 0 {
			g.urls = nil
			g.repository(t, "one")
			g.repository(t, "two")
		}
		// The roots are pillard's, Salt's, or empty.
		dir := salttest.Pick(g.Dice, roots, roots, roots+"/none")
		r.ours = value.DictOf("pillard.renders", "master")
		if dir != roots && g.OneIn(2) {
			r.ours = &value.Dict{}
			dir = roots
		}
		if status := r.configure(dict(t, g.options(dir))); len(status.Left) > 0 {
			t.Fatalf("not taken over: %v", status.Left)
		}
		for range 3 {
			pillar, bySalt := r.compare(g.request())
			if compared++; bySalt {
				t.Errorf("Salt compiled a remote of %s", salttest.Show(r.opts))
			}
			if shown := salttest.Show(pillar); pillar.Find("_errors") < 0 && (strings.Contains(shown, "one/") || strings.Contains(shown, "two/")) {
				fromGit++
			}
		}
	}
	if t.Logf("%d of %d pillars had values from git", fromGit, compared); fromGit < compared/5 {
		t.Error("too few to prove anything")
	}
}
