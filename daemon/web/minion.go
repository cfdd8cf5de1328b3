package web

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// A node is one key of a minion's pillar.
type node struct {
	Name, Key string
	// Provenance is nil for a dict that has no source beside those of its keys.
	Provenance *ops.Provenance
	Children   []*node
	// Leaves counts the values within, Total the children, and Omitted those that the page has no room for.
	Leaves, Total, Omitted int
	// Link leads to a page with more of this key, if this one leaves out a part of it.
	Link string
	Open bool

	byName map[string]*node
}

// Past treeRows rows, a branch becomes a link. Past openRows, the top branches start closed.
const (
	treeRows = 1500
	openRows = 60
)

func growTree(provenances []ops.Provenance) *node {
	root := &node{}
	for i, provenance := range provenances {
		at := root
		for depth, name := range provenance.Path {
			at.Leaves++
			child := at.byName[name]
			if child == nil {
				child = &node{Name: name, Key: strings.Join(provenance.Path[:depth+1], model.Separator), Open: depth > 0 || len(provenances) <= openRows}
				if at.byName == nil {
					at.byName = map[string]*node{}
				}
				at.byName[name], at.Children = child, append(at.Children, child)
			}
			at = child
		}
		at.Provenance = &provenances[i]
	}
	return root
}

// prune keeps room rows, level by level, so that deep keys are left out before top-level ones.
func (n *node) prune(room int, linkTo func(key string) string) {
	for queue := []*node{n}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at.Total = len(at.Children); at.Total > room {
			at.Omitted, at.Children, at.Link = len(at.Children)-room, at.Children[:room], linkTo(at.Key)
		}
		room -= len(at.Children)
		queue = append(queue, at.Children...)
	}
}

func (v *visit) showMinion() error {
	req := ops.ExplainRequest{MinionRequest: ops.MinionRequest{Minion: v.Form.Get("id"), Env: v.word("env")}, Key: v.word("key")}
	e, err := ask(v, ops.Explain, req)
	if err != nil {
		// The form with a mistyped key stays in view.
		if req.Key == "" || errs.From(err).Code != errs.NotFound {
			return err
		}
		v.fail(err)
	}
	own := model.OnMinion(req.Minion)
	targets := map[model.Target]bool{own: true}
	for candidate := range storedCandidates(e.Keys) {
		targets[candidate.Record.Target] = true
	}
	allowed, err := ask(v, ops.Rights, ops.RightsRequest{Targets: slices.Collect(maps.Keys(targets))})
	known, knownErr := ask(v, ops.Minions, ops.MinionsRequest{ID: req.Minion})
	if err := cmp.Or(err, knownErr); err != nil {
		return err
	}
	// A team sees values of root and the organisation's sets, but may not open their pages.
	for candidate := range storedCandidates(e.Keys) {
		if !slices.Contains(allowed.Readable, candidate.Record.Target) {
			candidate.Record = nil
		}
	}
	tree := growTree(e.Keys)
	tree.prune(v.Most(treeRows), func(key string) string { return v.Here("key", key, "all", ticked(key == req.Key)) })
	for _, top := range tree.Children {
		top.Open = top.Open || req.Key != ""
	}
	return v.render("minion", req.Minion, struct {
		ops.Explanation
		Tree     *node
		Writable bool
		// Known has the minion's state, if it is known.
		Known ops.MinionPage
	}{e, tree, slices.Contains(allowed.Targets, own), known})
}

func storedCandidates(keys []ops.Provenance) iter.Seq[*ops.Candidate] {
	return func(yield func(*ops.Candidate) bool) {
		for _, key := range keys {
			for i := range key.Candidates {
				if key.Candidates[i].Record != nil && !yield(&key.Candidates[i]) {
					return
				}
			}
		}
	}
}

func (v *visit) refreshMinion() error {
	return v.refresh(ops.RefreshRequest{Minions: []string{v.Form.Get("id")}, Force: true}, v.Here())
}

// shortFile is enough of a file's path to know it by, in a tree's row.
func shortFile(file string) string {
	dir, name := path.Split(file)
	if name == "init.sls" {
		return path.Join(path.Base(dir), name)
	}
	return name
}
