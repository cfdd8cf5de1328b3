package fleet

import "pillard/saltbridge/crossref"

func (in *inbox) noteReferences(minion string, refs []*crossref.Ref) {
	switch {
	case len(refs) == 0:
		delete(in.references, minion)
	case in.references == nil:
		in.references = map[string][]*crossref.Ref{minion: refs}
	case len(in.references) < maxPending || in.references[minion] != nil:
		in.references[minion] = refs
	}
}

func (in *inbox) forget(minions []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, id := range minions {
		delete(in.references, id)
	}
}

// References returns the calls of salt['pillard.ref'] that went into the last pillar of each
// minion that has asked since the start. It may be called during a write.
func (f *Fleet) References() (all []*crossref.Ref) {
	// Minions with the same files share one list.
	lists := map[**crossref.Ref][]*crossref.Ref{}
	f.inbox.mu.Lock()
	for _, refs := range f.inbox.references {
		lists[&refs[0]] = refs
	}
	f.inbox.mu.Unlock()
	for _, refs := range lists {
		all = append(all, refs...)
	}
	return all
}
