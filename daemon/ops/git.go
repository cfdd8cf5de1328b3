package ops

import "pillard/daemon/remotes"

// The operations on the remotes of git_pillar.
const (
	// GitConfigure is for the master, which says what its git_pillar fetches and how.
	GitConfigure Op[GitConfigureRequest, None] = "git.configure"
	// GitFetch returns once requests see what it fetched. A remote that failed has an Error.
	GitFetch  Op[remotes.Filter, remotes.Status] = "git.fetch"
	GitStatus Op[None, remotes.Status]           = "git.status"
)

// A GitConfigureRequest replaces the remotes. With none, it gives them back to Salt.
type GitConfigureRequest struct {
	Config remotes.Config `json:"config"`
	// Read is when the sender read the master's config, in Unix nanoseconds. An earlier reading
	// does not replace a later one, so a master that has yet to restart can't reverse an undo.
	Read int64 `json:"read"`
}
