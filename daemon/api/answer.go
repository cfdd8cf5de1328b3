package api

import (
	"crypto/sha256"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// An answer is an outcome as the shim gets it.
type answer struct {
	data    wire.Raw
	errors  []string
	secrets []string
}

// answerKey names all that an answer is made of, so a remembered one is never stale, only unused.
type answerKey struct {
	base  uint64
	stack [sha256.Size]byte
}

// newAnswer takes the outcome's pillar packed, with the places of its secrets.
func newAnswer(outcome resolve.Outcome, base *sls.Result, packed wire.Raw, secrets []wire.Path) (a *answer, err error) {
	a = &answer{errors: outcome.Errors}
	for _, path := range secrets {
		keys := make([]string, len(path))
		for i, key := range path {
			keys[i] = resolve.KeyText(key)
		}
		a.secrets = append(a.secrets, strings.Join(keys, model.Separator))
	}
	result := struct {
		Pillar  wire.Raw   `json:"pillar"`
		Secrets wire.Raw   `json:"secrets"`
		Errors  []string   `json:"errors"`
		Twins   []wire.Raw `json:"twins,omitempty"`
	}{Pillar: packed, Secrets: packPaths(secrets), Errors: append([]string{}, outcome.Errors...)}
	for _, twins := range base.Twins {
		// A stored value changes only the place that it names, which then has no twin.
		twins = slices.DeleteFunc(slices.Clone(twins), func(path wire.Path) bool { return path.In(outcome.Pillar) != path.In(base.Pillar) })
		if len(twins) > 1 {
			result.Twins = append(result.Twins, packPaths(twins))
		}
	}
	a.data, err = wire.Marshal(result)
	return a, err
}

func (a *answer) size() int {
	const name = 64
	return cap(a.data) + name*len(a.secrets)
}

func packPaths(paths []wire.Path) wire.Raw {
	list := value.NewList()
	for _, path := range paths {
		list.Items = append(list.Items, value.NewList(path...))
	}
	data, _ := wire.Masked(list) // each key has been encoded once already
	return data
}
