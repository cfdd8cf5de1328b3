package api

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/config"
	"pillard/daemon/gate"
	"pillard/daemon/logins"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// Logins are the logins to the web interface.
type Logins struct {
	config   *config.Config
	gate     *gate.Gate
	host     string
	logins   logins.Table
	loopback loopback
}

func newLogins(c *config.Config, g *gate.Gate) *Logins {
	host, _ := os.Hostname()
	return &Logins{config: c, gate: g, host: host}
}

func (a *Logins) register(g *gate.Gate) {
	gate.Action(g, ops.LoginLink, gate.Members(), a.link)
	gate.Read(g, ops.LoginList, gate.Members(), func(c *gate.Call, _ ops.None) ([]ops.Login, error) { return a.own(c), nil })
	// Whoever has lost every role must still be able to leave.
	gate.Action(g, ops.LoginEnd, gate.NewRule("admins, teams and whoever has a login", func(c *gate.Call, _ ops.LoginEndRequest) error {
		if len(a.own(c)) > 0 {
			return nil
		}
		return c.NeedMember()
	}), a.endLogins)
}

func (a *Logins) own(c *gate.Call) []ops.Login {
	return a.logins.List(func(l ops.Login) bool { return ownsLogin(c, l) })
}

// A LoginListener is the loopback port that links lead to.
type LoginListener interface {
	// Open returns its address, and opens it if it is shut.
	Open() (netip.AddrPort, error)
	Shut()
}

// loopback is locked while a link is made or logins end, so that no link leads to a port that is shut.
type loopback struct {
	mu       sync.Mutex
	listener LoginListener
}

// UseListener lets the API make links.
func (a *Logins) UseListener(listener LoginListener) {
	a.loopback.mu.Lock()
	defer a.loopback.mu.Unlock()
	a.loopback.listener = listener
}

func (a *Logins) issue(c *gate.Call, way string, life, idle time.Duration) (token string, expires time.Time) {
	return a.logins.Issue(logins.Login{Login: ops.Login{Who: c.Name, Admin: c.Admin, Way: way}, Groups: c.Groups}, life, idle)
}

func (a *Logins) link(c *gate.Call, _ ops.None) (ops.Link, error) {
	a.loopback.mu.Lock()
	defer a.loopback.mu.Unlock()
	if a.loopback.listener == nil {
		return ops.Link{}, errs.Errorf(errs.Unavailable, "the web interface is not running")
	}
	address, err := a.loopback.listener.Open()
	if err != nil {
		return ops.Link{}, errs.Errorf(errs.Unavailable, "can't open a port for the web interface: %v", err).
			WithHint("choose another link_port under web in the config, or remove that key")
	}
	token, expires := a.issue(c, logins.Unused, a.config.Web.LinkTime, a.config.Web.LinkTime)
	c.Record(model.EventChange, "made a link to the web interface")
	// A browser sends a fragment to no server, and in no Referer.
	return ops.Link{URL: fmt.Sprintf("http://%s/login#%s", address, token), Expires: expires, Host: a.host, Port: int(address.Port())}, nil
}

// Redeem spends a link's token, and returns that of a login.
func (a *Logins) Redeem(ctx context.Context, token string) (string, error) {
	who, _, ok := a.LoggedIn(logins.Unused, token)
	if !ok {
		c := a.gate.NewCall(ctx, Caller{Name: "a browser"}, "login")
		return "", c.Check(errs.Errorf(errs.Denied, "this link has been used, or has expired"))
	}
	return a.LogIn(ctx, who, logins.ByLink)
}

// LogIn returns the token of a new login, if the caller has any role.
func (a *Logins) LogIn(ctx context.Context, who Caller, way string) (string, error) {
	c := a.gate.NewCall(ctx, who, "login")
	if err := c.Look(); err != nil {
		return "", err
	}
	if err := c.Check(c.NeedMember()); err != nil {
		return "", err
	}
	token, _ := a.issue(c, way, a.config.Web.LoginTime, a.config.Web.IdleTime)
	c.Record(model.EventChange, "logged in to the web interface by "+way)
	return token, nil
}

// LoggedIn returns the caller and the ID of a live login, and counts that as its use.
func (a *Logins) LoggedIn(way, token string) (who Caller, id string, ok bool) {
	l, ok := a.logins.Use(way, token)
	return Caller{Name: l.Who, Admin: l.Admin, Groups: l.Groups}, l.ID, ok
}

// ownsLogin reports whether the caller may see and end a login.
func ownsLogin(c *gate.Call, l ops.Login) bool { return c.Admin || l.Who == c.Name }

func (a *Logins) endLogins(c *gate.Call, req ops.LoginEndRequest) (ops.Change, error) {
	a.loopback.mu.Lock()
	defer a.loopback.mu.Unlock()
	ended := a.logins.End(func(l ops.Login) bool {
		named := req.All || l.ID == req.Name || l.Who == req.Name || req.Name == "" && l.Who == c.Name
		return named && ownsLogin(c, l)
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
		c.Record(model.EventChange, change.Summary)
	}
	// Otherwise the port stays held, so that no other user can answer a tab that was left open.
	if req.All && c.Admin && a.loopback.listener != nil {
		a.loopback.listener.Shut()
		change.Notes = []string{"the loopback port is closed"}
	}
	return change, nil
}
