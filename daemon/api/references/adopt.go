package references

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/literal"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// errDryRun throws away the transaction of a dry run.
var errDryRun = errors.New("a dry run")

// adopt stores a file's secret, and returns the file with a reference in its place. The proof
// runs in the same transaction, so no other write can come between.
func (s *Service) adopt(c *gate.Call, req ops.AdoptRequest) (res ops.Adopted, err error) {
	if limit := s.Config.Limits.FileBytes; len(req.Text) > int(limit) {
		return res, errs.Errorf(errs.TooLarge, "%s is larger than the limit file_bytes (%s)", req.Path, limit)
	}
	found, err := findLiteral(req)
	if err := cmp.Or(err, s.Fleet.CatchUp(c)); err != nil {
		return res, err
	}
	files := s.Source.Snapshot()
	at := model.Address{Target: model.InSet(req.Set), Name: cmp.Or(req.Name, req.Key), Env: cmp.Or(req.Env, envFor(files, req.Path))}
	if strings.Contains(at.Name, "{{") {
		return res, errs.Invalidf("Jinja computes a part of the key %s, so the secret needs a name of its own", req.Key).WithTerminalHint("add --name NAME")
	}
	e := &sls.Edit{Before: string(req.Text)}
	var addedJinja bool
	if e.After, addedJinja, err = literal.Replace(e.Before, found, crossref.Call(at.Name, req.Set)); err != nil {
		return res, errs.Invalidf("%s can't become a reference: %v", errs.FileAndLine(req.Path, found.Line), err)
	}
	secret, _, err := gpg.Render(s.Secrets.Keys(c), found.Value.Reveal())
	if err != nil {
		return res, errs.Errorf(errs.Failed, "%s can't be decrypted: %v", errs.FileAndLine(req.Path, found.Line), err).
			WithCommand("import the master's keys with", "pillarctl gpg import --homedir /etc/salt/gpgkeys")
	}

	var proved proof
	err = c.Update(func() (err error) {
		c.About(at.Target)
		if err := s.storeOnce(c, at, value.Revealed(secret)); err != nil {
			return err
		}
		if proved, err = s.prove(c, files, filepath.Base(req.Path), e); err != nil {
			return err
		}
		if err := proved.refusal(req); err != nil || req.DryRun {
			return cmp.Or(err, errDryRun)
		}
		res.Summary = fmt.Sprintf("moved %s from %s to %s", req.Key, errs.FileAndLine(req.Path, found.Line), at)
		c.Audit(c.Tx, res.Summary)
		return nil
	})
	if errors.Is(err, errDryRun) {
		res.Summary, res.Notes = fmt.Sprintf("would move %s from %s to %s", req.Key, errs.FileAndLine(req.Path, found.Line), at), []string{proved.String()}
		return res, nil
	}
	if err != nil {
		return ops.Adopted{}, err
	}
	res.Changed, res.Text, res.Notes = true, ops.Input(e.After), []string{proved.String()}
	if addedJinja {
		res.Notes = append(res.Notes, "the file's first line now names jinja too, which a reference needs")
	}
	when := "soon"
	if !files.Empty() && envsHolding(files, req.Path) == nil {
		res.Notes = append(res.Notes, "this file is a copy of what pillard serves: minions follow the set only once you have committed and pushed it")
		when = "after the push"
	}
	res.Notes = append(res.Notes, "git history and backups still have the old text, so replace the secret "+when)
	res.Commands = []string{fmt.Sprintf("pillarctl rotate %s %s", errs.ShellWord(at.Name), ops.PlaceFlags(at))}
	return res, nil
}

// findLiteral returns the one place in the file that the request names.
func findLiteral(req ops.AdoptRequest) (literal.Literal, error) {
	var found []literal.Literal
	var keys, lines []string
	for _, l := range literal.Scan(string(req.Text)) {
		if keys = append(keys, l.Key()); l.Key() == req.Key && (req.Line == 0 || req.Line == l.Line) {
			found, lines = append(found, l), append(lines, strconv.Itoa(l.Line))
		}
	}
	switch len(found) {
	case 1:
		return found[0], nil
	case 0:
		return literal.Literal{}, errs.NotFoundNear(req.Key, slices.Values(keys),
			"%s has no single value written out at %s; a list, a dictionary or what Jinja computes can't be moved", errs.FileAndLine(req.Path, req.Line), req.Key)
	}
	return literal.Literal{}, errs.Invalidf("%s has %s on the lines %s", req.Path, req.Key, strings.Join(lines, ", ")).
		WithTerminalHint("move each with --line N, and a --name of its own if the values differ")
}

// envFor chooses the environment of a file's secret. Without a pillarenv, a minion may get the
// files of any environment and the values of base, so only a file of base alone is sure to meet base.
func envFor(files pillar.Snapshot, path string) string {
	envs := envsHolding(files, path)
	if envs == nil {
		envs = model.SortedSet(files.Envs())
	}
	if slices.Equal(envs, []string{model.BaseEnv}) {
		return model.BaseEnv
	}
	return model.AnyEnv
}

// storeOnce accepts a secret that is there already, so that several files can share it, and an adoption that was cut short can be repeated.
func (s *Service) storeOnce(c *gate.Call, at model.Address, v value.Value) error {
	old, err := store.Records().Get(c.View, at.Key()...)
	switch {
	case err != nil:
		return err
	case old == nil:
		return s.Store(c, at, v)
	case value.Identical(old.Value.V, value.Conceal(v)):
		return nil
	}
	// This tells that a guess at the secret is wrong, so it is audited.
	c.Record(model.EventRefusal, fmt.Sprintf("%s was not replaced by a file's value", at))
	return errs.Errorf(errs.Conflict, "%s exists, and is not this secret", at).WithTerminalHint("choose another --set, --name or --env")
}
