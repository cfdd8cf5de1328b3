package api

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func (a *API) pillarOps() { read(a, ops.Pillar, masters, (*call).pillar) }

// pillar answers the master. It is the only operation whose result holds secrets in clear.
func (c *call) pillar(req ops.PillarRequest) (wire.Raw, error) {
	began := time.Now()
	answer, err := c.answer(req)
	c.noteDelivery(req, answer, err)
	c.stats.Request(time.Since(began), err != nil || len(answer.errors) > 0)
	if err != nil {
		return nil, err
	}
	if req.Purpose == ops.PurposeTrial {
		return answer.data, nil
	}
	if req.Task == "" && !req.OneOff {
		c.journal.saw(req, c.view)
	}
	if len(answer.secrets) > 0 {
		c.about(model.OnMinion(req.Minion))
		c.event.Names = answer.secrets
		c.journal.record(c.newEvent(model.EventDelivery, "sent secrets to minion "+req.Minion))
	}
	return answer.data, nil
}

func (c *call) answer(req ops.PillarRequest) (*answer, error) {
	if req.Minion == "" || len(req.Minion) > maxName || len(req.Env) > maxName || strings.ContainsRune(req.Minion, 0) {
		return nil, invalid("a minion's ID and pillarenv must be text of at most %d bytes", maxName)
	}
	scope, err := c.scopeOf(req)
	if err != nil {
		return nil, err
	}
	files, err := c.filesFor(req)
	if err != nil {
		return nil, err
	}
	c.makings.revision = revisionOf(files)
	base, err := c.compiler.Compile(c.ctx, sls.Request{
		Minion: req.Minion, Grains: req.Grains, Pillar: req.Pillar, Options: req.Options, Tree: c.makings.tree, Salt: c.Peer, Keys: c.keys(),
	})
	if err != nil {
		return nil, err
	}
	c.stats.HandedBack(base.HandBacks)
	if base.NeedsSalt {
		return nil, needsSalt(req.Minion, base)
	}
	stack := c.index.Stack(scope)
	c.makings.base, c.makings.stack = base, stack
	key := answerKey{base.ID, stack.ID}
	if known := c.answers.get(key); known != nil {
		return known, nil
	}
	elsewhere := c.fetchFor(stack, c.valueOf)
	if len(elsewhere) > 0 {
		key.stack = elsewhere.digest(stack)
		if known := c.answers.get(key); known != nil {
			return known, nil
		}
	}
	outcome := stack.Resolve(resolve.Input{Base: base, Value: elsewhere.valueOf})
	if len(outcome.Errors) > 0 {
		c.log.Warn("a minion's pillar has errors", "minion", req.Minion, "errors", errorsInFull(base, outcome))
	}
	answer, err := c.newAnswer(outcome, base)
	if err == nil && base.ID != 0 {
		c.answers.add(key, answer)
	}
	return answer, err
}

// errorsInFull is outcome's errors as an admin should see them, with files and lines.
func errorsInFull(base *sls.Result, outcome resolve.Outcome) []string {
	if len(base.Problems) == 0 {
		return outcome.Errors
	}
	var all []string
	for _, p := range base.Problems {
		all = append(all, strings.TrimPrefix(fileAndLine(p.File, p.Line)+": "+p.Cause, ": "))
	}
	return append(all, outcome.Errors[len(base.Errors):]...)
}

func fileAndLine(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// An answer is an outcome as the shim gets it.
type answer struct {
	data    wire.Raw
	errors  []string
	secrets []string
}

func (c *call) newAnswer(outcome resolve.Outcome, base *sls.Result) (*answer, error) {
	pillar, secrets, err := wire.Revealed(outcome.Pillar)
	if err != nil {
		return nil, err
	}
	a := &answer{errors: outcome.Errors}
	for _, path := range secrets {
		keys := make([]string, len(path))
		for i, key := range path {
			keys[i] = resolve.KeyText(key)
		}
		a.secrets = append(a.secrets, strings.Join(keys, model.Separator))
	}
	c.noteSent(outcome.Pillar, base, secrets, a.secrets)
	result := struct {
		Pillar  wire.Raw   `json:"pillar"`
		Secrets wire.Raw   `json:"secrets"`
		Errors  []string   `json:"errors"`
		Twins   []wire.Raw `json:"twins,omitempty"`
	}{Pillar: pillar, Secrets: packPaths(secrets), Errors: append([]string{}, outcome.Errors...)}
	for _, twins := range base.Twins {
		// A stored value changes only the place that it names, which then has no twin.
		twins = slices.DeleteFunc(slices.Clone(twins), func(path wire.Path) bool {
			return objectAt(outcome.Pillar, path) != objectAt(base.Pillar, path)
		})
		if len(twins) > 1 {
			result.Twins = append(result.Twins, packPaths(twins))
		}
	}
	a.data, err = wire.Marshal(result)
	return a, err
}

func packPaths(paths []wire.Path) wire.Raw {
	list := value.NewList()
	for _, path := range paths {
		list.Items = append(list.Items, value.NewList(path...))
	}
	data, _ := wire.Masked(list) // each key has been encoded once already
	return data
}

// objectAt returns the dict at path, or the list that path goes on into.
func objectAt(v value.Value, path wire.Path) value.Value {
	for _, key := range path {
		d, ok := v.(*value.Dict)
		if !ok {
			break
		}
		v, _ = d.Get(key)
	}
	switch v.(type) {
	case *value.Dict, *value.List:
		return v
	}
	return nil
}
