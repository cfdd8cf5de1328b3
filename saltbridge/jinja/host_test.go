package jinja_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/release"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

// functions stands for salt: it has items, and no attributes.
type functions map[string]jinja.Func

func (functions) Attr(string) (value.Value, bool, error) { return nil, false, nil }

func (f functions) Item(key value.Value) (value.Value, bool, error) {
	fn, found := f[key.(string)]
	return fn, found, nil
}

func (f functions) Contains(key value.Value) (bool, error) { return f[key.(string)] != nil, nil }

var errHost = errors.New("the host failed")

func renderHosted(t *testing.T, template string) (string, error) {
	t.Helper()
	j := newJob(t, template)
	var kept value.Tuple
	j.vars.Set("salt", functions{
		"echo": func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
			return value.NewList(value.Tuple(args), kwargs.Clone()), nil
		},
		"size":  func(args []value.Value, _ *value.Dict) (value.Value, error) { return len(args[0].(string)), nil },
		"keep":  func(args []value.Value, _ *value.Dict) (value.Value, error) { kept = args; return nil, nil },
		"kept":  func([]value.Value, *value.Dict) (value.Value, error) { return kept, nil },
		"fails": func([]value.Value, *value.Dict) (value.Value, error) { return nil, errHost },
	})
	j.vars.Set("secret", value.Conceal("hunter2"))
	env, calls := j.env(), 0
	env.Filter = func(name string, _ []value.Value, _ *value.Dict) (value.Value, error) {
		calls++
		return fmt.Sprintf("<%s%d", name, calls), nil
	}
	out, err := j.render(t, env)
	return out.Text, err
}

func TestTheHostsObjectsAndFilters(t *testing.T) {
	for template, want := range map[string]string{
		"{{ salt['echo'](1, *[2], a=3) }}{{ salt.echo() }}":                    "[(1, 2), {'a': 3}][(), {}]",
		"{{ 'echo' in salt }}{{ salt['no'] is defined }}":                      "TrueFalse",
		"{% set l = [] %}{% do salt.echo(l)[0][0].append(1) %}{{ l }}":         "[1]",
		"{% do salt.keep(1, 2) %}{{ 'a'.replace('a', 'b') }}{{ salt.kept() }}": "b(1, 2)",
		"{{ salt.size([1]|json) }}":                                            "3",
		"{{ '<' + s|xml }}{{ [s]|map('ipwrap')|first }}":                       "&lt;<xml1<ipwrap2",
		"{% for i in 'ab' %}{{ n|random_str }}{{ [1]|random }}{% endfor %}":    "<random_str1<random2<random_str3<random4",
		"{% for i in 'ab' %}{{ 8|random_str }}{% endfor %}{{ 8|random_str }}":  "<random_str1<random_str1<random_str2",
	} {
		if got, err := renderHosted(t, template); got != want {
			t.Errorf("%s: got %q, %v; want %q", template, got, err, want)
		}
	}
	if _, err := renderHosted(t, "\n{{ salt.fails() }}"); !errors.Is(err, errHost) || !strings.HasPrefix(err.Error(), "app/init.sls:2: ") {
		t.Errorf("got %v", err)
	}
	for _, template := range []string{
		"{{ salt }}", "{{ salt is mapping }}", "{{ salt.echo == salt.echo }}", "{{ salt.echo(nothing) }}", "{{ salt.echo(a=[range]) }}",
		"{{ salt.echo(s|json) }}", cycle + "{{ salt.keep(a) }}", "{{ secret }}", "{{ [secret]|json }}", "{{ secret == 'a' }}", "{{ secret is string }}",
	} {
		if got, err := renderHosted(t, template); err == nil {
			t.Errorf("%s: got %q", template, got)
		}
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	g, rng := readGrammar(t), newRand()
	g["text"], g["word"], g["key"], g["numeral"] = []string{"pw"}, []string{"'hunter2'"}, []string{"pw"}, []string{"pw"}
	templates := []string{
		"{{ grains[pw].a }}", "{{ s|attr(pw) }}", "{{ [s]|map(pw)|list }}", "{% include pw %}", "{{ ('{0.' ~ pw ~ '}').format(s) }}",
		"{{ ('%(' ~ pw ~ ')s') % {} }}", "{{ range(**{pw: 1}) }}", "{{ ('[' ~ pw)|load_yaml }}", "{{ pw|load_json }}", "{{ s|regex_match('(' ~ pw) }}",
		"{{ raise(pw) }}", "{{ 1 'hunter2' }}", "{{ users|map(attribute=pw)|join }}",
	}
	for range 5000 {
		templates = append(templates, g.expand(rng, "template", 3))
	}
	j := newJob(t, "")
	j.vars.Set("pw", "hunter2")
	for i, template := range templates {
		j.template = template
		env := j.env()
		env.Budget.Limits = smallLimits()
		if _, err := j.render(t, env); err == nil && i < 13 || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v", template, err)
		}
	}
}

