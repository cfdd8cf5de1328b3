package sls

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pillard/saltbridge/value"
)

// Reuse names the execution functions whose results may be reused, in memory.
type Reuse map[string]ReuseRule

// A ReuseRule says for how long a function's result stands for the same arguments.
type ReuseRule struct {
	// How long a result may be reused, counted from the start of its call. Required.
	For time.Duration `yaml:"for"`
	// Whether all minions get the same result. Set it only for a function that depends
	// on its arguments alone, and not on the minion. Default: false.
	Shared bool `yaml:"shared"`
}

// ReuseAdvice returns the lines of the daemon's config that would have the results of
// functions reused, and what they mean. It is empty for no functions.
func ReuseAdvice(functions []string) (lines []string) {
	for _, name := range functions {
		// A runner runs as the master. Other functions may tell minions apart, as vault's do.
		line := fmt.Sprintf("    %s: {for: 1m, shared: %t}", name, name == "saltutil.runner")
		if name != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	const advice = "If a function's result may be a minute old, add its line to pillard's config, and restart pillard:"
	return append([]string{advice, "  reuse:"}, lines...)
}

// Check refuses a rule that could have no effect.
func (r Reuse) Check() error {
	for name, rule := range r {
		if module, function, _ := strings.Cut(name, "."); module == "" || function == "" || strings.ContainsAny(name, "*? ") {
			return fmt.Errorf("reuse names whole functions, such as saltutil.runner, and not %q", name)
		}
		if rule.For <= 0 {
			return fmt.Errorf("reuse needs a time for %s, as in {for: 1m}", name)
		}
	}
	return nil
}

// rule finds the rule for an ask. Whether Salt has a function or its module is reused with its result.
func (r Reuse) rule(op, name string) (ReuseRule, bool) {
	if rule, ok := r[name]; ok || op != "has" {
		return rule, ok && (op == "has" || op == "call")
	}
	var ofModule []time.Duration
	for function, rule := range r {
		if strings.HasPrefix(function, name+".") {
			ofModule = append(ofModule, rule.For)
		}
	}
	if len(ofModule) == 0 {
		return ReuseRule{}, false
	}
	return ReuseRule{For: slices.Min(ofModule), Shared: true}, true
}

type reuseKey digest

type reusable struct {
	answer value.Value
	began  time.Time
}

// askOrReuse asks Salt, unless the config lets an earlier or a concurrent request's answer stand.
func (c *compile) askOrReuse(op string, args *value.Dict) (answer value.Value, reused bool, err error) {
	name, _ := field(args, "name").(string)
	rule, ok := c.Reuse.rule(op, name)
	if !ok {
		answer, err = c.Salt.Ask(c.ctx, op, args)
		return answer, false, err
	}
	in := inputs(nil).text(op).text(name).value(field(args, "value")).value(field(args, "shape"))
	in = in.sum(c.opts.stable).text(c.opts.pillarenv).flag(rule.Shared)
	if !rule.Shared {
		in = in.text(c.Minion).sum(c.opts.sum)
	}
	key := reuseKey(in.digest())

	asked := false
	kept, _, _ := c.calls.Do(string(key[:]), func() (any, error) {
		if kept, ok := cached[*reusable](c.cache, key); ok && time.Since(kept.began) < rule.For {
			return kept, nil
		}
		began := time.Now()
		answer, err = c.Salt.Ask(c.ctx, op, args)
		asked = true
		d, _ := answer.(*value.Dict)
		if err != nil || value.Truth(field(d, "retry")) || value.Truth(field(d, "references")) {
			return nil, nil //nolint:nilerr // The error is this request's own, and is not shared.
		}
		// A template may change what it is given.
		kept := &reusable{value.DeepCopy(answer), began}
		c.cache.Put(key, kept, measure(answer, false).bytes)
		return kept, nil
	})
	switch kept, ok := kept.(*reusable); {
	case asked:
	case ok:
		return value.DeepCopy(kept.answer), true, nil
	default:
		// The call that this request waited for has failed.
		answer, err = c.Salt.Ask(c.ctx, op, args)
	}
	return answer, false, err
}
