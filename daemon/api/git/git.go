// Package git has the operations on the remotes of git_pillar, and keeps their settings and credentials in the store.
package git

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/daemon/roots"
	"pillard/daemon/stats"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A Service is the remotes of this daemon's master.
type Service struct {
	*remotes.Source
	roots *roots.Dirs
	// key is this daemon's row. Masters that share etcd each have their own.
	key string
	// configuring keeps the source in step with the store.
	configuring sync.Mutex
}

// New serves what was fetched before the daemon started, and begins to fetch.
func New(c *config.Config, dirs *roots.Dirs, atStart *store.View, log *slog.Logger) *Service {
	s := &Service{Source: remotes.New(filepath.Join(c.StateDir, "git"), log), roots: dirs, key: c.Name()}
	var stored remotes.Config
	row, err := store.GitConfigs().Get(atStart, s.key)
	if row != nil {
		if err = wire.Unmarshal([]byte(packedIn(row)), &stored); err == nil {
			err = s.Configure(stored)
		}
	}
	if err != nil {
		log.Error("the git remotes can't be set up, so Salt compiles them", "error", err)
	}
	return s
}

func packedIn(row *model.GitConfig) value.Bytes {
	packed, _ := value.Revealed(row.Config.V).(value.Bytes)
	return packed
}

// Register adds the package's operations to g, and its metrics to r.
func (s *Service) Register(g *gate.Gate, r *stats.Recorder) {
	adminsAndMasters := gate.NewRule("admins and the master", func(c *gate.Call, _ remotes.Filter) error {
		if c.Admin || c.Master {
			return nil
		}
		return errs.Errorf(errs.Denied, "%s is not an admin, and only admins may fetch", c.Name)
	})
	// Hand-backs run the remotes' templates with the master's rights, so not even an admin may name one.
	gate.Action(g, ops.GitConfigure, gate.Masters(), s.configure)
	gate.Action(g, ops.GitFetch, adminsAndMasters, s.fetch, gate.NoView)
	gate.Read(g, ops.GitStatus, gate.Admins(), func(*gate.Call, ops.None) (remotes.Status, error) { return s.Status(), nil }, gate.NoView)

	r.Gauge("git_remotes_failing", "Git remotes whose last fetch failed.", func() (n float64) {
		for _, remote := range s.Status().Remotes {
			n += stats.OneIf(remote.Error != "")
		}
		return n
	})
	r.Gauge("git_age_seconds", "Time since the last good fetch of the git remote that has gone longest without one.", func() (age float64) {
		for _, remote := range s.Status().Remotes {
			if !remote.Fetched.IsZero() {
				age = max(age, time.Since(remote.Fetched).Seconds())
			}
		}
		return age
	})
	r.Gauge("git_entries_left", "Git entries of ext_pillar that Salt compiles itself.", func() float64 { return float64(len(s.Status().Left)) })
}

// configure runs once in each interval, and nearly always finds nothing new.
func (s *Service) configure(c *gate.Call, req ops.GitConfigureRequest) (none ops.None, err error) {
	packed, err := wire.Marshal(req.Config)
	if err := cmp.Or(err, req.Config.Check()); err != nil {
		return none, err
	}
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if err := c.Look(); err != nil {
		return none, err
	}
	old, _ := store.GitConfigs().Get(c.View, s.key) // A damaged row is replaced.
	if !supersedes(req, packed, old) {
		return none, nil
	}
	if err := s.Configure(req.Config); err != nil {
		return none, err
	}
	return none, c.Update(func() error {
		row := &model.GitConfig{Stamp: c.Stamp(), Read: req.Read}
		row.Config.V = value.Conceal(value.Bytes(packed))
		store.GitConfigs().Put(c.Tx, row, s.key)
		c.Audit(c.Tx, summary(req.Config))
		return nil
	})
}

// supersedes reports whether a request, with its config packed, is newer than a row and says something else.
func supersedes(req ops.GitConfigureRequest, packed []byte, old *model.GitConfig) bool {
	if old == nil {
		return len(req.Config.Entries)+len(req.Config.Left) > 0
	}
	clockWentBack := old.Read > time.Now().UnixNano()
	return (req.Read >= old.Read || clockWentBack) && packedIn(old) != value.Bytes(packed)
}

func summary(c remotes.Config) string {
	if len(c.Access) == 0 {
		return "left every git remote to Salt"
	}
	urls := make([]string, len(c.Access))
	for i, access := range c.Access {
		urls[i] = access.URL
	}
	return fmt.Sprintf("stored the settings and credentials of the git remotes %s", strings.Join(errs.FirstFew(urls), ", "))
}

func (s *Service) fetch(c *gate.Call, filter remotes.Filter) (remotes.Status, error) {
	fetched, err := s.Fetch(c.Ctx, filter)
	return remotes.Status{Remotes: fetched, Left: s.Status().Left}, err
}
