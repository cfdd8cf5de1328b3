package master

import (
	"testing"
)

// An edit of the main file is refused, or leaves its other settings alone.
func FuzzWithSetting(f *testing.F) {
	for _, text := range []string{"", "a: 1", "include: x\n# c\nb: [1,\n 2]\n", `{"include": ["x"], "a": "1"}`, "a: |\n  x\ninclude:\n- y\n"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		before, err := overlay{"master": text}.file("master")
		if err != nil {
			return
		}
		edited, err := withSetting("master", text, "include", node([]string{confFile}))
		if err != nil {
			return
		}
		after, err := overlay{"master": edited}.file("master")
		if err != nil {
			t.Fatalf("%q became %q: %v", text, edited, err)
		}
		for key, s := range before {
			if key != "include" && equal(s.node, s.node) && !equal(s.node, after[key].node) {
				t.Errorf("%q became %q", text, edited)
			}
		}
	})
}
