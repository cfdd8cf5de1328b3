package setup

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/saltbridge/master"
	"pillard/saltbridge/python"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A gitTrial is the master's git remotes, fetched into a scratch directory. So a
// comparison gives the daemon no credentials, and needs no daemon.
type gitTrial struct {
	*remotes.Source
	request ops.GitConfigureRequest
	dir     string
}

const describeGit = `import sys; sys.path.insert(0, sys.argv[2]); from pillard_salt import git_config; git_config.main(sys.argv[1])`

// tryGit returns a trial that must be closed.
func (h Host) tryGit(ctx context.Context) (_ *gitTrial, err error) {
	g := &gitTrial{request: ops.GitConfigureRequest{Read: time.Now().UnixNano()}}
	if g.dir, err = os.MkdirTemp("", "pillard-git"); err != nil {
		return nil, err
	}
	g.Source = remotes.New(g.dir+"/git", slog.New(slog.DiscardHandler))
	if err = g.describe(ctx, h); err == nil {
		err = g.Configure(g.request.Config)
	}
	if err == nil {
		_, err = g.Fetch(ctx, remotes.Filter{})
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *gitTrial) describe(ctx context.Context, h Host) error {
	config, err := master.Locate(h.ConfigDir)
	if err := errors.Join(err, os.CopyFS(g.dir+"/modules", python.Modules)); err != nil {
		return err
	}
	line, err := master.RunPython(ctx, h.Python, describeGit, config, g.dir+"/modules")
	if err != nil {
		return err
	}
	packed, err := hex.AppendDecode(nil, line)
	if err != nil {
		return err
	}
	return wire.Unmarshal(packed, &g.request.Config)
}

func (g *gitTrial) close() {
	if g != nil {
		g.Close()
		_ = os.RemoveAll(g.dir)
	}
}

// serves reports whether there is an entry that pillard can take over.
func (g *gitTrial) serves() bool { return g != nil && g.All() != nil }

func (g *gitTrial) entries(ids []string) sls.Git {
	if g == nil {
		return nil
	}
	if commits := g.Entries(ids, ""); commits != nil {
		return commits
	}
	return nil
}

// tryGitIfAny returns nil for a master without git entries.
func (h Host) tryGitIfAny(ctx context.Context) (*gitTrial, error) {
	dir, err := master.Locate(h.ConfigDir)
	if err != nil {
		return nil, err
	}
	config, err := master.Read(dir)
	if err != nil || !config.HasGitPillar() {
		return nil, err
	}
	g, err := h.tryGit(ctx)
	if err != nil {
		return nil, err
	}
	for _, trouble := range g.Status().Troubles() {
		h.Note(trouble)
	}
	return g, nil
}

// addGit takes over the master's git external pillars.
func (t *takeOver) addGit(ctx context.Context) (found bool, err error) {
	if t.git, err = t.tryGitIfAny(ctx); !t.git.serves() {
		return false, err
	}
	t.options.Git = true
	// Salt would clone the repository once more for each branch of an __env__ remote, so those are not tried.
	for _, entry := range t.git.request.Config.Entries {
		for _, r := range entry.Remotes {
			if env := r.EnvFor(sls.Asked{}); !slices.Contains(t.envs, env) {
				t.envs = append(t.envs, env)
			}
		}
	}
	return true, nil
}

// handOverGit gives the daemon the remotes, and says which it can't fetch from inside its sandbox.
func (t *takeOver) handOverGit() error {
	if !t.git.serves() {
		return nil
	}
	if _, err := ops.GitConfigure.Call(t.daemon, t.git.request); err != nil {
		return err
	}
	status, err := ops.GitFetch.Call(t.daemon, remotes.Filter{})
	said := t.git.Status().Troubles()
	for _, trouble := range status.Troubles() {
		if !slices.Contains(said, trouble) {
			t.Note(trouble)
		}
	}
	return err
}

// giveBackGit has the daemon erase its remotes and their credentials, once plan has been applied.
func giveBackGit(plan *Plan, daemon *wire.Client) {
	apply := plan.Apply
	plan.Apply = func(ctx context.Context) error {
		if err := apply(ctx); err != nil {
			return err
		}
		_, err := ops.GitConfigure.Call(daemon, ops.GitConfigureRequest{Read: time.Now().UnixNano()})
		return err
	}
}
