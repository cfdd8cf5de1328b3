package etcdstore_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// pair returns the APIs of two masters. Only the second gets second.
func pair(t *testing.T, both, second func(*config.Config)) (a, b *apitest.Rig) {
	t.Parallel()
	named := func(c *config.Config) { c.Socket, c.Refresh.Values = c.StateDir, false }
	a = apitest.New(t, named, both)
	return a, apitest.New(t, named, both, func(c *config.Config) {
		c.Etcd = new(*a.Config.Etcd)
		must(t, os.WriteFile(c.KeyFile, read(t, a.Config.KeyFile), 0o600))
	}, second)
}

func plain(*config.Config) {}

func status(r *apitest.Rig) ops.State { return apitest.Do(r, ops.Status, ops.None{}) }

func shows(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in: %s", want, text)
		}
	}
}

func TestRulesAndAuditCoverAllMasters(t *testing.T) {
	a, b := pair(t, plain, plain)
	web1 := model.OnMinion("web1")
	apitest.Do(a, ops.Set, apitest.Secret(web1, "pw", "one"))
	b.Expect("web1", `{"pw": "one"}`)
	apitest.Refused(b, ops.Set, apitest.Secret(web1, "pw", "two"), errs.Conflict, "can't be edited")
	apitest.Do(b, ops.Rotate, apitest.Secret(web1, "pw", "two"))
	a.Expect("web1", `{"pw": "two"}`)
	want := []string{"pillar " + a.Config.Name(), "rotate " + b.Config.Name(), "pillar " + b.Config.Name(), "set " + a.Config.Name()}
	eventually(t, "the events of both", func() bool {
		var got []string
		for _, e := range apitest.Do(a, ops.Audit, ops.AuditRequest{}) {
			got = append(got, e.Op+" "+e.Host)
		}
		return slices.Equal(got, want)
	})
	b.Stop()
	shows(t, fmt.Sprint(apitest.Do(a, ops.KeyRotate, ops.None{}).Notes), "the master "+b.Config.Name()+" is not running")
}

func TestAnEphemeralSecretStaysOnItsMaster(t *testing.T) {
	a, b := pair(t, plain, plain)
	req := apitest.Secret(model.OnMinion("web1"), "pw", "one")
	req.Ephemeral = true
	apitest.Do(a, ops.Set, req)
	a.Expect("web1", `{"pw": "one"}`)
	got := b.Ask(ops.PillarRequest{Minion: "web1"})
	if shows(t, got.Errors, "was given to the master "+a.Config.Name()); got.Pillar != "{}" {
		t.Errorf("got %+v", got)
	}
	apitest.Refused(b, ops.Set, req, errs.Conflict, "can't be edited")
	apitest.Do(b, ops.Rotate, apitest.Secret(model.OnMinion("web1"), "pw", "two"))
	b.Expect("web1", `{"pw": "two"}`)
	shows(t, a.Ask(ops.PillarRequest{Minion: "web1"}).Errors, "was given to the master "+b.Config.Name())
}

func TestATaskRunsOnceAndItsParametersComeThroughAnyMaster(t *testing.T) {
	a, b := pair(t, func(c *config.Config) { c.Tasks.EngineWait = time.Hour }, plain)
	apitest.Do(a, ops.TemplateCreate, ops.TemplateRequest{Name: "deploy", State: new("app")})
	engine, other := a.Engine("web1"), b.Engine("web1")
	for i := range 5 {
		task := apitest.Do(a, ops.TaskRun, ops.RunRequest{Template: "deploy", Minions: []string{"web1"}, Params: []ops.Param{
			{Name: "n", Text: ops.Input(fmt.Sprint(i))}, {Name: "token", Text: ops.Input("hush"), Secret: true},
		}})
		if job := engine.Next().Start; job == nil || job.Task != task.ID {
			t.Fatalf("got %+v", job)
		}
		for _, r := range []*apitest.Rig{a, b} {
			shows(t, r.Ask(ops.PillarRequest{Minion: "web1", Task: task.ID}).Pillar, fmt.Sprintf(`"n": "%d"`, i), `"token": "hush"`)
		}
		engine.Report(ops.Report{Returns: []ops.Return{{Task: task.ID, Minion: "web1", Status: model.Succeeded}}})
		if view := apitest.Do(b, ops.TaskShow, ops.TaskRequest{ID: task.ID}); view.Status != model.Succeeded || view.Daemon != a.Config.Name() {
			t.Errorf("got %+v", view.Task)
		}
		_, err := apitest.Try(b, apitest.Master(), ops.Pillar, ops.PillarRequest{Minion: "web1", Task: task.ID})
		fails(t, err, errs.NotFound, "no task with this ID")
	}
	for _, e := range []*apitest.Engine{other, engine} {
		if order, got := e.Within(1200 * time.Millisecond); got {
			t.Errorf("a further order: %+v", order)
		}
	}
}

