package web

import (
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (v *visit) showTokens() error {
	tokens, err := ask(v, ops.TokenList, ops.None{})
	if err != nil {
		return err
	}
	return v.render("tokens", "Tokens", struct {
		Tokens []*model.Token
		Now    time.Time
		Served bool
	}{pageOf(v, tokens, func(t *model.Token) string { return t.Name }), time.Now(), v.config.Web.Listen != ""})
}

// changeTokens removes the token that a button names, or else makes one.
func (v *visit) changeTokens() error {
	if name := v.Form.Get("remove"); name != "" {
		p := proposal{Title: "Delete the token " + name, Button: "Delete", Cancel: v.Here(), next: v.Here(), Warning: "Programs that use it are refused from then on."}
		return propose(v, p, ops.TokenRemove, ops.Removal{Name: name})
	}
	days, err := v.number("days")
	if err != nil {
		return err
	}
	// More days than this would overflow a Duration.
	if *days < 1 || *days > 100_000 {
		return errs.Errorf(errs.Invalid, "a token can't last %d days", *days)
	}
	req := ops.TokenRequest{Name: v.word("name"), ReadOnly: v.Form.Has("read_only"), TTL: time.Duration(*days) * 24 * time.Hour}
	if req.Admin = v.Form.Get("role") == "admin"; !req.Admin {
		req.Team = v.word("team")
	}
	return v.once(v.Form.Get(formKey), func() error {
		made, err := ask(v, ops.TokenCreate, req)
		if err != nil {
			return err
		}
		return v.announce(notice{Change: ops.Change{Summary: "created token " + made.Name, Notes: made.Notes}, Token: made.Text}, "tokens")
	})
}
