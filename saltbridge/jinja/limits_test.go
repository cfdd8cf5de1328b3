package jinja_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja"
)

func smallLimits() budget.Limits {
	return budget.Limits{FileBytes: 1 << 20, Depth: 200, Time: time.Minute, Steps: 500_000, Bytes: 16 << 20}
}

// Each of these has 2**60 leaves, in a few kilobytes.
const (
	listBomb  = "{% set ns = namespace(a=[1], b=[1]) %}{% for i in range(60) %}{% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}{% endfor %}"
	tupleBomb = "{% set ns = namespace(a=(1,)) %}{% for i in range(60) %}{% set ns.a = (ns.a, ns.a) %}{% endfor %}"
	cycle     = "{% set a = [] %}{% set b = [] %}{% do a.append(a) %}{% do b.append(b) %}"
	long      = "{% set s = 'a' * 100000 %}"
)

func TestRunawaysStopAtALimit(t *testing.T) {
	for _, template := range []string{
		"{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}",
		"{% for a in range(100000) %}{% for b in range(100000) if false %}{% endfor %}{% endfor %}",
		"{% set l = [1] %}{% for x in l %}{% do l.append(x) %}{% endfor %}",
		"{% set l = [1] %}{% do l.extend(l|select) %}",
		"{% set l = [1] %}{% for i in range(99) %}{% do l.extend(l) %}{% endfor %}",
		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
		"{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
		"{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(90) }}",
		"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}",
		"{% block a %}{{ self.a() }}{% endblock %}",
		"{% include 'forever.j2' %}",
		"{% import 'forever.j2' as f %}",
		"{% set ns = namespace(g=[1]) %}{% for i in range(9999) %}{% set ns.g = ns.g|select %}{% endfor %}{{ ns.g|list }}",
		"{% set ns = namespace(s='a') %}{% for i in range(99) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}",
		"{% set ns = namespace(n=3) %}{% for i in range(99) %}{% set ns.n = ns.n * ns.n %}{% endfor %}",
		"{% set ns = namespace(s='\\\\') %}{% for i in range(99) %}{% set ns.s = ns.s|regex_escape %}{% endfor %}",
		"{% for i in range(100000) %}some text that is written again and again{% endfor %}",
		"{{ 'a' * 10 ** 18 }}", "{{ [1, 2] * 10 ** 18 }}", "{{ 10 ** (10 ** 10) }}", "{{ (n ** 100000) ** 100000 }}",
		"{{ 'a'.ljust(10 ** 18) }}", "{{ 'a'.zfill(10 ** 18) }}", "{{ 'a'|center(10 ** 18) }}", "{{ ('\\t' * 99).expandtabs(10 ** 9) }}",
		"{{ '%999999999d' % 1 }}", "{{ '%.999999999f' % 1 }}", "{{ '{:999999999}'.format(1) }}", "{{ 'a'|indent(10 ** 18) }}",
		"{{ [1]|batch(10 ** 18, 0)|list }}", "{{ [1]|slice(10 ** 18)|list }}", "{{ [[1]]|json(indent=10 ** 18) }}",
		"{{ range(99)|permutations|list }}", "{{ range(99)|combinations(100)|list }}", "{{ [1]|product(repeat=10 ** 18) }}",
		"{{ [1]|combinations_with_replacement(10 ** 18)|list }}", "{{ range(100000)|list|unique }}",
		long + "{{ s.replace('a', s) }}", long + "{{ s.join(s) }}", long + "{{ ('{0}' * 9999).format(s) }}", long + "{{ ('\\n' * 9999)|indent(s, blank=true) }}",
		long + "{{ [s] * 9999 }}", long + "{{ ([s] * 9999)|join }}", long + "{{ ([s] * 9999)|json }}", long + "{{ ([s] * 9999)|yaml }}", long + "{{ ([s] * 9999)|sort }}",
		long + "{{ s|regex_replace('a', s) }}", long + "{{ s.strip('b' * 99999 ~ 'a') }}", long + "{% for i in range(99999) %}{{ 'b' in s }}{% endfor %}",
		listBomb + "{{ ns.a }}", listBomb + "{{ ns.a == ns.b }}", listBomb + "{{ ns.a < ns.b }}", listBomb + "{{ ns.a|json }}",
		listBomb + "{{ ns.a|yaml }}", listBomb + "{{ ns.a|pprint }}", listBomb + "{{ ns.a|json_encode_list }}", tupleBomb + "{{ {ns.a: 1} }}",
	} {
		j := newJob(t, template)
		env := j.env()
		env.Budget = budget.New(t.Context(), smallLimits())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := j.render(t, env)
		runtime.ReadMemStats(&after)
		if limit := exceeded(err); limit == "" || limit == "render_time" {
			t.Errorf("%s: got %v, want a limit of size", template, err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 8*uint64(smallLimits().Bytes) {
			t.Errorf("%s: allocated %d MiB", template, used>>20)
		}
	}
}

func TestHugeTemplatesStopBeforeTheyAreParsed(t *testing.T) {
	const n = 1 << 20
	for _, template := range []string{
		strings.Repeat("{{a}}", n), "{{ [" + strings.Repeat("1,", n) + "] }}", "{{ 1" + strings.Repeat("~1", n) + " }}",
		"{% if 0 %}" + strings.Repeat("{% do a %}", n) + "{% endif %}",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := jinja.ParseMain("a.sls", template, jinja.Syntax{}, budget.New(t.Context(), smallLimits()))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; exceeded(err) != "render_bytes" || used > 4*uint64(smallLimits().Bytes) {
			t.Errorf("%.20s: got %v, after %d MiB", template, err, used>>20)
		}
	}
}

// Python has its own ways with these, so they are errors, but not final ones.
func TestDepthIsLeftToSalt(t *testing.T) {
	deep := func(open, middle, end string) string {
		return strings.Repeat(open, 100_000) + middle + strings.Repeat(end, 100_000)
	}
	for _, template := range []string{
		cycle + "{{ a }}", cycle + "{{ a == b }}", cycle + "{{ a < b }}", cycle + "{{ a|json }}", cycle + "{{ a|yaml }}",
		cycle + "{{ a|flatten }}", cycle + "{{ [a, b]|sort }}", cycle + "{{ a|zip(a) }}",
		"{% set d = {} %}{% do d.update(v=d.values()) %}{{ d }}",
		"{% set l = [] %}{% do l.append(([1]|batch(2, l)|map('first')|list, l)|groupby(0)) %}{{ l }}",
		"{% macro m(n) %}{{ m(n - 1) if n }}{% endmacro %}{{ m(190) }}",
		"{{ range(100001)|length }}", "{{ 10 ** 5000 }}",
		"{{ " + deep("(", "1", ")") + " }}", "{{ " + deep("[", "1", "]") + " }}", "{{ " + deep("not ", "1", "") + " }}",
		"{{ " + deep("-", "1", "") + " }}", "{{ " + deep("", "1", "+1") + " }}", "{{ " + deep("", "a", ".a") + " }}",
		"{{ " + deep("", "1", "|d") + " }}", "{{ " + deep("1 if 1 else ", "1", "") + " }}", "{{ " + deep("", "1", " if 1") + " }}",
		"{{ " + deep("1 is eq [", "1", "]") + " }}", "{% set a" + deep("", "", "|d") + " %}{% endset %}",
		"{% set " + deep("(", "a", ",)") + " = 1 %}", deep("{% if 1 %}", "", "{% endif %}"), "{% if 0 %}" + deep("{% elif 0 %}", "", "") + "{% endif %}",
	} {
		j := newJob(t, template)
		if _, err := j.render(t, j.env()); err == nil || exceeded(err) != "" {
			t.Errorf("%.120s: got %v", template, err)
		}
	}
}

func TestARaisedDepthLimitSparesTheStack(t *testing.T) {
	j := newJob(t, "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}")
	env := j.env()
	env.Budget.Depth = 1 << 40
	if _, err := j.render(t, env); err == nil || exceeded(err) != "" {
		t.Errorf("got %v", err)
	}
}

func TestACancelledRequestStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	j := newJob(t, "{% for a in range(100000) %}{% endfor %}")
	env := j.env()
	env.Budget = budget.New(ctx, budget.Defaults())
	if _, err := j.render(t, env); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzRender(f *testing.F) {
	g, rng := readGrammar(f), newRand()
	for range 200 {
		f.Add(g.expand(rng, "template", 3), uint8(rng.IntN(256)))
	}
	base := newJob(f, "")
	options := slices.Concat(optionSets, slices.Repeat([]string{"{}"}, 9))
	f.Fuzz(func(t *testing.T, template string, choice uint8) {
		j := base
		j.template, j.options, j.lenient = template, fromJSON(t, options[int(choice)%len(options)]), choice > 200
		env := j.env()
		env.Trace = choice&16 != 0
		env.Budget.Steps, env.Budget.Bytes, env.Budget.Time = 50_000, 1<<20, time.Second
		out, err := j.render(t, env)
		if lines := len(slices.Collect(strings.Lines(out.Text))); err == nil && env.Trace && len(out.Lines) != lines {
			t.Errorf("%d positions for %d lines", len(out.Lines), lines)
		}
	})
}

// What Go accepts at the edge of its limits, Python must still be able to compile and run.
func TestTheDeepestTemplatesAgreeWithSalt(t *testing.T) {
	oracle, _ := startSalt(t)
	tally := oracle.Tally(t, 1)
	nest := func(n int, open, middle, end string) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
	}
	chain := "{{ n" + nest(80, "", "", "|d") + " }}{{ n" + nest(80, "", "", " + 1") + " }}{{ " + nest(29, "[", "n", "]") + " }}"
	for _, template := range []string{
		nest(16, "{% for i in [1] if i %}", "{% include 'show.j2' ignore missing %}"+nest(14, "{% if n %}", chain, "{% endif %}"), "{% endfor %}"),
		nest(29, "{% filter trim %}", "{% if 0 %}"+nest(499, "{% elif not n %}", "", "")+"{% else %}"+chain+"{% endif %}", "{% endfilter %}"),
		"{% set ns = namespace(l=[]) %}{% for i in range(118) %}{% set ns.l = [ns.l] %}{% endfor %}" +
			"{% macro m(n) %}{{ m(n - 1) if n else ns.l }}{% endmacro %}{{ m(118) }}",
	} {
		j := newJob(t, template)
		out, err := j.render(t, j.env())
		if tally.Check(j.forSalt(), out.Text, err); err != nil {
			t.Errorf("%.80s: %v", template, err)
		}
	}
}
