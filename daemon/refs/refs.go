// Package refs fetches secrets that live elsewhere. A reference is
// TYPE://SOURCE/PATH#FIELD, where SOURCE is a name in the config, so it can
// name no address or directory of its own. In Vault, ?version=N before the #
// pins a KV version. Values are kept in memory only, are never used after they
// expire, and appear in no error.
package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"pillard/daemon/config"
	"pillard/daemon/formats"
	"pillard/saltbridge/value"
)

const (
	defaultTTL   = 5 * time.Minute
	fetchTimeout = 8 * time.Second
	// A failure is cached for this long, so that minions neither wait for a failing source nor flood it.
	failureTTL = 5 * time.Second
)

// A backend is one type of source.
type backend interface {
	// check refuses a location that may not be fetched.
	check(at location) error
	fetch(ctx context.Context, at location) (fetched, error)
}

// fetched is what a backend found.
type fetched struct {
	content value.Value
	// lease is set for a credential that the fetch created.
	lease *lease
	// expires is set if the source says when the secret stops being valid.
	expires time.Time
}

type source struct {
	backend
	kind string
	ttl  time.Duration
}

// A location is what one fetch reads. References to several fields of it share
// that fetch, so a user name and a password come from the same lease.
type location struct {
	source, path string
	// version is 0 for the newest.
	version int
}

func (l location) key() string { return fmt.Sprintf("%d/%s/%s", l.version, l.source, l.path) }

// An entry is the cached result of one fetch.
type entry struct {
	fetched
	err          error
	began, until time.Time
	// confirmBy is when the source must next confirm the lease, if there is one.
	confirmBy time.Time
}

// A Resolver is safe for concurrent use.
type Resolver struct {
	sources map[string]source
	log     *slog.Logger
	flights singleflight.Group
	life    context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	entries map[location]*entry
	leases  map[*lease]location
}

// New opens the config's sources. It waits for none, so one that is down does
// not block a start. One that the config gets wrong fails each use: see Validate.
func New(c *config.Config, log *slog.Logger) *Resolver {
	r := &Resolver{sources: map[string]source{}, log: log, entries: map[location]*entry{}, leases: map[*lease]location{}}
	r.life, r.stop = context.WithCancel(context.Background())
	for name, s := range c.Sources {
		opened, err := open(name, s, c)
		if err != nil {
			opened.backend = broken{err}
		} else if v, ok := opened.backend.(*vault); ok {
			go v.keepToken(r.life)
		}
		r.sources[name] = opened
	}
	return r
}

// Validate refuses a config that gets a source wrong. It contacts none.
func Validate(c *config.Config) error {
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		if _, err := open(name, c.Sources[name], c); err != nil {
			return fmt.Errorf("source %q in the config: %w", name, err)
		}
	}
	return nil
}

type broken struct{ err error }

func (b broken) check(location) error { return b.err }

func (b broken) fetch(context.Context, location) (fetched, error) { return fetched{}, b.err }

func open(name string, s *config.Source, c *config.Config) (source, error) {
	opened := source{kind: s.Type, ttl: defaultTTL}
	if u, err := url.Parse("x://" + name); err != nil || u.Host != name || name == "" {
		return opened, errors.New("its name must be valid as the host of a URL")
	}
	var err error
	switch s.Type {
	case "vault":
		opened.backend, err = newVault(s)
	case "azure":
		opened.backend, err = newAzure(s)
	case "file", "systemd":
		opened.backend, err = newFiles(s, c)
		opened.ttl = 0
	default:
		err = errors.New("its type must be vault, azure, file or systemd")
	}
	if s.TTL != nil {
		opened.ttl = *s.TTL
	}
	return opened, err
}

// Close stops renewing. Leases are left to run out, since minions still use them.
func (r *Resolver) Close() { r.stop() }

func (r *Resolver) parse(ref string) (at location, field string, err error) {
	u, err := url.Parse(ref)
	if err != nil || u.Scheme == "" || u.Host == "" || u.User != nil {
		return at, "", errors.New("a reference has the form TYPE://SOURCE/PATH or TYPE://SOURCE/PATH#FIELD")
	}
	at = location{source: u.Host, path: strings.TrimPrefix(u.Path, "/")}
	s, ok := r.sources[at.source]
	switch {
	case len(r.sources) == 0:
		return at, "", errors.New("the daemon's config has no sources")
	case !ok:
		return at, "", fmt.Errorf("the daemon's config has no source %q, only %s", at.source, strings.Join(slices.Sorted(maps.Keys(r.sources)), ", "))
	case s.kind != u.Scheme:
		return at, "", fmt.Errorf("source %q is of type %s, so its references begin with %[2]s://", at.source, s.kind)
	case at.path == "." || !fs.ValidPath(at.path):
		return at, "", errors.New("a reference needs a path, with no empty part, . or .. in it")
	}
	if u.RawQuery != "" {
		number, named := strings.CutPrefix(u.RawQuery, "version=")
		if at.version, err = strconv.Atoi(number); !named || err != nil || at.version < 1 || s.kind != "vault" {
			return at, "", errors.New("the only option of a reference is ?version=N, which pins a version in Vault's KV version 2")
		}
	}
	if strings.Contains(u.Fragment, "?version=") {
		return at, "", errors.New("?version=N goes before #FIELD")
	}
	return at, u.Fragment, s.check(at)
}

