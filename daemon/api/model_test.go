package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

// naive is the design's table of layers, written the slow and obvious way.
type naive struct {
	projects map[string]string
	sets     map[string]*model.Set
	records  map[model.Address]any
	defaults map[[2]string]any
	file     map[string]any
	// asked holds each minion's last environment.
	asked map[string]string
}

func overlay(under, over any) any {
	a, _ := under.(map[string]any)
	b, isDict := over.(map[string]any)
	if a == nil || !isDict {
		return over
	}
	merged := maps.Clone(a)
	for key, v := range b {
		merged[key] = overlay(merged[key], v)
	}
	return merged
}

func nested(name string, v any) any {
	for _, key := range slices.Backward(strings.Split(name, ":")) {
		v = map[string]any{key: v}
	}
	return v
}

func (n *naive) pillar(minion, env string) any {
	in := func(project string) bool { ok, _ := path.Match(n.projects[project], minion); return ok }
	var pillar any = map[string]any{}
	for _, project := range []string{"", "q", "p"} {
		for _, name := range modelNames {
			if v, ok := n.defaults[[2]string{project, name}]; ok && (project == "" || in(project)) {
				pillar = overlay(pillar, nested(name, v))
			}
		}
	}
	pillar = overlay(pillar, n.file)
	target := func(t model.Target) {
		for _, env := range []string{"*", env} {
			for _, name := range modelNames {
				if v, ok := n.records[model.Address{Target: t, Env: env, Name: name}]; ok {
					pillar = overlay(pillar, nested(name, v))
				}
			}
		}
	}
	sets := func(owned, priority bool) {
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(n.sets))) {
			s := n.sets[name]
			attached := s.Attached.All || slices.Contains(s.Attached.Minions, minion) || slices.ContainsFunc(s.Attached.Projects, in)
			if attached && s.Priority == priority && (s.Project != "") == owned && (!owned || in(s.Project)) {
				target(model.InSet(name))
			}
		}
	}
	target(root)
	sets(false, false)
	sets(true, false)
	target(model.OnMinion(minion))
	sets(true, true)
	sets(false, true)
	return pillar
}

var modelNames = []string{"a", "a:a", "a:a:b", "a:b", "b", "b:a"}

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) value(depth int) any {
	if depth == 0 || d.IntN(2) == 0 {
		return pick[any](d, nil, float64(d.IntN(1000)), fmt.Sprint("s", d.IntN(1000)), []any{float64(d.IntN(1000))})
	}
	dict := map[string]any{}
	for range d.IntN(3) {
		dict[pick(d, "a", "b")] = d.value(depth - 1)
	}
	return dict
}

func toJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// step makes one random change to both.
func (n *naive) step(r *apitest.Rig, d dice, minions []string) {
	name, project := pick(d, slices.Sorted(maps.Keys(n.sets))...), pick(d, "p", "q")
	set := n.sets[name]
	at := model.Address{Env: pick(d, "*", "base", "dev"), Name: pick(d, modelNames...)}
	at.Target = pick(d, root, model.InSet(name), model.InSet(name), model.OnMinion(pick(d, minions...)))
	v := d.value(2)
	write := inEnv(at.Env, apitest.Plain(at.Target, at.Name, toJSON(v)))
	switch d.IntN(12) {
	case 0:
		n.projects[project] = pick(d, "web*", "*1", "db?", "*")
		apitest.Do(r, ops.ProjectUpdate, ops.ProjectRequest{Name: project, Match: []string{n.projects[project]}})
	case 1:
		set.Priority = !set.Priority
		apitest.Do(r, ops.VarsetUpdate, ops.VarsetRequest{Name: name, Priority: &set.Priority})
	case 2:
		if !set.Attached.Empty() {
			apitest.Do(r, ops.VarsetDetach, ops.AttachRequest{Name: name, Reach: set.Attached})
		}
		set.Attached = pick(d, everyone, model.Reach{Projects: []string{project}}, model.Reach{Minions: []string{pick(d, minions...)}})
		if _, err := apitest.Try(r, apitest.Admin(), ops.VarsetAttach, ops.AttachRequest{Name: name, Reach: set.Attached}); err != nil {
			set.Attached = model.Reach{}
		}
	case 3:
		req := declaration(at.Name, pick(d, "", project))
		req.Default, n.defaults[[2]string{req.Project, at.Name}] = new(toJSON(v)), v
		apitest.Do(r, ops.Declare, req)
	case 4:
		n.file = map[string]any{pick(d, "a", "b"): v}
		r.WriteFiles("pillar", map[string]string{"a.sls": "#!json\n" + toJSON(n.file)})
	case 5, 6, 7:
		// About one record goes, so that lower layers keep showing through.
		for _, at := range slices.SortedFunc(maps.Keys(n.records), func(a, b model.Address) int { return strings.Compare(a.String(), b.String()) }) {
			if d.IntN(len(n.records)) == 0 {
				apitest.Do(r, ops.Remove, inEnv(at.Env, apitest.Plain(at.Target, at.Name, "")).RecordRequest)
				delete(n.records, at)
			}
		}
	default:
		planned := map[string]bool{}
		for _, effect := range apitest.Do(r, ops.Set, dry(write)).Plan.Changed {
			for _, minion := range effect.Minions {
				planned[minion] = true
			}
		}
		before := map[string]any{}
		for minion, env := range n.asked {
			before[minion] = n.pillar(minion, env)
		}
		n.records[at] = v
		apitest.Do(r, ops.Set, write)
		for minion, env := range n.asked {
			if changed := !reflect.DeepEqual(before[minion], n.pillar(minion, env)); changed != planned[minion] {
				r.T.Fatalf("setting %s to %v changed %s: %v, against the plan", at, v, minion, changed)
			}
		}
	}
}

