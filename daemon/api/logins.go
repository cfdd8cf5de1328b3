package api

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/logins"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// A Door is the loopback port that links lead to.
type Door interface {
	// Open returns its address, and opens it if it is shut.
	Open() (netip.AddrPort, error)
	Shut()
}

// doorway is locked while a link is made or logins end, so that no link leads to a port that is shut.
type doorway struct {
	mu   sync.Mutex
	door Door
}

func (a *API) loginOps() {
	read(a, ops.LoginLink, members, (*call).link)
	read(a, ops.LoginList, members, func(c *call, _ ops.None) ([]ops.Login, error) { return c.logins.List(c.ownsLogin), nil })
	// Whoever has lost every role must still be able to leave.
	read(a, ops.LoginEnd, func(c *call, req ops.LoginEndRequest) error {
		if len(c.logins.List(c.ownsLogin)) > 0 {
			return nil
		}
		return members(c, req)
	}, (*call).endLogins)
}

// UseDoor lets the API make links.
func (a *API) UseDoor(door Door) {
	a.doorway.mu.Lock()
	defer a.doorway.mu.Unlock()
	a.doorway.door = door
}

func (c *call) issue(way string, life, idle time.Duration) (token string, expires time.Time) {
	return c.logins.Issue(logins.Login{Login: ops.Login{Who: c.Name, Admin: c.Admin, Way: way}, Groups: c.Groups}, life, idle)
}

func (c *call) link(ops.None) (ops.Link, error) {
	c.doorway.mu.Lock()
	defer c.doorway.mu.Unlock()
	if c.doorway.door == nil {
		return ops.Link{}, errs.Errorf(errs.Unavailable, "the web interface is not running")
	}
	address, err := c.doorway.door.Open()
	if err != nil {
		return ops.Link{}, errs.Errorf(errs.Unavailable, "can't open a port for the web interface: %v", err).
			WithHint("choose another link_port under web in the config, or remove that key")
	}
	token, expires := c.issue(logins.Unused, c.config.Web.LinkTime, c.config.Web.LinkTime)
	c.journal.record(c.newEvent(model.EventChange, "made a link to the web interface"))
	// A browser sends a fragment to no server, and in no Referer.
	return ops.Link{URL: fmt.Sprintf("http://%s/login#%s", address, token), Expires: expires, Host: c.host, Port: int(address.Port())}, nil
}

// Redeem spends a link's token, and returns that of a login.
func (a *API) Redeem(ctx context.Context, token string) (string, error) {
	who, _, ok := a.LoggedIn(logins.Unused, token)
	if !ok {
		c := &call{API: a, Caller: Caller{Name: "a browser"}, ctx: ctx, op: "login"}
		return "", c.check(errs.Errorf(errs.Denied, "this link has been used, or has expired"))
	}
	return a.LogIn(ctx, who, logins.ByLink)
}

// LogIn returns the token of a new login, if the caller has any role.
func (a *API) LogIn(ctx context.Context, who Caller, way string) (string, error) {
	c := &call{API: a, Caller: who, ctx: ctx, op: "login"}
	if err := c.look(); err != nil {
		return "", err
	}
	if err := c.check(members(c, who)); err != nil {
		return "", err
	}
	token, _ := c.issue(way, c.config.Web.LoginTime, c.config.Web.IdleTime)
	c.journal.record(c.newEvent(model.EventChange, "logged in to the web interface by "+way))
	return token, nil
}

// LoggedIn returns the caller and the ID of a live login, and counts that as its use.
func (a *API) LoggedIn(way, token string) (who Caller, id string, ok bool) {
	l, ok := a.logins.Use(way, token)
	return Caller{Name: l.Who, Admin: l.Admin, Groups: l.Groups}, l.ID, ok
}

// ownsLogin reports whether the caller may see and end a login.
func (c *call) ownsLogin(l ops.Login) bool { return c.Admin || l.Who == c.Name }

func (c *call) endLogins(req ops.LoginEndRequest) (ops.Change, error) {
	c.doorway.mu.Lock()
	defer c.doorway.mu.Unlock()
	ended := c.logins.End(func(l ops.Login) bool {
		named := req.All || l.ID == req.Name || l.Who == req.Name || req.Name == "" && l.Who == c.Name
		return named && c.ownsLogin(l)
	})
	if len(ended) == 0 && req.Name != "" {
		return ops.Change{}, errs.Errorf(errs.NotFound, "there is no login of %.120q, and none with that ID", req.Name).
			WithCommand("see them with", "pillarctl ui list")
	}
	change := ops.Change{Summary: "there was no login to end", Changed: len(ended) > 0}
	if change.Changed {
		var parts []string
		for _, who := range slices.Sorted(maps.Keys(ended)) {
			parts = append(parts, english.Plural(ended[who], "login", "")+" of "+who)
		}
		change.Summary = "ended " + english.WordSeries(parts, "and")
		c.journal.record(c.newEvent(model.EventChange, change.Summary))
	}
	// Otherwise the port stays held, so that no other user can answer a tab that was left open.
	if req.All && c.Admin && c.doorway.door != nil {
		c.doorway.door.Shut()
		change.Notes = []string{"the loopback port is closed"}
	}
	return change, nil
}
