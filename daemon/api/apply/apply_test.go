package apply_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// everything has each kind of object, and values of each kind that YAML could spoil.
const everything = `
projects:
  shop:
    match: ['shop*']
    description: The shop
    teams: {devs: [write, run], auditors: read}
    declarations:
      port: {default: 80, schema: {type: integer}}
sets:
  dbs:
    project: shop
    priority: true
    attach: {projects: [shop]}
    values:
      db:host: db1
      odd: {z: 'yes', a: '0644', 1: null, list: [1.5, '', "two\nlines\n", 12345678901234567890123], bytes: !!binary /w==}
      pillard_env:HTTP_PROXY: http://proxy
    secrets:
      db:password: {generate: {length: 20, min_special: 2}}
      db:own: {generate: true, per_minion: true}
      db:brief: {generate: true, ephemeral: true, ttl: 1h}
      db:file: {ref: 'file://local/pw'}
    descriptions: {db:host: The primary, db:password: Rotated yearly}
    environments:
      dev: {values: {db:host: dev1}}
      '*': {values: {tier: any}}
  common: {attach: {all: true, minions: [bank1]}, values: {ntp: pool}}
root: {environments: {'*': {values: {site: north}}}}
minions:
  shop1: {values: {port: 8080}}
declarations:
  site: {required: true, description: Where it stands}
templates:
  deploy: {state: app.deploy, saltenv: base, projects: [shop], params: [version], description: Deploys}
`

func newRig(t testing.TB) *apitest.Rig {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pw"), []byte("from-a-file"), 0o600); err != nil {
		t.Fatal(err)
	}
	return apitest.New(t, func(c *config.Config) { c.Sources = map[string]*config.Source{"local": {Type: "file", Dir: dir}} })
}

func file(text string) ops.ApplyRequest { return ops.ApplyRequest{Text: ops.Input(text)} }

func pruning(text string) ops.ApplyRequest {
	return ops.ApplyRequest{Text: ops.Input(text), Prune: true}
}

func exported(r *apitest.Rig) string { return apitest.Do(r, ops.ExportAll, ops.None{}).Text }

func TestAnExportAppliedToAnEmptyStoreGivesTheSamePillars(t *testing.T) {
	first, second := newRig(t), newRig(t)
	apitest.Do(first, ops.Apply, file(everything))
	text := exported(first)
	apitest.Do(second, ops.Apply, file(text))
	if again := exported(second); again != text {
		t.Errorf("exported\n%s\nand then\n%s", text, again)
	}
	for _, req := range []ops.MinionRequest{{Minion: "shop1"}, {Minion: "shop2", Env: "dev"}, {Minion: "bank1"}} {
		if a, b := apitest.Do(first, ops.Render, req).String(), apitest.Do(second, ops.Render, req).String(); a != b {
			t.Errorf("%v: %s, and then %s", req, a, b)
		}
	}
	got := second.Ask(ops.PillarRequest{Minion: "shop1"})
	for _, want := range []string{`"host": "db1"`, `"file": "from-a-file"`, `"port": 8080`, `"z": "yes", "a": "0644"`, "12345678901234567890123", `"HTTP_PROXY"`} {
		if !strings.Contains(got.Pillar, want) || got.Errors != "[]" {
			t.Errorf("%s is not in %v", want, got)
		}
	}
	// Neither the file nor its export changes anything a second time, a generated secret least of all.
	for _, again := range []string{everything, text, strings.ReplaceAll("\ufeff"+text, "\n", "\r\n")} {
		if change := apitest.Do(second, ops.Apply, pruning(again)); change.Changed || second.Ask(ops.PillarRequest{Minion: "shop1"}) != got {
			t.Errorf("a second run made %v", change.Steps)
		}
	}
}

