package sls

import (
	"slices"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// reference is salt['pillard.ref']. It reads no input, so a file that uses it is still rendered once for the fleet.
func (a *attempt) reference(args []value.Value, kwargs *value.Dict) (value.Value, error) {
	if a.sls == "" {
		return nil, crossref.MisuseError("a top file can't use a reference, whose value is known only after the files are merged")
	}
	r, err := crossref.Parse(args, kwargs)
	if err != nil {
		return nil, err
	}
	at := a.running.Here()
	if r.File, r.Line = at.File, at.Line; at.File != a.file.path {
		if imported, _ := a.c.files.find(a.env, at.File, true); imported != nil {
			r.File = imported.path
		}
	}
	a.references, a.running.Placeholders = append(a.references, r), true
	return a.c.issuer.Issue(r)
}

func isPlaceholder(v value.Value) bool {
	text, _ := value.Revealed(v).(string)
	return crossref.Holds(text)
}

// allReferences returns those of the request and of the files.
func (c *compile) allReferences() []*crossref.Ref {
	all := slices.Concat(c.References, c.references)
	if len(all) > 0 {
		asked, _ := wire.Masked(value.Tuple{c.Minion, c.opts.override, c.opts.pillarenv, c.opts.saltenv}) // It was decoded from the same form.
		crossref.MarkEchoed(all, c.Grains, asked)
	}
	return all
}

// withReferences gives a result the references that its pillar uses, and keeps placeholders out of its errors.
func (c *compile) withReferences(result Result) Result {
	all := c.allReferences()
	result.References = crossref.Used(all, result.Pillar)
	for i, message := range result.Errors {
		result.Errors[i] = crossref.Describe(all, message)
	}
	for i, problem := range result.Problems {
		result.Problems[i].Cause = crossref.Describe(all, problem.Cause)
	}
	return result
}

// concealPaths makes secrets again of those that an earlier call gave the master, so that what is built from them is secret too.
func concealPaths(soFar *value.Dict, paths value.Value) {
	for _, keys := range items(paths) {
		if path := wire.Path(items(keys)); len(path) > 0 {
			children(path[:len(path)-1].In(soFar), func(key value.Value, child *value.Value) {
				if value.Equal(key, path[len(path)-1]) && *child != nil {
					*child = value.Conceal(*child)
				}
			})
		}
	}
}

// references relies on each ID being a digest of the rest.
func (in inputs) references(refs []*crossref.Ref) inputs {
	for _, r := range refs {
		in = in.text(r.ID).flag(r.Echoed)
	}
	return in
}

func referencesSize(refs []*crossref.Ref) (size int) {
	for _, r := range refs {
		size += 2*entryBytes + len(r.Key) + measure(r.Default, false).bytes
	}
	return size
}
