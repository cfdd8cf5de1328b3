// Package reveal has the one operation that shows a secret to a person. It is for those who
// can get the secret through Salt anyway, and leaves a trace where Salt would leave none.
package reveal

import (
	"cmp"
	"fmt"
	"strings"

	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A Service has no state of its own.
type Service struct {
	Secrets  *secrets.Keeper
	Source   pillar.Source
	Renderer *pillar.Renderer
	Fleet    *fleet.Fleet
}

// Register adds the operation to g. Only the socket can name a caller as the master, since only
// the kernel knows its user, so neither a web login nor a token ever passes this rule.
func (s *Service) Register(g *gate.Gate) {
	gate.Action(g, ops.Reveal, gate.NewRule("root and the Salt master's user, on the socket only", func(c *gate.Call, _ ops.RevealRequest) error {
		if c.Master {
			return nil
		}
		return errs.Errorf(errs.Denied, "%s may not reveal a secret: only root and the Salt master's user may", c.Name)
	}), s.reveal)
}

func (s *Service) reveal(c *gate.Call, req ops.RevealRequest) (res ops.Revealed, err error) {
	if strings.TrimSpace(req.Reason) == "" {
		return res, errs.Invalidf("a secret is revealed only with a reason, for the audit trail").WithTerminalHint("add --reason TEXT")
	}
	var reason string
	if err := cmp.Or(model.Describe(&reason, &req.Reason), model.CheckMinion(req.Minion), model.CheckKey(req.Name), s.Fleet.CatchUp(c)); err != nil {
		return res, err
	}
	secret, from, err := s.find(c, req)
	if err != nil {
		return res, err
	}
	if err := c.Update(func() error {
		c.About(model.OnMinion(req.Minion))
		c.Event.Names = []string{req.Name}
		c.Audit(c.Tx, fmt.Sprintf("revealed %s%s of minion %s, with the reason: %s", req.Name, from, req.Minion, reason))
		return nil
	}); err != nil {
		return res, fmt.Errorf("the secret is not revealed, because that can't be audited: %w", err)
	}
	switch v := secret.Reveal().(type) {
	case string:
		res.Value = ops.Input(v)
	case value.Bytes:
		res.Value = ops.Input(v)
	default:
		res.Value = ops.Input(pyjson.Line(revealAll(v)))
	}
	return res, nil
}

func revealAll(v value.Value) value.Value {
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		if secret, ok := leaf.(value.Secret); ok {
			return revealAll(secret.Reveal())
		}
		return leaf
	})
}

// find returns the secret, and says which set it is from unless it is in the minion's pillar.
func (s *Service) find(c *gate.Call, req ops.RevealRequest) (secret value.Secret, from string, err error) {
	res, err := s.render(c, req)
	if err != nil {
		return secret, "", err
	}
	var v value.Value
	sets := []string{req.Set}
	if req.Set == "" {
		if v, err = inPillar(res, req); err != nil {
			return secret, "", err
		}
		// The minion may have the secret only within another value, such as a URL.
		state, _ := store.MinionStates().Get(c.View, req.Minion)
		sets = model.SortedSet(append(res.Stack.ReferredSets(), cmp.Or(state, &model.MinionState{}).Sets...))
	}
	if v == nil || model.Unknown(v) {
		if v, from, err = s.inSets(c, res.Stack, sets, req.Name); err != nil {
			return secret, "", err
		}
	}
	switch secret, isSecret := v.(value.Secret); {
	case v == nil:
		return secret, "", notFound(req)
	case !isSecret:
		return secret, "", errs.Invalidf("%s of minion %s is not a secret, though it may hold some", req.Name, req.Minion).
			WithCommand("see it with", "pillarctl explain %s %s", errs.ShellWord(req.Minion), errs.ShellWord(req.Name))
	default:
		return secret, from, nil
	}
}

// render compiles the minion's pillar without Salt, from what the minion last said.
func (s *Service) render(c *gate.Call, req ops.RevealRequest) (res pillar.Result, err error) {
	known, err := store.Minions().Get(c.View, req.Minion)
	master, masterErr := pillar.StoredMaster(c.View)
	if err := cmp.Or(err, masterErr); err != nil {
		return res, err
	}
	// A per-minion secret has a value for any ID, so a mistyped one would give a useless password.
	if notes := c.Mistyped(req.Minion); len(notes) > 0 {
		return res, errs.Errorf(errs.NotFound, "%s", notes[0])
	}
	if known == nil && c.Peer != nil {
		// If the caller has gone, the reply finds that too.
		_ = c.Peer.Note(ops.Remarks{Notes: []string{"no minion of this ID has asked for its pillar yet"}})
	}
	minion := *cmp.Or(known, &model.Minion{ID: req.Minion})
	minion.Env = cmp.Or(req.Env, minion.Env)
	asked, err := pillar.RequestOf(&minion, master)
	if err != nil {
		return res, err
	}
	asked.Keys, asked.Fetch = s.Secrets.Keys(c), func(r *model.Record) (value.Value, error) { return s.Secrets.Fetch(c, r) }
	return s.Renderer.Render(c.Ctx, s.Source.Snapshot(), c.Index, asked)
}

// inPillar returns what the minion has under the name, or nil. Errors at other keys don't stand in the way.
func inPillar(res pillar.Result, req ops.RevealRequest) (value.Value, error) {
	if res.Base.NeedsSalt {
		// A file that only Salt can render may replace another file's value, but no stored one.
		res.Base = &sls.Result{Pillar: &value.Dict{}}
	}
	outcome := res.Merge()
	v, found := crossref.LookUp(outcome.Pillar, req.Name)
	if _, isDict := value.Revealed(v).(*value.Dict); (!found || isDict) && len(outcome.Errors) > 0 {
		return nil, errs.Errorf(errs.Failed, "%s of minion %s can't be had: %s", req.Name, req.Minion, strings.Join(errs.FirstFew(outcome.Errors), "; ")).
			WithTerminalHint("if a set has it, add --set NAME")
	}
	return v, nil
}

// inSets returns the value of the one set that has the name, or nil.
func (s *Service) inSets(c *gate.Call, stack *resolve.Stack, sets []string, name string) (v value.Value, from string, err error) {
	for _, set := range sets {
		inSet, found, err := stack.InSet(set, name, func(r *model.Record) (value.Value, error) { return s.Secrets.Fetch(c, r) })
		switch {
		case err != nil:
			return nil, "", fmt.Errorf("set %s: %w", set, err)
		case found && v != nil:
			return nil, "", errs.Errorf(errs.Conflict, "the minion's files refer to several sets that have %s", name).WithTerminalHint("name one with --set")
		case found:
			v, from = inSet, " in set "+set
		}
	}
	return v, from, nil
}

func notFound(req ops.RevealRequest) error {
	if req.Set != "" {
		return errs.Errorf(errs.NotFound, "set %s has no %s for minion %s", req.Set, req.Name, req.Minion)
	}
	return errs.Errorf(errs.NotFound, "pillard knows of no secret %s of minion %s", req.Name, req.Minion).
		WithTerminalHint("if a set has it, add --set NAME; if only Salt can render it, run: salt-run pillar.show_pillar %s", errs.ShellWord(req.Minion))
}