func TestStatusShowsWhenTreesDiffer(t *testing.T) {
	a, b := pair(t, apitest.WithTree, plain)
	files := map[string]string{"top.sls": "base: {'*': [web]}", "web/init.sls": "a: 1"}
	settles := func(differ bool) {
		t.Helper()
		eventually(t, "the digests", func() bool {
			x, y := status(a).Etcd, status(b).Etcd
			return len(x.Masters) == 2 && x.Masters[0].Tree == y.Masters[0].Tree && x.Masters[1].Tree == y.Masters[1].Tree
		})
		if s := status(a); s.Etcd.TreesDiffer != differ || strings.Contains(fmt.Sprint(s.Warnings), "differs from that of "+b.Config.Name()) != differ {
			t.Errorf("got %+v and %q", s.Etcd, s.Warnings)
		}
	}
	a.WriteFiles("pillar", files)
	b.WriteFiles("pillar", files)
	settles(false)
	b.WriteFiles("pillar", map[string]string{"web/init.sls": "a: 2"})
	settles(true)
	shows(t, apitest.Do(a, ops.Metrics, ops.None{}), "pillard_etcd_trees_differ 1")
	b.WriteFiles("pillar", files)
	settles(false)
}

func TestDoctorSaysHowToCompactASharedEtcd(t *testing.T) {
	a, _ := pair(t, func(c *config.Config) {
		c.Etcd.KeepHistory = new(time.Hour)
		_, err := etcdtest.Client(t, c.Etcd.Endpoints...).Put(t.Context(), "another program", "")
		must(t, err)
	}, plain)
	eventually(t, "the finding", func() bool {
		return slices.ContainsFunc(apitest.Do(a, ops.Diagnose, ops.None{}), func(f ops.Finding) bool {
			return f.Check == ops.CheckEtcd && strings.Contains(f.Problem, "keys outside") && strings.Contains(f.Fix, "--auto-compaction-retention")
		})
	})
}

func TestStatusAndMetricsShowAnOutage(t *testing.T) {
	var link *etcdtest.Link
	a, b := pair(t, func(c *config.Config) {
		if link == nil {
			link = etcdtest.NewLink(t, c.Etcd.Endpoints[0])
		}
		c.Etcd.Endpoints, c.Etcd.Timeout = []string{link.URL}, 2*time.Second
	}, func(c *config.Config) { c.Etcd.StaleFor = time.Hour })
	apitest.Do(a, ops.Set, apitest.Secret(model.OnMinion("web1"), "pw", "one"))
	b.Expect("web1", `{"pw": "one"}`)
	apitest.Do(b, ops.Audit, ops.AuditRequest{}) // This writes b's buffered events.
	link.Cut(true, true)
	_, err := apitest.Try(a, apitest.Master(), ops.Pillar, ops.PillarRequest{Minion: "web1"})
	fails(t, err, errs.Unavailable, "etcd is out of reach")
	b.Expect("web1", `{"pw": "one"}`)
	apitest.Refused(b, ops.Set, apitest.Plain(model.Root(), "a", "1"), errs.Unavailable, "nothing was changed")
	shows(t, fmt.Sprint(status(a).Etcd.State, status(a).Failed, status(a).Warnings), "failing1 [", "minions get _errors")
	shows(t, fmt.Sprint(status(b).Etcd.State, status(b).Warnings), ops.Stale, "answers may be stale")
	shows(t, apitest.Do(a, ops.Metrics, ops.None{}), "pillard_etcd_up 0", "pillard_etcd_stale 0")
	shows(t, apitest.Do(b, ops.Metrics, ops.None{}), "pillard_etcd_up 0", "pillard_etcd_stale 1")
	if found := fmt.Sprint(apitest.Do(a, ops.Diagnose, ops.None{})); strings.Count(found, "etcd is out of reach") != 1 {
		t.Errorf("want the outage once in: %s", found)
	}
	apitest.Do(a, ops.Health, ops.None{})
	link.Cut(false, false)
	eventually(t, "both to recover", func() bool { return status(a).Etcd.State == ops.InStep && status(b).Etcd.State == ops.InStep })
	// The delivery during the outage is in the trail too, once.
	apitest.Do(b, ops.Audit, ops.AuditRequest{})
	if events := apitest.Do(a, ops.Audit, ops.AuditRequest{Kind: model.EventDelivery}); len(events) != 2 || events[0].Count+events[1].Count > 0 {
		t.Errorf("got %d deliveries", len(events))
	}
}

func TestAnIdleMasterMasksASecretThatAnotherHasReplaced(t *testing.T) {
	a, b := pair(t, plain, plain)
	web1 := model.OnMinion("web1")
	apitest.Do(a, ops.Set, apitest.Secret(web1, "pw", "first"))
	// Nothing shows when b has learnt a secret, so each try gives it longer.
	for wait := 3 * time.Second; wait < time.Minute; wait *= 2 {
		old := fmt.Sprint("held for ", wait)
		apitest.Do(a, ops.Rotate, apitest.Secret(web1, "pw", old))
		time.Sleep(wait)
		apitest.Do(a, ops.Rotate, apitest.Secret(web1, "pw", "new"))
		if b.Mask(old) == value.Mask {
			return
		}
	}
	t.Error("the old value was not masked")
}
