package pillar

import (
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// An Answer is a result as the shim gets it. It is shared, and must not be changed.
type Answer struct {
	// Data is the msgpack map that is sent, with secrets in clear.
	Data   wire.Raw
	Errors []string
	// Withheld says that the pillar is empty, because the errors may concern any key.
	Withheld bool
	// Secrets names the keys that hold secrets.
	Secrets []string
	// Sets, unless it is nil, has the set that each of Secrets came from, or "".
	Sets []string
}

// Answer encodes the result for the shim. If the answer is not cached, made is called with the
// merged pillar and the places of its secrets, before any other request can find it.
func (res Result) Answer(made func(a *Answer, outcome resolve.Outcome, secrets []wire.Path)) (*Answer, error) {
	r := res.renderer
	key, cacheable := res.Key()
	if known, ok := r.answers.Get(key); ok {
		return known, nil
	}
	fetched := res.fetchAll()
	if len(fetched) > 0 {
		key.stack = fetched.digest(res.Stack)
		if known, ok := r.answers.Get(key); ok {
			return known, nil
		}
	}
	outcome := res.Stack.Resolve(res.input(fetched))
	packed, secrets, err := wire.Revealed(outcome.Pillar)
	if err != nil {
		return nil, err
	}
	answer, err := res.newAnswer(outcome, packed, secrets)
	if err != nil {
		return nil, err
	}
	answer.Sets = setsOf(answer.Secrets, res.Stack, outcome)
	made(answer, outcome, secrets)
	if cacheable {
		r.answers.Put(key, answer, answer.size())
		if len(fetched)+len(outcome.Errors) == 0 {
			// This saves the next fleet scan from merging and packing the same again.
			r.digests.Add(key, digestOf(packed, res.Stack))
		}
	}
	return answer, nil
}

// newAnswer takes the outcome's pillar packed, with the places of its secrets.
func (res Result) newAnswer(outcome resolve.Outcome, packed wire.Raw, secrets []wire.Path) (a *Answer, err error) {
	base := res.Base
	a = &Answer{Errors: outcome.Errors, Withheld: outcome.Withheld}
	for _, path := range secrets {
		keys := make([]string, len(path))
		for i, key := range path {
			keys[i] = resolve.KeyText(key)
		}
		a.Secrets = append(a.Secrets, strings.Join(keys, model.Separator))
	}
	result := struct {
		Pillar     wire.Raw   `json:"pillar"`
		Secrets    wire.Raw   `json:"secrets"`
		Errors     []string   `json:"errors"`
		Aliases    []wire.Raw `json:"twins,omitempty"`
		References wire.Raw   `json:"references,omitempty"`
	}{Pillar: packed, Secrets: packPaths(secrets), Errors: append([]string{}, outcome.Errors...)}
	for _, paths := range base.Aliases {
		// A stored value changes only the place that it names, which is then no alias of the others.
		paths = slices.DeleteFunc(slices.Clone(paths), func(path wire.Path) bool { return path.In(outcome.Pillar) != path.In(base.Pillar) })
		if len(paths) > 1 {
			result.Aliases = append(result.Aliases, packPaths(paths))
		}
	}
	if res.unfinished && len(base.References) > 0 {
		if result.References, _, err = wire.Revealed(crossref.Encode(base.References)); err != nil {
			return nil, err
		}
	}
	a.Data, err = wire.Marshal(result)
	return a, err
}

func (a *Answer) size() int {
	const name = 64
	return cap(a.Data) + name*len(a.Secrets)
}

func packPaths(paths []wire.Path) wire.Raw {
	list := value.NewList()
	for _, path := range paths {
		list.Items = append(list.Items, value.NewList(path...))
	}
	data, _ := wire.Masked(list) // each key has been encoded once already
	return data
}

// DropAnswers makes each request's answer anew, so that its secrets are noted again.
func (r *Renderer) DropAnswers() { r.answers.Clear() }
