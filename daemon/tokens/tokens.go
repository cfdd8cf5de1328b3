// Package tokens makes and checks the tokens with which programs call the HTTP API. A token is
// random text with 130 bits. The store has only its hash, so every master that shares the store
// accepts it, and no backup can give it away.
package tokens

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

const (
	// prefix lets scanners of repositories recognise a token.
	prefix = "pillard_"
	maxTTL = 5 * 365 * 24 * time.Hour
)

// Register adds the package's operations to g.
func Register(g *gate.Gate) {
	gate.Action(g, ops.TokenCreate, gate.Admins(), create)
	gate.Read(g, ops.TokenList, gate.Admins(), list)
	gate.Write(g, ops.TokenRemove, gate.Admins(), remove)
}

func keyOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Caller returns whom a token's text stands for. Its error has the code Denied if it stands for no one.
func Caller(ctx context.Context, g *gate.Gate, text string) (gate.Caller, error) {
	c := g.NewCall(ctx, gate.Caller{}, "")
	if err := c.Look(); err != nil {
		return gate.Caller{}, err
	}
	t, err := store.Tokens().Get(c.View, keyOf(text))
	switch {
	case err != nil:
		return gate.Caller{}, err
	case t == nil:
		return gate.Caller{}, errs.Errorf(errs.Denied, "the token is not known").WithCommand("an admin can make one with", "pillarctl token create")
	case !time.Now().Before(t.Expires):
		return gate.Caller{}, errs.Errorf(errs.Denied, "the token %s expired at %s", t.Name, t.Expires.UTC().Format(time.RFC3339)).
			WithHint("an admin can remove it, and make a new one")
	}
	who := gate.Caller{Name: "token:" + t.Name, Admin: t.Admin, Token: true, ReadOnly: t.ReadOnly}
	if !t.Admin {
		who.Groups = []string{t.Team}
	}
	return who, nil
}

// find returns the key of the token that has a name, or "".
func find(view *store.View, name string) string {
	for row := range store.Tokens().Scan(view) {
		if t, err := row.Open(); err == nil && t.Name == name {
			return row.Last()
		}
	}
	return ""
}

func create(c *gate.Call, req ops.TokenRequest) (ops.NewToken, error) {
	ttl := cmp.Or(req.TTL, ops.DefaultTokenTTL)
	err := model.CheckGroupName("token", req.Name)
	switch {
	case err != nil:
	case req.Admin == (req.Team != ""):
		err = errs.Invalidf("a token acts either as an admin or as one team").WithTerminalHint("add --admin or --team GROUP")
	case ttl < 0 || ttl > maxTTL:
		err = errs.Invalidf("a token's TTL must be above zero, and at most five years")
	case !req.Admin:
		err = model.CheckText("group", req.Team)
	}
	if err != nil {
		return ops.NewToken{}, err
	}
	made := ops.NewToken{Text: prefix + rand.Text()}
	made.Token = model.Token{Stamp: c.Stamp(), Name: req.Name, Admin: req.Admin, Team: req.Team, ReadOnly: req.ReadOnly, Expires: time.Now().Add(ttl)}
	err = c.Update(func() error {
		if find(c.View, req.Name) != "" {
			return errs.Errorf(errs.Conflict, "token %s exists", req.Name).WithCommand("remove it with", "pillarctl token rm %s", req.Name)
		}
		store.Tokens().Put(c.Tx, &made.Token, keyOf(made.Text))
		c.Audit(c.Tx, "made token "+req.Name+" ("+made.Role()+")")
		return nil
	})
	if err != nil {
		return ops.NewToken{}, err
	}
	projects, _ := store.Projects().All(c.View) // A damaged project grants nothing.
	if !req.Admin && !slices.ContainsFunc(projects, func(p *model.Project) bool { return p.Grants([]string{req.Team}, model.Read) }) {
		made.Notes = []string{"it can do nothing yet, since group " + req.Team + " has rights in no project"}
	}
	return made, nil
}

func list(c *gate.Call, _ ops.None) ([]*model.Token, error) {
	all, err := store.Tokens().All(c.View)
	all = append([]*model.Token{}, all...)
	slices.SortFunc(all, func(a, b *model.Token) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

func remove(c *gate.Call, req ops.Removal) (ops.Change, error) {
	key := find(c.View, req.Name)
	if key == "" {
		return ops.Change{}, errs.Errorf(errs.NotFound, "there is no token %.120q", req.Name).WithCommand("see the tokens with", "pillarctl token list")
	}
	store.Tokens().Delete(c.Tx, key)
	return ops.Change{Summary: "removed token " + req.Name}, nil
}