func TestTheResolverAgreesWithANaiveModel(t *testing.T) {
	minions := []string{"web1", "web2", "db1"}
	for seed := range uint64(4) {
		r, d := apitest.New(t, apitest.WithTree), dice{rand.New(rand.NewPCG(seed, 0))}
		r.Stop()
		r.Config.PillarRoots[0].Name = "__env__"
		r.Start()
		r.WriteFiles("pillar", map[string]string{"top.sls": "{{ saltenv }}: {'*': [a]}", "a.sls": ""})
		n := &naive{map[string]string{"p": "web*", "q": "*1"}, map[string]*model.Set{}, map[model.Address]any{}, map[[2]string]any{}, map[string]any{}, map[string]string{}}
		for project, glob := range n.projects {
			r.Team(project, glob)
		}
		for name, owner := range map[string]string{"A": "", "Z": "", "a": "", "B": "p", "Y": "p", "C": "q"} {
			n.sets[name] = &model.Set{Project: owner, Attached: everyone}
			if owner != "" {
				n.sets[name].Attached = model.Reach{Projects: []string{owner}}
			}
			r.Varset(name, owner, false, n.sets[name].Attached)
		}
		for step := range 150 {
			n.step(r, d, minions)
			for _, minion := range minions {
				env := pick(d, "base", "dev")
				n.asked[minion] = env
				var got any
				answer := r.Ask(ops.PillarRequest{Minion: minion, Env: env, Purpose: ops.PurposeRefresh, Options: r.Pack(value.DictOf("pillarenv", env))})
				if want := n.pillar(minion, env); json.Unmarshal([]byte(answer.Pillar), &got) != nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d, step %d, %s in %s: got %+v; want %s", seed, step, minion, env, answer, toJSON(want))
				}
				checkExplanation(t, apitest.Do(r, ops.Explain, ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: minion, Env: env}}), got)
			}
		}
	}
}

// checkExplanation holds an explanation to the pillar that it explains.
func checkExplanation(t *testing.T, e ops.Explanation, pillar any) {
	t.Helper()
	var told any = map[string]any{}
	for _, key := range e.Keys {
		var v any
		_ = json.Unmarshal([]byte(key.Value.String()), &v)
		told = overlay(told, nested(key.Key, v))
		_, isDict := v.(map[string]any)
		ordered := slices.IsSortedFunc(key.Candidates, func(a, b ops.Candidate) int { return b.Rank - a.Rank })
		if winner := key.Candidates[0]; !ordered || winner.Lost != "" || !isDict && winner.Value.String() != key.Value.String() {
			t.Fatalf("%s is %s, but is explained by %+v", key.Key, key.Value, key.Candidates)
		}
	}
	if !reflect.DeepEqual(told, pillar) {
		t.Fatalf("the explanations add up to %s, not %s", toJSON(told), toJSON(pillar))
	}
}
