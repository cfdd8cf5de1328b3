package api

import (
	"fmt"
	"strings"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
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
		return nil, c.needsSalt(req.Minion, base)
	}
	stack := c.index.Stack(scope)
	c.makings.base, c.makings.stack = base, stack
	key := answerKey{base.ID, stack.ID}
	if known, ok := c.answers.Get(key); ok {
		return known, nil
	}
	elsewhere := c.fetchFor(stack, c.valueOf)
	if len(elsewhere) > 0 {
		key.stack = elsewhere.digest(stack)
		if known, ok := c.answers.Get(key); ok {
			return known, nil
		}
	}
	outcome := stack.Resolve(resolve.Input{Base: base, Value: elsewhere.valueOf})
	if len(outcome.Errors) > 0 {
		c.log.Warn("a minion's pillar has errors", "minion", req.Minion, "errors", errorsInFull(base, outcome))
	}
	packed, secrets, err := wire.Revealed(outcome.Pillar)
	if err != nil {
		return nil, err
	}
	answer, err := newAnswer(outcome, base, packed, secrets)
	if err != nil {
		return nil, err
	}
	c.noteSent(outcome.Pillar, base, secrets, answer.secrets)
	if base.ID != 0 {
		c.answers.Put(key, answer, answer.size())
		if len(elsewhere)+len(outcome.Errors) == 0 {
			// This saves the next survey from merging and packing the same again.
			c.fleet.digests.Add(key, digestOf(packed, stack))
		}
	}
	return answer, nil
}

// errorsInFull is outcome's errors as an admin should see them, with files and lines.
func errorsInFull(base *sls.Result, outcome resolve.Outcome) []string {
	if len(base.Problems) == 0 {
		return outcome.Errors
	}
	var all []string
	for _, p := range base.Problems {
		all = append(all, p.String())
	}
	return append(all, outcome.Errors[len(base.Errors):]...)
}

func fileAndLine(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}