// Check refuses a reference that could never be fetched.
func (r *Resolver) Check(ref string) error {
	_, _, err := r.parse(ref)
	return err
}

// Mints reports whether fetching ref may create a credential.
func (r *Resolver) Mints(ref string) bool {
	at, _, err := r.parse(ref)
	return err == nil && r.sources[at.source].kind == "vault" && !strings.Contains(at.path, "/data/")
}

// Get returns the secret that ref points at.
func (r *Resolver) Get(ctx context.Context, ref string) (value.Secret, error) {
	at, field, err := r.parse(ref)
	if err != nil {
		return value.Secret{}, err
	}
	e, ok := r.cached(at)
	if !ok {
		key := at.key()
		if r.sources[at.source].ttl <= 0 && !r.Mints(ref) {
			r.flights.Forget(key) // A fetch that is under way may predate a write.
		}
		select {
		case <-ctx.Done():
			return value.Secret{}, ctx.Err()
		case done := <-r.flights.DoChan(key, func() (any, error) { return r.fetch(at), nil }):
			e = done.Val.(entry)
		}
	}
	if e.err != nil {
		return value.Secret{}, fmt.Errorf("source %s: %w", at.source, e.err)
	}
	return pick(e.content, field)
}

// Peek returns what was last fetched for ref, however long ago.
func (r *Resolver) Peek(ref string) (value.Secret, bool) {
	at, field, _ := r.parse(ref) // One that is not valid has fetched nothing.
	e, _ := r.cached(at)
	secret, err := pick(e.content, field)
	return secret, err == nil && e.content != nil
}

// Failures describes each path whose last fetch failed.
func (r *Resolver) Failures() (failures []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for at, e := range r.entries {
		if e.err != nil {
			failures = append(failures, fmt.Sprintf("the last fetch of %s from source %s failed: %v", at.path, at.source, e.err))
		}
	}
	slices.Sort(failures)
	return failures
}

// cached returns the last fetch of a location, and whether it is still good.
func (r *Resolver) cached(at location) (entry, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[at]; e != nil {
		now := time.Now()
		return *e, now.Before(e.until) && (e.lease == nil || now.Before(e.confirmBy))
	}
	return entry{}, false
}

// fetch outlives the request that began it, since others wait for it too.
func (r *Resolver) fetch(at location) entry {
	if e, ok := r.cached(at); ok {
		return e
	}
	if e, ok := r.confirm(at); ok {
		return e
	}
	ctx, cancel := context.WithTimeout(r.life, fetchTimeout)
	defer cancel()
	s, began := r.sources[at.source], time.Now()
	e := &entry{began: began, until: began.Add(s.ttl)}
	e.fetched, e.err = s.fetch(ctx, at)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case e.err != nil:
		e.until = time.Now().Add(min(failureTTL, s.ttl))
		r.log.Warn("can't fetch a reference", "source", at.source, "path", at.path, "error", e.err)
	case e.lease != nil:
		e.until = e.lease.usableUntil(began, e.lease.term)
		r.leases[e.lease] = at
		go r.renew(at, e)
	case !e.expires.IsZero():
		e.until = earlier(e.until, e.expires)
	}
	if newest := r.entries[at]; newest == nil || !newest.began.After(began) {
		r.entries[at] = e
	}
	return *e
}

// earlier returns the earlier of two times. A zero limit means none.
func earlier(t, limit time.Time) time.Time {
	if !limit.IsZero() && limit.Before(t) {
		return limit
	}
	return t
}

func pick(content value.Value, field string) (value.Secret, error) {
	if field == "" {
		return value.Conceal(content), nil
	}
	if text, ok := content.(string); ok {
		content, _ = formats.Value([]byte(text), formats.JSON)
	}
	fields, ok := content.(*value.Dict)
	if !ok {
		return value.Secret{}, fmt.Errorf("the secret is no JSON object, so it has no field %q", field)
	}
	v, _ := fields.Get(field)
	if v == nil {
		return value.Secret{}, fmt.Errorf("the secret has no field %q", field)
	}
	return value.Conceal(v), nil
}

// Expire makes the next Get of ref fetch anew. A lease that it had is revoked.
func (r *Resolver) Expire(ctx context.Context, ref string) error {
	at, _, err := r.parse(ref)
	if err != nil {
		return err
	}
	if !r.Mints(ref) {
		r.flights.Forget(at.key()) // A fetch that is under way may predate the change at the source.
	}
	return r.release(ctx, func(other location) bool { return other == at })
}

// Keep forgets what none of refs points at, and revokes its leases. What was
// fetched since the list was made stays, since it may be for a newer reference.
func (r *Resolver) Keep(ctx context.Context, refs []string, made time.Time) error {
	used := map[location]bool{}
	for _, ref := range refs {
		at, _, _ := r.parse(ref) // One that is not valid has fetched nothing.
		used[at] = true
	}
	return r.release(ctx, func(at location) bool {
		e := r.entries[at]
		return !used[at] && (e == nil || e.began.Before(made))
	})
}
