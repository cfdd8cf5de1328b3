package web_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

func TestWithTheProgramsAndSalt(t *testing.T) {
	roots := livetest.Write(t, t.TempDir(), map[string]string{
		"top.sls": "base: {'*': [app], 'db*': [broken]}", "app.sls": "#!py\ndef run():\n    return {'port': 80}\n", "broken.sls": "a: 1\nb: 2\nc: {{ missing }}\n",
	})
	d := livetest.StartDaemon(t, livetest.Options{"pillar_roots": livetest.Options{"base": []string{roots}}, "log_level": "debug"})
	m := livetest.NewMaster(t, d, livetest.Options{"pillar_roots": livetest.Options{}})
	link, _, _ := strings.Cut(d.Ctl(t, "ui"), "\n")
	c := newClient(t, link)
	c.base = c.post("login", "link", link).expect(t, http.StatusOK, "No values yet").url
	c.save("values/new", "kind", "minion", "id", "web1", "name", "token", "secret", "on", "value", canary)
	if got := m.Compile(t, "web1", nil, nil); got["token"] != canary {
		t.Errorf("Salt has %v", got)
	}
	m.Compile(t, "db1", nil, nil)
	c.get("health").expect(t, http.StatusOK, "Minions with errors", "broken.sls:3", "Work handed back to Salt", "app.sls")
	livetest.Write(t, roots, map[string]string{"broken.sls": "c: 3\n"})
	m.Compile(t, "db1", nil, nil)
	c.get("health").expect(t, http.StatusOK, "!Minions with errors", "!broken.sls:3")

	expectTexts(t, "ui list", d.Ctl(t, "ui", "list"), []string{"link"})
	expectTexts(t, "ui end", d.Ctl(t, "ui", "end"), []string{"ended 1 login of"})
	c.get("").expect(t, http.StatusUnauthorized)
	d.Stop()
	log, err := os.ReadFile(filepath.Join(d.Dir, "log"))
	must(t, err)
	expectTexts(t, "the log", string(log), []string{"stopped", "!" + tokenOf(link), "!" + canary, "!/u/"})
}