func TestASecretGivenByHandMustExist(t *testing.T) {
	first, second := newRig(t), newRig(t)
	apitest.Do(first, ops.Set, apitest.Secret(model.OnMinion("web1"), "pw", "by-hand-Zq8"))
	text := exported(first)
	if want := "minions:\n  web1:\n    secrets:\n      pw: {}\n"; text != want || apitest.Do(first, ops.Apply, file(text)).Changed {
		t.Errorf("got %q", text)
	}
	apitest.Refused(second, ops.Apply, file(text), errs.NotFound, "line 4: the secret pw on minion web1 must exist")
	if notes := apitest.Do(second, ops.Apply, ops.ApplyRequest{Text: ops.Input(text), AllowMissing: true}).Notes; len(notes) != 1 {
		t.Errorf("got %v", notes)
	}
	apitest.Refused(first, ops.Apply, file("minions: {web1: {values: {pw: plain}}}"), errs.Conflict, "secrets can't be edited")
	apitest.Refused(first, ops.Apply, file("minions: {web1: {secrets: {pw: {ref: 'file://local/pw'}}}}"), errs.Conflict, "would replace the stored secret")
	apitest.Do(first, ops.Apply, file("minions: {web1: {secrets: {pw: {generate: true}}, descriptions: {pw: kept}}}"))
	first.Expect("web1", `{"pw": "by-hand-Zq8"}`)
}

func TestPruningStaysWithinWhatTheFileNames(t *testing.T) {
	r := newRig(t)
	apitest.Do(r, ops.Apply, file(everything))
	const less = "projects: {shop: {match: ['shop*'], description: The shop, teams: {devs: [run, write]}}}\nminions: {shop1: {}}\n"
	const emptied = less + "sets: {dbs: {project: shop, priority: true}}"
	if change := apitest.Do(r, ops.Apply, file(emptied)); change.Changed {
		t.Errorf("without prune it made %v", change.Steps)
	}
	before := exported(r)
	for _, text := range []string{less, emptied} {
		apitest.Refused(r, ops.Apply, pruning(text), errs.Conflict, "the file lacks the secret db:")
	}
	if exported(r) != before {
		t.Error("a refused file changed the store")
	}
	apitest.Do(r, ops.Apply, ops.ApplyRequest{Text: ops.Input(less), Prune: true, Force: true})
	r.Expect("shop1", `{"site": "north", "ntp": "pool", "port": 8080}`)
	if text := exported(r); strings.Contains(text, "auditors") || strings.Contains(text, "integer") || strings.Contains(text, "dbs") || !strings.Contains(text, "deploy") {
		t.Errorf("got\n%s", text)
	}
}

func TestASchemaAndItsValuesChangeTogether(t *testing.T) {
	r := newRig(t)
	const text = "declarations: {port: {schema: {type: %s}}}\nsets: {s: {attach: {%s}, values: {port: %s}}}"
	apitest.Do(r, ops.Apply, file(fmt.Sprintf(text, "integer", "minions: [a]", "80")))
	apitest.Refused(r, ops.Apply, file(fmt.Sprintf(text, "integer", "minions: [a]", "http")), errs.Invalid, "line 2: ")
	apitest.Do(r, ops.Apply, file(fmt.Sprintf(text, "string", "all: true", "http")))
	r.Expect("b", `{"port": "http"}`)
}

func TestADryRunShowsTheChangesAndTheirMinions(t *testing.T) {
	r := newRig(t)
	r.Ask(ops.PillarRequest{Minion: "shop1"})
	r.Ask(ops.PillarRequest{Minion: "bank1"})
	req := file("projects: {shop: {match: 'shop*'}}\nsets: {s: {attach: {projects: shop}, values: {a: 1}}}")
	req.DryRun = true
	change := apitest.Do(r, ops.Apply, req)
	if len(change.Steps) != 4 || len(change.Plan.Changed) != 1 || fmt.Sprint(change.Plan.Changed[0].Minions) != "[shop1]" || strings.Contains(exported(r), "shop") {
		t.Errorf("got %v, %+v", change.Steps, change.Plan)
	}
}

