package sls_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

// A generator makes trees from few names, so that files collide often.
type generator struct {
	salttest.Dice
	// pure leaves out what only Salt can do.
	pure bool
	// dev says that the master has an environment of that name.
	dev bool
}

var slsFiles = []string{"a.sls", "b.sls", "c/init.sls", "c/a.sls", "c/d.sls", "e.sls", "e/init.sls", "e/f/init.sls", "d.sls"}

func (g generator) files(roots ...string) map[string]string {
	files := map[string]string{}
	for _, root := range roots {
		files[root+"/lib.jinja"] = "{% set lib = {'n': " + g.Word("1 grains.os grains.get('rack',0)") + "} %}"
		files[root+"/data.yaml"] = "k: " + g.Word("1 {{grains.id}} [1,2] {{pillar.get('p',0)|json}}")
		if root == roots[0] || g.OneIn(2) {
			files[root+"/top.sls"] = g.top()
		}
		files[root+"/more.sls"] = g.top()
		for i, name := range slsFiles {
			if root == roots[0] || !g.OneIn(20) {
				files[root+"/"+name] = g.sls(i)
			}
		}
	}
	return files
}

func (g generator) name() string {
	if g.OneIn(300) {
		return "missing"
	}
	return g.Word("a b c d e a b c.a c.d e.f e.init c/d c.* [ab] e*")
}

func (g generator) top() string {
	var out strings.Builder
	if g.OneIn(5) {
		out.WriteString("include: [" + g.Word("more more nothing") + "]\n")
	}
	if g.OneIn(12) {
		out.WriteString("{% do grains.update({'rack': 7}) %}")
	}
	both := []string{"base"}
	if g.dev || g.OneIn(10) {
		both = []string{"dev", "base"}
	}
	for _, env := range salttest.Pick(g.Dice, []string{"base"}, []string{"base"}, []string{"{{ saltenv }}"}, both) {
		out.WriteString(env + ":\n")
		targets := []string{"'*':", "web*:", "G@os:Debian:", "not web1:", "I@p:1 or db1:", "I@a:x:1:", "'os:Rocky':\n    - match: grain",
			"front:\n    - match: nodegroup", "'.*1':\n    - match: pcre", "G@rack:7:", "web1 or R@x:"}
		if g.pure || !g.OneIn(8) {
			targets = targets[:len(targets)-1]
		}
		for _, i := range g.Perm(len(targets))[:3+g.IntN(4)] {
			out.WriteString("  " + targets[i] + "\n")
			if g.OneIn(3) {
				out.WriteString("    - order: " + g.Word("1 -1 2 '3' last 1.5 true") + "\n")
			}
			if g.OneIn(6) {
				out.WriteString("    - ignore_missing: true\n    - absent\n")
			}
			for range 1 + g.IntN(3) {
				out.WriteString("    - '" + g.name() + "'\n")
			}
		}
	}
	return out.String()
}

func (g generator) expression() string {
	if !g.pure && g.OneIn(25) {
		return g.Word("salt['test.echo']('x') salt.config.get('os') salt['test.arg_repr'](1,a=[2])['kwargs']['a'] 'a,b'|wordwrap(9) " +
			"opts.renderer salt['data.nope']is(defined) salt['cmd.run']('true')")
	}
	return g.Word("grains.id grains.os grains.get('rack') grains.roles grains.get('new') pillar.get('p') pillar.get('a') pillar|length " +
		"salt['grains.get']('new') salt['grains.get']('roles') salt.grains.get('os') salt['pillar.get']('p',0) salt['pillar.get']('a:x',0) " +
		"sls slspath tpldir tplfile saltenv v|default(0) w|default(0) opts.id opts.get('pillarenv') (w|default({}))|yaml " +
		"salt['grains.filter_by']({'Debian':1,'default':2},'os') salt['match.grain']('os:Debian')")
}

