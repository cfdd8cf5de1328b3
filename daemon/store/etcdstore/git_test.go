package etcdstore_test

import (
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/gitpillar"
)

func TestStatusShowsWhenCommitsDiffer(t *testing.T) {
	a, b := pair(t, apitest.WithTree, plain)
	repo := gittest.New(t)
	remote := gitpillar.Remote{URL: repo.URL(), Branch: "master", Refspecs: []string{"+refs/heads/*:refs/remotes/origin/*"}}
	config := remotes.Config{
		Entries: []gitpillar.Entry{{ID: "entry", Remotes: []gitpillar.Remote{remote}}},
		Access:  []remotes.Access{{URL: repo.URL(), FetchURL: repo.URL()}}, Interval: 3600,
	}
	for _, r := range []*apitest.Rig{a, b} {
		repo.Commit("master", gittest.Files{"top.sls": r.Config.Name()})
		apitest.DoAs(r, apitest.Master(), ops.GitConfigure, ops.GitConfigureRequest{Config: config})
		apitest.Do(r, ops.GitFetch, remotes.Filter{})
	}
	eventually(t, "the difference", func() bool {
		masters := status(a).Etcd.Masters
		return status(a).Etcd.TreesDiffer && len(masters[0].Tree) == len(masters[1].Tree)
	})
	apitest.Do(a, ops.GitFetch, remotes.Filter{})
	eventually(t, "the same commits", func() bool { return !status(a).Etcd.TreesDiffer })
}