func TestATeamAppliesAndSeesOnlyItsOwn(t *testing.T) {
	r := newRig(t)
	apitest.Do(r, ops.Apply, file(everything))
	r.Team("bank", "bank*", model.Write)
	devs, bank := apitest.Member("devs"), apitest.Member("bank")
	own := apitest.DoAs(r, devs, ops.ExportAll, ops.None{}).Text
	if strings.Contains(own, "north") || strings.Contains(own, "bank") || !strings.Contains(own, "db1") || apitest.DoAs(r, devs, ops.Apply, pruning(own)).Changed {
		t.Errorf("got\n%s", own)
	}
	apitest.DoAs(r, devs, ops.Apply, file("sets: {new: {project: shop, attach: {projects: shop}, values: {fresh: 1}}}"))
	// A pipeline's file may name a template that the team can see, but may not change it.
	const template = "templates: {ours: {state: app, projects: shop}}"
	apitest.Do(r, ops.Apply, file(template))
	apitest.DoAs(r, devs, ops.Apply, file(template))
	if _, err := apitest.Try(r, devs, ops.Apply, file(strings.Replace(template, "app", "other", 1))); err == nil || errs.From(err).Code != errs.Denied {
		t.Errorf("a team's change to a template gave %v", err)
	}
	// A right guess is refused just as a wrong one is.
	for _, text := range []string{
		"sets: {new: {project: shop, values: {fresh: 1}}}", "root: {values: {site: north}}", "minions: {shop1: {values: {port: 8080}}}",
		"minions: {bank1: {values: {schedule: {}}}}", "projects: {bank: {match: '*'}}", "templates: {deploy: {state: x}}", template,
	} {
		if _, err := apitest.Try(r, bank, ops.Apply, file(text)); err == nil || errs.From(err).Code != errs.Denied {
			t.Errorf("%s gave %v", text, err)
		}
	}
	for _, event := range apitest.DoAs(r, bank, ops.Audit, ops.AuditRequest{Kind: model.EventChange}) {
		if !strings.Contains(event.What, "bank") {
			t.Errorf("another team sees %+v", event)
		}
	}
}

func TestMistakesAreReportedByLine(t *testing.T) {
	r := newRig(t)
	for text, want := range map[string]string{
		"sets:\n  a:\n    priorty: true":                              `line 3: a has no key "priorty"`,
		"sets:\n  a:\n    priority: 'x'\n    values: [1]":             "line 3: priority must be true or false, and is a str; line 4: values must be a map",
		"root:\n  secrets:\n    pw: hunter2":                          "line 3: the secret pw can't be given here",
		"root:\n  values:\n    no: 1":                                 "line 3: YAML reads the name false as a bool",
		"root:\n  values:\n    a: 1\n    a: 2":                        "line 4",
		"root:\n  descriptions:\n    a: x":                            "line 3: a is described, but",
		"root:\n  secrets:\n    a: {ref: x, generate: true}":          "line 3: the secret a takes either",
		"projects:\n  p: {}":                                          "line 2: project p needs match",
		"projects:\n  p:\n    match: a\n    teams: {t: [everything]}": `line 2: "everything" is not a right`,
	} {
		if _, err := apitest.Try(r, apitest.Admin(), ops.Apply, file(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func FuzzApply(f *testing.F) {
	f.Add(everything)
	f.Add("sets: {a: {attach: 1, environments: {x: {secrets: {a: {generate: {length: -1}}}}}}}")
	r := newRig(f)
	defer func() { r.T = f }()
	f.Fuzz(func(t *testing.T, text string) {
		r.T = t
		req := pruning(text)
		req.DryRun = true
		if _, err := apitest.Try(r, apitest.Admin(), ops.Apply, req); err != nil && errs.From(err).Code == errs.Failed {
			t.Error(err)
		}
	})
}

// BenchmarkApply applies a file with 200 values in each set to an empty store, and then again.
func BenchmarkApply(b *testing.B) {
	for _, values := range []int{10_000, 100_000} {
		var text strings.Builder
		text.WriteString("sets:\n")
		for i := range values {
			if i%200 == 0 {
				fmt.Fprintf(&text, "  set%d:\n    attach: {minions: [web%[1]d]}\n    values:\n", i)
			}
			fmt.Fprintf(&text, "      app%d:key%d: value %[2]d\n", i%10, i)
		}
		var r *apitest.Rig
		b.Run(fmt.Sprint(values, "/first"), func(bb *testing.B) {
			for bb.Loop() {
				r = newRig(b)
				apitest.Do(r, ops.Apply, file(text.String()))
			}
		})
		b.Run(fmt.Sprint(values, "/again"), func(b *testing.B) {
			for b.Loop() {
				apitest.Do(r, ops.Apply, pruning(text.String()))
			}
		})
	}
}
