package inspect

import (
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/saltbridge/errs"
)

// A follower follows references to where their values come from.
type follower struct {
	*Subject
	// byHead holds the provenance of every key, by its first part. It is made on first use.
	byHead map[string][]resolve.Provenance
}

// follow shows links and those that they lead to. A key in seen is not followed again.
func (f *follower) follow(links []resolve.Link, seen map[string]bool) (shown []ops.ReferenceLink) {
	for _, l := range links {
		link := ops.ReferenceLink{Reference: ops.ReferenceOf(l.Ref)}
		link.File = f.Paths.one(link.File)
		var sources []string
		for _, r := range l.Records {
			candidate := resolve.Candidate{Origin: resolve.Origin{Record: r}}
			sources = append(sources, f.shownCandidate(candidate, candidate).Source)
		}
		for _, p := range f.provenancesRead(l) {
			sources = append(sources, f.shownCandidate(p.Candidates[0], p.Candidates[0]).Source)
			if key := strings.Join(p.Path, model.Separator); !seen[key] {
				seen[key] = true
				link.Links = append(link.Links, f.follow(p.Links, seen)...)
			}
		}
		switch link.Source = strings.Join(errs.FirstFew(slices.Compact(sources)), ", "); {
		case l.Defaulted:
			link.Source = "its default"
		case link.Source == "":
			link.Source = "no known value"
		}
		shown = append(shown, link)
	}
	return shown
}

// provenancesRead returns the provenances of the pillar's keys that a link reads.
func (f *follower) provenancesRead(l resolve.Link) (found []resolve.Provenance) {
	if l.Set != "" {
		return nil
	}
	if f.byHead == nil {
		f.byHead = map[string][]resolve.Provenance{}
		_, all := f.Explain("")
		for _, p := range all {
			f.byHead[p.Path[0]] = append(f.byHead[p.Path[0]], p)
		}
	}
	for _, p := range f.byHead[model.Path(l.Ref.Key)[0]] {
		if l.Reads("", strings.Join(p.Path, model.Separator)) {
			found = append(found, p)
		}
	}
	return found
}
