// Package logins keeps browsers' logins and unused links: in memory, so that a restart
// ends them all, and by the hash of their tokens. A login can't stand for the Salt master.
package logins

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"pillard/daemon/ops"
)

// The ways to log in. A login is good only at the port of its way.
const (
	ByLink   = "link"
	ByOpenID = "openid"
	// Unused marks a link that has not been opened.
	Unused = "unused"
)

// Past this many logins of one person, the least recently used one ends.
const maxLogins = 32

// A Login is one browser's, or an unused link.
type Login struct {
	ops.Login
	// Groups are those that the person had when it began.
	Groups []string

	idle time.Duration
}

type key [sha256.Size]byte

// A Table is safe for concurrent use. The zero Table is empty.
type Table struct {
	mu  sync.Mutex
	all map[key]*Login
}

func (l *Login) over(now time.Time) bool { return now.After(l.Expires) || now.Sub(l.Used) > l.idle }

// live drops the logins that are over, and returns the rest. The caller holds t.mu.
func (t *Table) live() map[key]*Login {
	if t.all == nil {
		t.all = map[key]*Login{}
	}
	now := time.Now()
	maps.DeleteFunc(t.all, func(_ key, l *Login) bool { return l.over(now) })
	return t.all
}

// Issue begins a login with l's Who, Admin, Way and Groups. It ends after life, or after idle without a use.
func (t *Table) Issue(l Login, life, idle time.Duration) (token string, expires time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var own []key
	for k, other := range t.live() {
		if other.Who == l.Who {
			own = append(own, k)
		}
	}
	if len(own) >= maxLogins {
		delete(t.all, slices.MinFunc(own, func(a, b key) int { return t.all[a].Used.Compare(t.all[b].Used) }))
	}
	token, now := rand.Text(), time.Now()
	l.ID, l.Started, l.Used, l.Expires, l.idle = rand.Text()[:10], now, now, now.Add(life), idle
	t.all[sha256.Sum256([]byte(token))] = &l
	return token, l.Expires
}

// Use returns a token's login. It spends an unused link in the same step, so that of two browsers only one gets in.
func (t *Table) Use(way, token string) (Login, bool) {
	k, now := sha256.Sum256([]byte(token)), time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.all[k]
	if l == nil || l.Way != way || l.over(now) {
		return Login{}, false
	}
	if way == Unused {
		delete(t.all, k)
	}
	l.Used = now
	return *l, true
}

// List returns the logins that are chosen, newest first, and no unused link.
func (t *Table) List(chosen func(ops.Login) bool) []ops.Login {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := []ops.Login{}
	for _, l := range t.live() {
		if l.Way != Unused && chosen(l.Login) {
			found = append(found, l.Login)
		}
	}
	slices.SortFunc(found, func(a, b ops.Login) int { return b.Started.Compare(a.Started) })
	return found
}

// End ends the logins and links that are chosen, and counts them for each person.
func (t *Table) End(chosen func(ops.Login) bool) map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	ended := map[string]int{}
	for k, l := range t.live() {
		if chosen(l.Login) {
			delete(t.all, k)
			ended[l.Who]++
		}
	}
	return ended
}
