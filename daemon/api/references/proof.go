package references

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/gate"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A proof is what comparing the known minions before and after an adoption showed.
type proof struct {
	minions int
	// read says that some minion gets the file.
	read bool
	// others says that Salt has other external pillars, which the comparison leaves out.
	others bool
	// changed is the first difference, and unproved the first reason why there may be one.
	changed, unproved string
}

func (p proof) refusal(req ops.AdoptRequest) error {
	switch {
	case p.changed != "":
		return errs.Errorf(errs.Conflict, "nothing was moved, because %s", p.changed).
			WithHint("a template may examine the value, or the set may be attached to minions that don't get the file")
	case p.unproved != "" && !req.Force:
		return errs.Errorf(errs.Unavailable, "nothing was moved, because it can't be proved that no pillar changes: %s", p.unproved).
			WithTerminalHint("add --force to move it all the same, and compare a minion's pillar before and after")
	}
	return nil
}

func (p proof) String() string {
	switch {
	case p.unproved != "":
		return "it is not proved that no pillar changes: " + p.unproved
	case !p.read:
		return fmt.Sprintf("no known minion gets this file as it is here (%d compared)", p.minions)
	case p.others:
		return fmt.Sprintf("each known minion gets the same pillar as before (%d compared), unless another external pillar examines the value", p.minions)
	}
	return fmt.Sprintf("each known minion gets the same pillar as before (%d compared)", p.minions)
}

// prove compares each known minion's pillar as it is, and with an edit to the file of that name and the writes of c.Tx.
func (s *Service) prove(c *gate.Call, files pillar.Snapshot, name string, e *sls.Edit) (p proof, err error) {
	if files.Empty() {
		p.unproved = "Salt renders the files itself"
	}
	master, err := pillar.StoredMaster(c.View)
	if err != nil {
		return p, err
	}
	pr := &prover{
		renderer: s.Renderer.Aside().Batch(), requests: &inspect.Requests{Master: master, Keys: s.Secrets.Keys(c)},
		files: files, before: c.Index, after: c.After(), edit: e, name: name, imported: s.isImported(name),
	}
	fleet := inspect.StoredFleet(c.View, func(string) bool { return true })
	fleet.Contain = c.Contain
	each := make([]proof, len(fleet.IDs))
	if err := fleet.Each(func(i int) error {
		m, err := fleet.Open(i)
		if err == nil {
			each[i], err = pr.compare(c.Ctx, m)
		}
		return err
	}); err != nil {
		return p, err
	}
	for _, one := range each {
		p.others, p.changed, p.unproved = p.others || one.others, cmp.Or(p.changed, one.changed), cmp.Or(p.unproved, one.unproved)
	}
	p.minions, p.read = len(each), e.Met.Load()
	return p, nil
}

// A prover compares minions before and after one adoption. It is safe for concurrent use.
type prover struct {
	renderer      *pillar.Renderer
	requests      *inspect.Requests
	files         pillar.Snapshot
	before, after *resolve.Index
	edit          *sls.Edit
	// name is the edited file's, and imported says that another file may import it.
	name     string
	imported bool

	narrower resolve.Narrower
	// same holds the pairs of results that were found to give the same pillar.
	same sync.Map
}

func (pr *prover) compare(ctx context.Context, m *model.Minion) (p proof, err error) {
	req, err := pr.requests.Of(m)
	if err != nil {
		return p, err
	}
	was, err := pr.renderer.Render(ctx, pr.files, pr.before, req)
	if err != nil {
		return p, err
	}
	req.Edit = pr.edit
	will, err := pr.renderer.Render(ctx, pr.files, pr.after, req)
	if err != nil {
		return p, err
	}
	p.others = len(m.Skeleton) > 0
	if h := hidesEdit(will.Base, pr.name, pr.imported); h != nil {
		p.unproved = fmt.Sprintf("only Salt can compile the pillar of %s (%s)", m.ID, sls.Problem{File: h.File, Line: h.Line, Cause: h.Reason})
	}
	was.Stack, will.Stack = pr.narrower.Narrow(was.Stack, will.Stack, was.Base, will.Base)
	wasKey, wasCacheable := was.Key()
	willKey, willCacheable := will.Key()
	pair := [2]pillar.Key{wasKey, willKey}
	if _, known := pr.same.Load(pair); known {
		return p, nil
	}
	if what := difference(was.Merge(), will.Merge()); what != "" {
		p.changed = "minion " + m.ID + " would get " + what
	} else if wasCacheable && willCacheable {
		pr.same.Store(pair, true)
	}
	return p, nil
}

// isImported reports whether a file's name occurs in any file, as it would in an import.
func (s *Service) isImported(name string) (found bool) {
	s.eachFile(func(_, text string) { found = found || strings.Contains(text, name) })
	return found
}

// hidesEdit returns a hand-back behind which the edit may have an effect, or nil. Any other
// file that is left to Salt comes out the same with and without the edit.
func hidesEdit(base *sls.Result, name string, imported bool) *sls.HandBack {
	i := slices.IndexFunc(base.HandBacks, func(h sls.HandBack) bool {
		return imported || h.File == "" || path.Base(h.File) == name || path.Base(h.File) == "top.sls"
	})
	if i < 0 {
		return nil
	}
	return &base.HandBacks[i]
}

// difference says how one outcome differs from another, and quotes no value. Which values are secrets does not count.
func difference(was, will resolve.Outcome) string {
	for _, problem := range will.Errors {
		if !slices.Contains(was.Errors, problem) {
			return "the error: " + problem
		}
	}
	var path []string
	for a, b := was.Pillar, will.Pillar; a != nil && b != nil; {
		key, inA, inB, differ := firstDifference(a, b)
		if !differ {
			break
		}
		path = append(path, resolve.KeyText(key))
		a, _ = inA.(*value.Dict)
		b, _ = inB.(*value.Dict)
	}
	if path == nil {
		return ""
	}
	return "another value at " + strings.Join(path, model.Separator)
}

func firstDifference(a, b *value.Dict) (key, inA, inB value.Value, differ bool) {
	if a.Len() < b.Len() {
		a, b = b, a
	}
	for i, e := range a.Entries() {
		other, _ := b.Get(e.Key)
		switch {
		case b.Find(e.Key) != i:
			return e.Key, nil, nil, true
		case !sameWhenSent(e.Value, other):
			return e.Key, e.Value, other, true
		}
	}
	return nil, nil, nil, false
}

func sameWhenSent(a, b value.Value) bool {
	// Most of two pillars comes from the same cached files.
	if d, ok := a.(*value.Dict); ok && b == value.Value(d) {
		return true
	}
	one, _, _ := wire.Revealed(a) // What can't be encoded reaches no minion.
	other, _, _ := wire.Revealed(b)
	return bytes.Equal(one, other)
}
