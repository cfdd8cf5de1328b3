package remotes

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"pillard/saltbridge/gitpillar"
	"pillard/saltbridge/sls"
)

// Status is the state of a master's git_pillar. It holds no credentials.
type Status struct {
	Remotes []Remote `json:"remotes"`
	// Left lists the entries that Salt compiles itself.
	Left []Left `json:"left"`
}

// A Remote is one line of a git entry.
type Remote struct {
	// Branch is as the master's config has it, so it may be __env__.
	Branch string `json:"branch"`
	URL    string `json:"url"`
	Name   string `json:"name,omitempty"`
	// Commit is what a minion without a pillarenv gets, or empty if the branch is missing.
	Commit string `json:"commit"`
	// Refs counts the branches and tags that minions can get.
	Refs int `json:"refs"`
	// Fetched is when a fetch last worked, or zero.
	Fetched time.Time `json:"fetched,omitzero"`
	// Error is why the last fetch failed.
	Error string `json:"error,omitempty"`
	// Changed, after a fetch, says that a branch or tag moved.
	Changed bool `json:"changed,omitempty"`
}

func (r Remote) String() string { return r.Branch + " " + r.URL }

// Trouble says what is wrong with a remote that has been in service, or "".
func (r Remote) Trouble() string {
	switch {
	case r.Fetched.IsZero():
		return ""
	case r.Error != "":
		return fmt.Sprintf("the git remote %s can't be fetched, so minions get what was fetched %v ago: %s", r, time.Since(r.Fetched).Round(time.Second), r.Error)
	case r.Refs == 0:
		return fmt.Sprintf("the git remote %s has no such branch or tag, so it gives no pillar", r)
	}
	return ""
}

// Status returns the state now.
func (s *Source) Status() Status {
	status := Status{Remotes: s.remotes(Filter{}, nil)}
	s.mu.Lock()
	defer s.mu.Unlock()
	status.Left = append([]Left{}, s.config.Left...)
	for _, entry := range s.config.Entries {
		m := s.unfetched(entry)
		if m == nil {
			continue
		}
		left := Left{Reason: "pillard has yet to fetch " + m.access.URL}
		if m.err != nil {
			left.Reason = fmt.Sprintf("pillard can't fetch %s: %v", m.access.URL, m.err)
		}
		for _, r := range entry.Remotes {
			left.Remotes = append(left.Remotes, r.Branch+" "+r.URL)
		}
		status.Left = append(status.Left, left)
	}
	return status
}

// remotes takes the mirrors' counts of changes before a fetch, or nil.
func (s *Source) remotes(f Filter, before map[*mirror]int) []Remote {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := []Remote{}
	for _, entry := range s.config.Entries {
		for _, r := range entry.Remotes {
			if !f.matches(r) {
				continue
			}
			m := s.mirrors[r.Repository()]
			fetched := gitpillar.Fetched{Commits: m.commits}
			shown := Remote{Branch: r.Branch, URL: r.URL, Name: r.Name, Refs: len(r.Refs(fetched)), Fetched: m.fetched}
			if shown.Commit = fetched.Find(r.Target(sls.Asked{})); shown.Commit == "" {
				shown.Commit = fetched.Find(r.Fallback)
			}
			if m.err != nil {
				shown.Error = m.err.Error()
			}
			changes, asked := before[m]
			shown.Changed = asked && m.changes != changes
			all = append(all, shown)
		}
	}
	return all
}

// Serves reports whether a branch or a tag is at the commit whose ID begins with prefix.
func (s *Source) Serves(prefix string) bool {
	for _, fetched := range s.current.Load().fetched {
		for _, commit := range fetched.Commits {
			if strings.HasPrefix(commit, prefix) {
				return true
			}
		}
	}
	return false
}

// Digest is equal on two masters if they serve the same commits. It is empty without remotes.
func (s *Source) Digest() string {
	now := s.current.Load()
	if now.all == nil {
		return ""
	}
	sum := sha256.New()
	for _, entry := range now.entries {
		for _, r := range entry.Remotes {
			fetched := now.fetched[r.Repository()]
			for _, ref := range r.Refs(fetched) {
				fmt.Fprintln(sum, ref, fetched.Find(ref))
			}
		}
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}

func (l Left) String() string {
	return fmt.Sprintf("the git entry with %s stays with Salt: %s", strings.Join(l.Remotes, ", "), l.Reason)
}

// Troubles lists what is wrong with the remotes, and the entries that stay with Salt.
func (s Status) Troubles() (all []string) {
	for _, r := range s.Remotes {
		if trouble := r.Trouble(); trouble != "" {
			all = append(all, trouble)
		}
	}
	for _, left := range s.Left {
		all = append(all, left.String())
	}
	return all
}
