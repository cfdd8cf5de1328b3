package watch

import (
	"strings"
	"testing"

	"pillard/saltbridge/sls"
)

func TestShared(t *testing.T) {
	plain := []sls.Env{{Name: "base", Paths: []string{"/a", "/b/"}}}
	dynamic := []sls.Env{{Name: "base", Paths: []string{"/a"}}, {Name: sls.DynamicEnv, Paths: []string{"/envs/__env__"}}}
	for _, c := range []struct {
		envs      []sls.Env
		salts     string
		some, all bool
	}{
		{plain, "", false, false},
		{plain, "/other /a/inner", false, false},
		{plain, "/a", true, false},
		{plain, "/b /other /a/", true, true},
		{dynamic, "/a", true, true},
		{dynamic, "/a /envs/dev", true, true},
		{dynamic, "/envs/__env__", true, false},
		{dynamic[1:], "/envs/dev", true, true},
		{dynamic[1:], "/a", false, false},
	} {
		if one, all := Shared(c.envs, strings.Fields(c.salts)); (one != "") != c.some || all != c.all {
			t.Errorf("%v beside %q gave %q, %t", c.envs, c.salts, one, all)
		}
	}
}