func TestOlderReleases(t *testing.T) {
	const lines, groups = `{{ {'a': '\n'} }}`, "{{ s|regex_match('a') }}"
	for _, c := range []struct {
		release        release.Version
		template, want string
	}{
		{release.Version{Major: 3006}, lines, `{'a': '\n'}`},
		{release.Version{Major: 3006, Minor: 9}, lines, ""},
		{release.Version{Major: 3006, Minor: 29}, lines, `{'a': "\n"}`},
		{release.Version{Major: 3006, Minor: 9}, groups, "()"},
		{release.Version{Major: 3007, Minor: 5}, groups, ""},
		{release.Version{Major: 3007, Minor: 17}, groups, "('a',)"},
		{release.Version{Major: 3006, Minor: 29}, "{% for x in [] %}{{ x|to_entries }}{% endfor %}a", ""},
		{release.Version{Major: 3007, Minor: 1}, "#jinja2: {}\na", ""},
	} {
		j := newJob(t, c.template)
		env := j.env()
		env.Salt = c.release
		if out, err := j.render(t, env); out.Text != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%v %s: got %q, %v; want %q", c.release, c.template, out.Text, err, c.want)
		}
	}
}

func TestTraceNamesEachLinesSource(t *testing.T) {
	j := newJob(t, `#jinja2: {"trim_blocks": true}
a:
{# two
   lines #}
{% for i in [1, 2] %}
  - {{ i }}
{% endfor %}
{% macro m() %}x
y{% endmacro %}
{{ m() }}
{% include 'app/live.yaml' %}

z
`)
	env := j.env()
	env.Trace = true
	out, err := j.render(t, env)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, line := range slices.Collect(strings.Lines(out.Text)) {
		got = append(got, fmt.Sprintf("%s:%d %s", out.Lines[i].File, out.Lines[i].Line, strings.TrimSpace(line)))
	}
	want := []string{
		"app/init.sls:2 a:", "app/init.sls:6 - 1", "app/init.sls:6 - 2", "app/init.sls:10 x", "app/init.sls:10 y",
		"app/live.yaml:1 cpus: 8", "app/live.yaml:2 dir: app", "app/init.sls:13 z",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestStaticText(t *testing.T) {
	for source, want := range map[string]string{"a: {b}\n": "a: {b}\n", "a\r\nb\r\n": "a\nb\n", "a": "a", "": "", "{# c #}a\n": "a\n"} {
		template, err := jinja.ParseMain("a.sls", source, jinja.Syntax{}, salttest.Budget())
		if err != nil {
			t.Fatal(err)
		}
		if got, static := template.Static(); got != want || !static {
			t.Errorf("%q: got %q, %v", source, got, static)
		}
	}
}

// One rendering's changes reach no other, not through constants or cached YAML either.
func TestTemplatesAreShared(t *testing.T) {
	main, errMain := jinja.Parse("a", "{% import_yaml 'b' as d %}{% set l = [1] %}{% do l.append(2) %}{% do d.k.extend(l) %}{{ d }}", jinja.Syntax{}, salttest.Budget())
	data, errData := jinja.Parse("b", "k: [0]", jinja.Syntax{}, salttest.Budget())
	if err := errors.Join(errMain, errData); err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 20 {
				out, err := main.Render(&jinja.Env{Budget: salttest.Budget(), Load: func(string, jinja.Syntax) (*jinja.Template, error) { return data, nil }})
				if out.Text != "{'k': [0, 1, 2]}" {
					t.Errorf("got %q, %v", out.Text, err)
				}
			}
		})
	}
	all.Wait()
}