// data returns a value in YAML's flow style. anchors lists those defined so far.
func (g generator) data(depth int, templated bool, anchors *[]string) string {
	switch n := g.IntN(10); {
	case n == 0 && len(*anchors) > 0, n == 1 && len(*anchors) > 0:
		return "*" + salttest.Pick(g.Dice, *anchors...) + " "
	case n < 4 && templated:
		return "{{ (" + g.expression() + ")|json }}"
	case depth == 0 || n < 4:
		return g.Word("1 2 x null true 1.0")
	case n < 6:
		return "[" + g.data(depth-1, templated, anchors) + ", " + g.data(0, templated, anchors) + "]"
	}
	var entries []string
	for _, i := range g.Perm(3)[:g.IntN(4)] {
		entries = append(entries, "xyz"[i:i+1]+": "+g.data(depth-1, templated, anchors))
	}
	text := "{ " + strings.Join(entries, ", ") + " }"
	if g.OneIn(4) {
		*anchors = append(*anchors, fmt.Sprint("n", len(*anchors)))
		text = "&" + (*anchors)[len(*anchors)-1] + " " + text
	}
	return text
}

func (g generator) include() string {
	name := "'" + g.name() + "'"
	if g.OneIn(12) {
		name = g.Word(".a .d .b")
	}
	switch g.IntN(7) {
	case 0:
		return "{" + name + ": {key: '" + g.Word("a b a:x k") + "'}}"
	case 1:
		return "{" + name + ": {defaults: {v: " + g.Word("1 2 [3]") + ", w: {z: 1, a: 2}}}}"
	}
	return name
}

func (g generator) sls(serial int) string {
	switch n := g.IntN(60); {
	case n == 0:
		return g.Word(" \n #only\n null []")
	case n == 1:
		return fmt.Sprintf("#!json\n{\"a\": {\"x\": %d}, \"include\": [\"b\"]}", serial)
	case n == 2 && g.OneIn(6):
		return g.Word("[1] a:\n-\tb {{nope}} include:")
	case n < 5 && !g.pure:
		return salttest.Pick(g.Dice,
			"#!py\ndef run():\n  d = {'x': [__grains__.get('new'), __pillar__.get('p')]}\n  return {'a': d, 'b': d, 'include': ['c']}\n",
			"#!py\ndef run():\n  __grains__['new'] = 'py'\n  return {'t': (1, 2), 's': {3}, 'b': b'\\xff'}\n",
			"#!yamlex\na: !aggregate {x: !aggregate [5]}\nb: !aggregate 1\n",
			"{% do pillar.update({'p': 2}) %}a: {{ salt['pillar.get']('p', 0) }}",
			"{% do salt['grains.get']('roles').append('m') %}", "{% do grains.pop('rack', 0) %}",
			"{% if v is defined and v is list %}{% do v.append(4) %}{% endif %}")
	}
	var out strings.Builder
	templated := g.OneIn(2)
	switch n := g.IntN(20); {
	case n == 0 && !templated:
		out.WriteString(g.Word("#!yaml\n #!yaml_jinja\n #!jinja|yaml|gpg\n #!gpg|yaml\n"))
	case n == 1:
		out.WriteString("{% from 'lib.jinja' import lib with context %}\nlib: {{ lib|json }}\n")
	case n == 2:
		out.WriteString("{% import_yaml 'data.yaml' as data %}\ndata: {{ data|json }}\n")
	case n == 3 && g.OneIn(2):
		out.WriteString("{% do " + g.Word("grains.update({'new':sls}) grains.roles.append(sls) grains.update(os='Arch')") + " %}\n")
	case n == 4:
		out.WriteString("block: |\n  one\n  {% if true %}\n  two\n  {% endif %}\n")
	}
	if g.OneIn(3) {
		fmt.Fprintf(&out, "include: [%s]\n", strings.Join([]string{g.include(), g.include(), g.include()}[g.IntN(3):], ", "))
	}
	var anchors []string
	for _, i := range g.Perm(4)[:1+g.IntN(4)] {
		fmt.Fprintf(&out, "%c: %s\n", "abkp"[i], g.data(3, templated, &anchors))
	}
	fmt.Fprintf(&out, "order: [%d]\n", serial)
	return out.String()
}

