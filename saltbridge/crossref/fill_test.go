package crossref_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

// A file issues references, as one rendering does.
type file struct {
	issuer crossref.Issuer
	refs   []*crossref.Ref
}

func newFile() *file { return &file{issuer: crossref.NewIssuer()} }

func (f *file) ref(key string, options ...value.Value) string {
	r, err := crossref.Parse([]value.Value{key}, value.DictOf(options...))
	if err != nil {
		panic(err)
	}
	r.File, r.Line, f.refs = "a.sls", len(f.refs)+1, append(f.refs, r)
	text, _ := f.issuer.Issue(r)
	return text
}

var dbs = value.DictOf("pw", value.Conceal(`p@ss "#' w/+`), "port", 5432, "hidden", value.Secret{}, "all", value.Conceal(value.DictOf("user", "u")))

func inSet(set, key string) (value.Value, bool, error) {
	if set != "dbs" {
		return nil, false, errors.New("it is down")
	}
	v, found := crossref.LookUp(dbs, key)
	return v, found, nil
}

func (f *file) fill(pillar *value.Dict) crossref.Result {
	return crossref.Fill(crossref.Input{Refs: f.refs, Pillar: pillar, Files: pillar, InSet: inSet})
}

// show marks secrets with their values.
func show(v value.Value) string {
	return salttest.Show(value.MapLeaves(v, func(leaf value.Value) value.Value {
		if secret, ok := leaf.(value.Secret); ok {
			return value.Tuple{"secret", show(secret.Reveal())}
		}
		return leaf
	}))
}

func TestFill(t *testing.T) {
	f := newFile()
	got := f.fill(value.DictOf(
		"db", value.DictOf("host", "db1", "port", f.ref("port", "set", "dbs"), "at", f.ref("db:host")+":"+f.ref("db:port")),
		"dsn", "pg://"+f.ref("all:user", "set", "dbs")+":"+f.ref("pw", "set", "dbs", "urlencode", true)+"@"+f.ref("db:at"),
		"list", value.NewList(f.ref("copy:port"), crossref.AsText(f.ref("list:0")), f.ref("none", "default", value.NewList(f.ref("db:host")))),
		"copy", f.ref("db"),
		"withheld", "x"+f.ref("hidden:y", "set", "dbs"),
	))
	db := value.DictOf("host", "db1", "port", 5432, "at", "db1:5432")
	want := value.DictOf("db", db, "dsn", value.Conceal("pg://u:p%40ss%20%22%23%27%20w%2F%2B@db1:5432"),
		"list", value.NewList(5432, "5432", value.NewList("db1")), "copy", db, "withheld", value.Secret{})
	if show(got.Pillar) != show(want) || got.Errors != nil {
		t.Errorf("got %s, %q", show(got.Pillar), got.Errors)
	}
	var keys []string
	for _, use := range crossref.Dependents(got.Uses, "dbs", "port") {
		keys = append(keys, use.Key())
	}
	if slices.Sort(keys); fmt.Sprint(slices.Compact(keys)) != "[copy db:at db:port dsn list:0 list:1]" {
		t.Errorf("these depend on the port: %v", keys)
	}
}

func TestErrorsLeaveOutOnlyWhatFailed(t *testing.T) {
	for want, bad := range map[string]func(f *file) value.Value{
		"a.sls:1: the reference to x:y finds no such key": func(f *file) value.Value { return value.NewList(1, f.ref("x:y")) },
		"x in set dbs finds no such value":                func(f *file) value.Value { return f.ref("x", "set", "dbs") },
		"fails: it is down":                               func(f *file) value.Value { return f.ref("x", "set", "vault", "default", 1) },
		"a cycle: d:bad -> d:bad":                         func(f *file) value.Value { return f.ref("d") },
		"the value is null":                               func(f *file) value.Value { return "x" + f.ref("x", "default", nil) },
		"the value is a dict":                             func(f *file) value.Value { return "x" + f.ref("all", "set", "dbs") },
		"was changed":                                     func(f *file) value.Value { return strings.ToUpper(f.ref("d:good")) },
		"stays a string":                                  func(f *file) value.Value { return fmt.Sprintf("%q", crossref.Serialized(f.ref("d:good"))) },
	} {
		f := newFile()
		got := f.fill(value.DictOf("d", value.DictOf("bad", bad(f), "good", 1), "copy", f.ref("d:bad", "default", 0)))
		if len(got.Errors) != 1 || !strings.Contains(got.Errors[0], want) || show(got.Pillar) != `{"d": {"good": 1}}` {
			t.Errorf("%s: got %s, %q", want, show(got.Pillar), got.Errors)
		}
	}
	f := newFile()
	if got := f.fill(value.DictOf("a", value.Conceal(gpg.Begin), "b", f.ref("a"))); got.Pillar.Len() != 1 || !strings.Contains(fmt.Sprint(got.Errors), "decrypt_pillar") {
		t.Errorf("got %s, %q", show(got.Pillar), got.Errors)
	}
	if got := f.fill(value.DictOf("a", 1, f.ref("a"), 2)); show(got.Pillar) != `{"a": 1}` || !strings.Contains(fmt.Sprint(got.Errors), "used as a key") {
		t.Errorf("got %s, %q", show(got.Pillar), got.Errors)
	}
}

func TestOnlyTheFilesOwnPlaceholdersCount(t *testing.T) {
	f, other := newFile(), newFile()
	own, foreign := f.ref("pw", "set", "dbs"), other.ref("pw", "set", "dbs")
	files := value.DictOf("own", own, "foreign", foreign, "replaced", "x")
	merged := value.DictOf("own", "stored", "foreign", foreign, "replaced", own, "added", value.NewList(own))
	got := crossref.Fill(crossref.Input{Refs: f.refs, Pillar: merged, Files: files, InSet: inSet})
	if !value.Identical(got.Pillar, merged) || got.Errors != nil || own == foreign {
		t.Errorf("got %s, %q", show(got.Pillar), got.Errors)
	}
}

func TestDoublingStops(t *testing.T) {
	for _, double := range []func(a string) value.Value{
		func(a string) value.Value { return a + a },
		func(a string) value.Value { return value.NewList(a, a) },
	} {
		f, pillar := newFile(), value.DictOf("k0", "x")
		for i := range 64 {
			pillar.Set(fmt.Sprint("k", i+1), double(f.ref(fmt.Sprint("k", i))))
		}
		if got := f.fill(pillar); !strings.Contains(fmt.Sprint(got.Errors), "too large") {
			t.Errorf("got %q", got.Errors)
		}
	}
}

func FuzzFill(f *testing.F) {
	f.Add("x", "@v", "a:0")
	f.Fuzz(func(t *testing.T, before, after, key string) {
		if key == "" || crossref.Holds(key) {
			t.Skip()
		}
		file := newFile()
		text := file.ref(key)
		got := file.fill(value.DictOf("a", value.NewList(1), "b", before+text[:len(text)-1]+after))
		if strings.Contains(show(got.Pillar)+fmt.Sprint(got.Errors), file.refs[0].ID) {
			t.Errorf("the placeholder got out: %s", show(got.Pillar))
		}
	})
}
