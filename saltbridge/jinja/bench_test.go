package jinja_test

import (
	"fmt"
	"strings"
	"testing"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/salttest"
)

func samples() [][2]string {
	var plain, typical strings.Builder
	for i := range 400 {
		fmt.Fprintf(&plain, "service%d:\n  port: %d\n  hosts: [a, b]\n", i, i)
	}
	for i := range 40 {
		fmt.Fprintf(&typical, `{%% set name%[1]d = grains.get('id', '').split('.')[0] ~ '-%[1]d' %%}
service%[1]d:
  name: {{ name%[1]d }}
  url: {{ 'https://{}:{}'.format(grains['id'], 8000 + n) }}
  {%%- if 'web' in grains.roles and grains.cpus > 2 %%}
  workers: {{ (grains.cpus * 2)|int }}
  {%%- endif %%}
  users:
  {%%- for user in users if user.team|lower == 'dev' %%}
    - {{ user.name }}: {{ user.admin|default(false) }}
  {%%- endfor %%}
`, i)
	}
	return [][2]string{
		{"plain", plain.String()},
		{"typical", typical.String()},
		{"loop", "{% for i in range(10000) %}\nhost{{ i }}: {{ '10.0.%d.%d' % (i // 256, i % 256) }}{{ ',' if not loop.last }}{% endfor %}"},
		{"macro", "{% macro m(k, v=1) %}{{ k }}: {{ v }}\n{% endmacro %}{% for i in range(5000) %}{{ m(s, v=i) }}{% endfor %}"},
		{"data", "{% set d = {} %}{% for i in range(2000) %}{% do d.update({'k' ~ i: [i, s]}) %}{% endfor %}{{ d|dictsort|map('first')|join(',') }}{{ d }}"},
	}
}

func BenchmarkParse(b *testing.B) {
	for _, sample := range samples()[:2] {
		b.Run(sample[0], func(b *testing.B) {
			b.SetBytes(int64(len(sample[1])))
			for b.Loop() {
				if _, err := jinja.ParseMain("a.sls", sample[1], jinja.Syntax{}, salttest.Budget()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRender(b *testing.B) {
	for _, sample := range samples() {
		b.Run(sample[0], func(b *testing.B) {
			template, err := jinja.ParseMain("a.sls", sample[1], jinja.Syntax{}, salttest.Budget())
			if err != nil {
				b.Fatal(err)
			}
			env := newJob(b, "").env()
			for b.Loop() {
				env.Budget = salttest.Budget()
				if _, err := template.Render(env); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
