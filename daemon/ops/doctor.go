package ops

import "pillard/saltbridge/sls"

// The operations behind doctor and setup --take-over.
const (
	// Diagnose lists what is wrong on the daemon's side.
	Diagnose Op[None, []Finding] = "diagnose"
	// Inspect says what the daemon could read of some roots, from inside its sandbox.
	Inspect Op[InspectRequest, Inspection] = "inspect"
)

// A Finding is one thing that is wrong, and what to do about it.
type Finding struct {
	// Check names the kind of thing, for scripts.
	Check   string `json:"check"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// The checks.
const (
	CheckDaemon      = "daemon"
	CheckConfig      = "config"
	CheckStore       = "store"
	CheckPermissions = "permissions"
	CheckRoots       = "roots"
	CheckWatches     = "watches"
	CheckSecrets     = "secrets"
	CheckEtcd        = "etcd"
	CheckGit         = "git"
	CheckShim        = "shim"
	CheckSpeed       = "speed"
	CheckEngine      = "engine"
	CheckPillars     = "pillars"
	CheckModules     = "modules"
	CheckTwice       = "rendered_twice"
	CheckPillarCache = "pillar_cache"
	CheckPlaintext   = "plaintext"
	CheckGrains      = "grain_targets"
)

// An InspectRequest names roots that the daemon need not have.
type InspectRequest struct {
	Roots []Root `json:"roots"`
}

// An Inspection is what the daemon can see.
type Inspection struct {
	Files      int      `json:"files"`
	Unreadable []string `json:"unreadable"`
	// Fix would let it read the roots.
	Fix string `json:"fix"`
}

// Envs returns roots as the compiler takes them.
func Envs(roots []Root) []sls.Env {
	var envs []sls.Env
	for _, root := range roots {
		envs = append(envs, sls.Env{Name: root.Env, Paths: root.Paths})
	}
	return envs
}

// RootsOf is the reverse of Envs.
func RootsOf(envs []sls.Env) []Root {
	var roots []Root
	for _, env := range envs {
		roots = append(roots, Root{Env: env.Name, Paths: env.Paths})
	}
	return roots
}
