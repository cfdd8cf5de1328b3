package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
)

// The ways to log in. A login is good only at the port of its way.
const (
	WayLink   = "link"
	WayOpenID = "openid"
	// wayUnused marks a link that has not been opened.
	wayUnused = "unused"
)

// Past this many logins of one caller, the one least lately used ends.
const maxLogins = 32

// A Door is the loopback port that links lead to.
type Door interface {
	// Open returns its address, and opens it if it is shut.
	Open() (netip.AddrPort, error)
	Shut()
}

// logins holds browsers' logins and unused links, in memory and by the hash of their tokens.
type logins struct {
	mu   sync.Mutex
	door Door
	all  map[[sha256.Size]byte]*login
}

type login struct {
	ops.Login
	caller Caller
	idle   time.Duration
}

func (l *login) over(now time.Time) bool { return now.After(l.Expires) || now.Sub(l.Used) > l.idle }

func (a *API) loginOps() {
	a.logins.all = map[[sha256.Size]byte]*login{}
	read(a, ops.LoginLink, members, (*call).link)
	read(a, ops.LoginList, members, (*call).listLogins)
	// Whoever has lost every role must still be able to leave.
	read(a, ops.LoginEnd, func(c *call, req ops.LoginEndRequest) error {
		if len(c.ownLogins()) > 0 {
			return nil
		}
		return members(c, req)
	}, (*call).endLogins)
}

// UseDoor lets the API make links.
func (a *API) UseDoor(door Door) {
	a.logins.mu.Lock()
	defer a.logins.mu.Unlock()
	a.logins.door = door
}

// issue needs c.logins.mu. No browser is ever the master.
func (c *call) issue(way string, life, idle time.Duration) (token string, expires time.Time) {
	now := time.Now()
	maps.DeleteFunc(c.logins.all, func(_ [sha256.Size]byte, l *login) bool { return l.over(now) })
	var own [][sha256.Size]byte
	for key, l := range c.logins.all {
		if l.Who == c.Name {
			own = append(own, key)
		}
	}
	if len(own) >= maxLogins {
		delete(c.logins.all, slices.MinFunc(own, func(a, b [sha256.Size]byte) int { return c.logins.all[a].Used.Compare(c.logins.all[b].Used) }))
	}
	token, expires = rand.Text(), now.Add(life)
	c.logins.all[sha256.Sum256([]byte(token))] = &login{
		Login:  ops.Login{ID: rand.Text()[:10], Who: c.Name, Admin: c.Admin, Way: way, Started: now, Used: now, Expires: expires},
		caller: Caller{Name: c.Name, Admin: c.Admin, Groups: c.Groups}, idle: idle,
	}
	return token, expires
}

func (c *call) link(ops.None) (ops.Link, error) {
	c.logins.mu.Lock()
	defer c.logins.mu.Unlock()
	if c.logins.door == nil {
		return ops.Link{}, wire.Errorf(wire.Unavailable, "the web interface is not running")
	}
	address, err := c.logins.door.Open()
	if err != nil {
		return ops.Link{}, wire.Errorf(wire.Unavailable, "can't open a port for the web interface: %v", err).
			WithHint("choose another link_port under web in the config, or remove that key")
	}
	token, expires := c.issue(wayUnused, c.config.Web.LinkTime, c.config.Web.LinkTime)
	c.journal.record(c.newEvent(model.EventChange, "made a link to the web interface"))
	// A browser sends a fragment to no server, and in no Referer.
	return ops.Link{URL: fmt.Sprintf("http://%s/login#%s", address, token), Expires: expires, Host: c.host, Port: int(address.Port())}, nil
}

// Redeem spends a link's token, and returns that of a login.
func (a *API) Redeem(ctx context.Context, token string) (string, error) {
	who, _, ok := a.logins.find(wayUnused, token)
	if !ok {
		c := &call{API: a, Caller: Caller{Name: "a browser"}, ctx: ctx, op: "login"}
		return "", c.check(wire.Errorf(wire.Denied, "this link has been used, or has expired"))
	}
	return a.LogIn(ctx, who, WayLink)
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
	c.logins.mu.Lock()
	defer c.logins.mu.Unlock()
	token, _ := c.issue(way, c.config.Web.LoginTime, c.config.Web.IdleTime)
	c.journal.record(c.newEvent(model.EventChange, "logged in to the web interface by "+way))
	return token, nil
}

// LoggedIn returns the caller and the ID of a live login, and counts that as its use.
func (a *API) LoggedIn(way, token string) (who Caller, id string, ok bool) {
	return a.logins.find(way, token)
}

// find spends an unused link in the same step, so that of two browsers only one gets in.
func (ls *logins) find(way, token string) (who Caller, id string, ok bool) {
	key, now := sha256.Sum256([]byte(token)), time.Now()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.all[key]
	if l == nil || l.Way != way || l.over(now) {
		return Caller{}, "", false
	}
	if l.Used = now; way == wayUnused {
		delete(ls.all, key)
	}
	return l.caller, l.ID, true
}

// ownLogins returns the live logins that the caller may see and end: for an admin, all.
func (c *call) ownLogins() []ops.Login {
	c.logins.mu.Lock()
	defer c.logins.mu.Unlock()
	found, now := []ops.Login{}, time.Now()
	for _, l := range c.logins.all {
		if l.Way != wayUnused && !l.over(now) && (c.Admin || l.Who == c.Name) {
			found = append(found, l.Login)
		}
	}
	return found
}

func (c *call) listLogins(ops.None) ([]ops.Login, error) {
	return slices.SortedFunc(slices.Values(c.ownLogins()), func(a, b ops.Login) int { return b.Started.Compare(a.Started) }), nil
}

func (c *call) endLogins(req ops.LoginEndRequest) (ops.Change, error) {
	c.logins.mu.Lock()
	defer c.logins.mu.Unlock()
	ended, now := map[string]int{}, time.Now()
	maps.DeleteFunc(c.logins.all, func(_ [sha256.Size]byte, l *login) bool {
		named := req.All || l.ID == req.Name || l.Who == req.Name || req.Name == "" && l.Who == c.Name
		if l.over(now) || !named || !c.Admin && l.Who != c.Name {
			return l.over(now)
		}
		ended[l.Who]++
		return true
	})
	if len(ended) == 0 && req.Name != "" {
		return ops.Change{}, wire.Errorf(wire.NotFound, "there is no login of %.120q, and none with that ID", req.Name).
			WithHint("see them with: pillarctl ui list")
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
	if req.All && c.Admin && c.logins.door != nil {
		c.logins.door.Shut()
		change.Notes = []string{"the loopback port is closed"}
	}
	return change, nil
}
