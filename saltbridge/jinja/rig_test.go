package jinja_test

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/release"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

//go:embed testdata/oracle.py
var oracleScript string

func startSalt(t *testing.T) (*salttest.Oracle, release.Version) {
	t.Helper()
	root, err := filepath.Abs("testdata/root")
	if err != nil {
		t.Fatal(err)
	}
	oracle := salttest.Start(t, oracleScript, root, t.TempDir())
	answer, err := oracle.Ask("release")
	if err != nil {
		t.Fatal(err)
	}
	parts := answer.(*value.List).Items
	return oracle, release.Version{Major: parts[0].(int), Minor: parts[1].(int), Python: [3]int{parts[2].(int), parts[3].(int), parts[4].(int)}}
}

func fromJSON(t testing.TB, text string) *value.Dict {
	t.Helper()
	v, err := pyjson.Load(text, salttest.Budget())
	if err != nil {
		t.Fatal(err)
	}
	return v.(*value.Dict)
}

// A job is one rendering of app/init.sls in testdata/root.
type job struct {
	template string
	options  *value.Dict
	lenient  bool
	vars     *value.Dict
	files    fs.FS
}

func newJob(t testing.TB, template string) job {
	t.Helper()
	return job{template: template, options: &value.Dict{}, files: os.DirFS("testdata/root"), vars: fromJSON(t, `{
		"grains": {"id": "web01.example.com", "cpus": 8, "roles": ["web", "db"], "ip": {"lo": ["127.0.0.1"]}},
		"users": [{"name": "bob", "uid": 2, "team": "ops"}, {"name": "Al", "uid": 1, "team": "Dev", "admin": true}, {"name": "cy", "uid": 3, "team": "dev"}],
		"n": 3, "s": "a-b c"}`)}
}

func (j job) forSalt() value.Value {
	return value.DictOf("template", j.template, "options", j.options, "lenient", j.lenient, "vars", j.vars)
}

func (j job) env() *jinja.Env {
	vars := value.DeepCopy(j.vars).(*value.Dict)
	for name, v := range map[string]string{"sls": "app", "slspath": "app", "tpldir": "app", "tpldot": "app", "tplfile": "app/init.sls"} {
		vars.Set(name, v)
	}
	return &jinja.Env{
		Budget:         salttest.Budget(),
		AllowUndefined: j.lenient,
		Var: func(name string) (value.Value, bool, error) {
			v, found := vars.Get(name)
			return v, found, nil
		},
		Load: func(path string, with jinja.Syntax) (*jinja.Template, error) {
			if filepath.IsAbs(path) {
				return nil, errors.New("the path is not below the roots")
			}
			text, err := fs.ReadFile(j.files, path)
			if err != nil {
				return nil, jinja.ErrNotFound
			}
			return jinja.Parse(path, string(text), with, salttest.Budget())
		},
	}
}

// render fails the test on a fault that the engine caught in itself.
func (j job) render(t testing.TB, env *jinja.Env) (jinja.Output, error) {
	t.Helper()
	with, err := jinja.SyntaxOf(j.options)
	if err != nil {
		return jinja.Output{}, err
	}
	template, err := jinja.ParseMain("app/init.sls", j.template, with, env.Budget)
	if err != nil {
		return jinja.Output{}, err
	}
	out, err := template.Render(env)
	if fault, ok := errors.AsType[runtime.Error](err); ok {
		t.Fatalf("%q: %v", j.template, fault)
	}
	return out, err
}

// exceeded names the limit that err is about, if any.
func exceeded(err error) string {
	if limit, ok := errors.AsType[*budget.ExceededError](err); ok {
		return limit.Setting
	}
	return ""
}
