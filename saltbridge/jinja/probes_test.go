package jinja_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"pillard/saltbridge/value"
)

func TestProbes(t *testing.T) {
	text, err := os.ReadFile("../../testdata/probes/jinja-cases.json")
	if err != nil {
		t.Fatal(err)
	}
	all, _ := fromJSON(t, `{"all": `+string(text)+`}`).Get("all")
	for _, probe := range all.(*value.List).Items {
		field := func(name string) value.Value {
			v, _ := probe.(*value.Dict).Get(name)
			return v
		}
		t.Run(field("name").(string), func(t *testing.T) {
			files := fstest.MapFS{}
			for name, text := range field("files").(*value.Dict).All() {
				files[name.(string)] = &fstest.MapFile{Data: []byte(text.(string))}
			}
			j := job{template: field("template").(string), vars: field("context").(*value.Dict), files: files}
			out, err := j.render(t, j.env())
			want, _ := field("expected").(string)
			if strings.HasSuffix(j.template, "\n") {
				want += "\n" // the probes come from bare Jinja, which drops it
			}
			if wantError := field("error") == true; (err != nil) != wantError || !wantError && out.Text != want {
				t.Errorf("%s\n got %q, %v\nwant %q", j.template, out.Text, err, want)
			}
		})
	}
}
