package api

import (
	"cmp"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A preview compiles pillars for people, from what the master and the minions last said.
type preview struct {
	*call
	compiler *sls.Compiler
	master   model.Master
	// request holds what all its compiles share.
	request sls.Request
}

func (c *call) newPreview(compiler *sls.Compiler, tree sls.Tree) (*preview, error) {
	master, err := store.Masters().Get(c.view)
	return &preview{call: c, compiler: compiler, master: *cmp.Or(master, &model.Master{}), request: sls.Request{Tree: tree, Keys: c.keys()}}, err
}

// compile returns a minion's layer of files, with the outline of Salt's own part beneath it.
func (p *preview) compile(m *model.Minion) (*sls.Result, error) {
	req := p.request
	req.Minion, req.Grains = m.ID, m.Grains
	var err error
	if req.Grains == nil {
		req.Grains, _ = wire.Masked(value.DictOf("id", m.ID))
	}
	if req.Options, err = sls.ForEnv(p.master.Options, m.Env); err != nil {
		return nil, err
	}
	base, err := p.compiler.Compile(p.ctx, req)
	if err != nil || len(m.Outline) == 0 {
		return base, err
	}
	outline, err := wire.Decode(m.Outline, p.config.Limits.Depth)
	if err != nil {
		return nil, err
	}
	whole := *base
	whole.ID, whole.Pillar = 0, resolve.Over(mapOutline(outline, value.Conceal(nil)), base.Pillar)
	if p.master.FilesLast && req.Tree != nil {
		whole.NeedsSalt = true
		whole.HandBacks = []sls.HandBack{{Reason: "with ext_pillar_first, the files read values that only Salt has"}}
	}
	return &whole, nil
}

// input hides from a team the values that other projects give its minions.
func (p *preview) input(base *sls.Result) resolve.Input {
	return resolve.Input{Base: base, Withhold: func(project string) bool { return !p.may(model.Read, project) }}
}

// errors gives files and lines to admins. A team gets what its minions get.
func (p *preview) errors(base *sls.Result, outcome resolve.Outcome) []string {
	if p.Admin {
		return errorsInFull(base, outcome)
	}
	return outcome.Errors
}

// whySalt gives files and lines to admins only, as errors does.
func (c *call) whySalt(base *sls.Result) string {
	if !c.Admin {
		return "a file needs Salt"
	}
	return handBackPlaces(base)
}

func handBackPlaces(base *sls.Result) string {
	// A mistake in a file is one of these, and need not be the first.
	var places []string
	for _, h := range base.HandBacks {
		places = append(places, sls.Problem{File: h.File, Line: h.Line, Cause: h.Reason}.String())
	}
	return strings.Join(firstFew(slices.Compact(places)), "; ")
}

func (c *call) needsSalt(minion string, base *sls.Result) error {
	return errs.Errorf(errs.Unavailable, "the pillar of %s can't be compiled without Salt (%s)", minion, c.whySalt(base)).
		WithTerminalHint("pillarctl explain %s shows the rest of it", errs.ShellWord(minion))
}
