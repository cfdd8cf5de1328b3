package pillar

import (
	"cmp"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A Request asks for one minion's pillar.
type Request struct {
	// Scope names the minion, its pillarenv and any task, and so chooses the stored values.
	resolve.Scope
	// Grains and Pillar, the pillar so far, are msgpack maps.
	Grains, Pillar []byte
	// Skeleton stands for Pillar when only its keys are known. Its values show as unknown secrets.
	Skeleton []byte
	Master   model.Master
	// Steps are the roots, git and then the stored values, if there are none.
	Steps []ops.Step

	// Salt takes what only Salt can render. Without it, such a result has Base.NeedsSalt.
	Salt sls.Salt
	// Reuse names the functions for which Salt need not be asked each time.
	Reuse sls.Reuse
	// Keys decrypt GPG messages. Without them, that needs Salt.
	Keys sls.Keys
	// Fetch gives the value of a reference or an ephemeral secret, and may be called from
	// several goroutines. Without it, such a value is an unknown secret.
	Fetch func(*model.Record) (value.Value, error)
	// Withhold, if set, chooses the projects whose values show only as unknown secrets.
	Withhold func(project string) bool
	// Edit, if set, is a change to try out on the files.
	Edit *sls.Edit
	// Trace is needed for Result.Explain.
	Trace bool
	// Estimate does without Salt and without GPG keys as far as it can. See sls.Request.
	Estimate bool
}

// RequestOf returns the request that a known minion would make now.
func RequestOf(m *model.Minion, master model.Master) (req Request, err error) {
	req = Request{Scope: resolve.Scope{Minion: m.ID, Env: m.Env}, Grains: m.Grains, Skeleton: m.Skeleton, Master: master}
	if req.Grains == nil {
		req.Grains, _ = wire.Masked(value.DictOf("id", m.ID)) // a string can be encoded
	}
	req.Master.Options, err = sls.ForEnv(master.Options, m.Env)
	return req, err
}

// StoredMaster returns the options that the master last reported, or Salt's defaults.
func StoredMaster(view *store.View) (model.Master, error) {
	master, err := store.Masters().Get(view)
	return *cmp.Or(master, &model.Master{}), err
}

var allSteps = []string{ops.StepRoots, ops.StepGit, ops.StepValues, ops.StepReferences}

// steps returns the kinds of the request's steps. They come in the order of allSteps, and only git may repeat.
func (req *Request) steps() ([]string, error) {
	if len(req.Steps) == 0 {
		return allSteps, nil
	}
	kinds, rest := make([]string, 0, len(req.Steps)), allSteps
	for _, step := range req.Steps {
		i := slices.Index(rest, step.Kind)
		if i < 0 {
			return nil, errs.Errorf(errs.Protocol, "the step %.40q is unknown, or out of order", step.Kind).
				WithHint("restart pillard, if it was upgraded")
		}
		if kinds, rest = append(kinds, step.Kind), rest[i:]; step.Kind != ops.StepGit {
			rest = rest[1:]
		}
	}
	return kinds, nil
}

// SkeletonOf returns a packed pillar with its keys alone, or nil if it is malformed.
func SkeletonOf(packed []byte, depth int) []byte {
	v, err := wire.Decode(packed, depth)
	if err != nil {
		return nil
	}
	data, _ := wire.Masked(mapSkeleton(v, nil)) // what was decoded can be encoded
	return data
}

// mapSkeleton returns the dicts of v, with leaf in place of every other value.
func mapSkeleton(v, leaf value.Value) value.Value {
	d, ok := v.(*value.Dict)
	if !ok {
		return leaf
	}
	skeleton := value.NewDict(d.Len())
	for key, item := range d.All() {
		skeleton.Set(key, mapSkeleton(item, leaf))
	}
	return skeleton
}