func (g generator) minion(t testing.TB) (id string, grains *value.Dict) {
	return g.Word("web1 web2 db1"), dict(t, fmt.Sprintf("{os: %s, roles: [%s], %s: %d}", g.Word("Debian Rocky"), g.Word("web db"), g.Word("rack pid"), g.IntN(3)))
}

// master returns a master's options and the arguments of a request.
func (g generator) master(t testing.TB) (opts, args *value.Dict) {
	text := "nodegroups: {front: 'L@web1,web2'}\n"
	for _, line := range []string{
		"pillar_source_merging_strategy: " + g.Word("recurse overwrite overwrite aggregate aggregate none list smart other"),
		"pillar_merge_lists: true", "pillar_includes_override_sls: true", "pillar: {p: 1, a: {x: 1}, o: [1]}",
		"pillar_roots: " + g.Word("{base:\t[pillar,dev]} {base:\t[pillar],dev:\t[dev]} {dev:\t[dev,pillar],base:\t[pillar]} {__env__:\t[__env__,pillar]}"),
	} {
		if g.OneIn(2) {
			text += line + "\n"
		}
	}
	for _, line := range []string{
		"env_order: [base, dev]", "pillarenv_from_saltenv: true", "jinja_sls_env: {trim_blocks: true}", "jinja_lstrip_blocks: true",
		"file_ignore_glob: [c]", "file_ignore_regex: ['^f']", "state_top: more.sls", "allow_undefined: true", "renderer_blacklist: [gpg]",
		"pillar_safe_render_error: false", "decrypt_pillar: [a]",
	} {
		if g.OneIn(12) {
			text += line + "\n"
		}
	}
	opts, args = dict(t, strings.ReplaceAll(text, "\t", " ")), &value.Dict{}
	if !g.pure && g.OneIn(3) {
		others := value.NewList()
		for range 1 + g.IntN(2) {
			others.Items = append(others.Items, value.DictOf("cmd_yaml", "echo '{p: 1, a: "+g.data(2, false, new([]string))+", b: {x: {y: [9]}}}'"))
		}
		opts.Set("ext_pillar", others)
	}
	if !g.pure && g.OneIn(4) {
		opts.Set("ext_pillar_first", true)
	}
	if g.OneIn(4) {
		args.Set("pillarenv", g.Word("base dev dev other"))
	}
	if g.OneIn(8) {
		args.Set("saltenv", salttest.Pick[value.Value](g.Dice, "dev", nil))
	}
	if g.OneIn(5) && (get[string](opts, "pillar_source_merging_strategy") != "list" || opts.Find("ext_pillar_first") < 0) {
		args.Set("pillar_override", dict(t, "{cli: 1, a: {x: {z: [7]}}, order: [-1]}"))
	}
	return opts, args
}

func listing(files map[string]string) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&out, "--- %s\n%s\n", name, files[name])
	}
	return out.String()
}

func TestGeneratedTreesAreAsInSalt(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), generator{Dice: salttest.NewDice()}
	cases, valid, native, wrong := salttest.Cases(40), 0, 0, 0
	for i := 0; i < cases && wrong < 3; i++ {
		var q request
		q.minion, q.grains = g.minion(t)
		q.opts, q.args = g.master(t)
		g.dev = get[*value.Dict](q.opts, "pillar_roots").Find("dev") >= 0
		if g.dev && r.oracle.Version == 3007 && q.args.Find("pillarenv") < 0 {
			// This release takes the environments in the order of a set.
			q.args.Set("pillarenv", "dev")
		}
		dir, files := t.TempDir(), g.files("pillar", "dev")
		write(t, dir, files)
		if q.tree = treeOf(dir, q.opts); g.OneIn(15) {
			q.mode = "store only"
		}
		result, failed, same := r.compare(t, q)
		if !same {
			wrong++
			t.Logf("case %d, roots %v\n%s", i, q.tree.envs, listing(files))
		}
		if !failed {
			valid++
			if len(result.HandBacks) == 0 {
				native++
			}
		}
	}
	t.Logf("Salt %d compiled %d of %d trees; %d were wholly in Go", r.oracle.Version, valid, cases, native)
	if 2*valid < cases || 3*native < valid || native == valid {
		t.Error("the cases must be mostly valid, and take both paths")
	}
}
