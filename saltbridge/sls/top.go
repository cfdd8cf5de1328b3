package sls

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"pillard/saltbridge/target"
	"pillard/saltbridge/value"
)

// A top is the top files merged. It is shared between requests.
type top struct {
	envs      []topEnv
	ignorable map[string][]string
}

type topEnv struct {
	name    string
	targets []topTarget
}

type topTarget struct {
	expr    value.Value
	matcher string
	order   int
	names   []named
	file    string
	line    int
	// parsed is nil if Salt must match it, and unparsed then says why.
	parsed   *target.Target
	unparsed error
}

// named is an SLS name or pattern, and where it was named.
type named struct {
	sls, file string
	line      int
	// secret says that the name was read from decrypted text.
	secret bool
}

type topKey digest

// A matched environment has the names that the minion gets from it.
type matched struct {
	env   string
	names []named
}

type topFile struct {
	*piece
	path string
}

// Room for this many SLS names saves most minions' lists from growing.
const usualNames = 24

// matches renders the top files and matches their targets against the minion.
func (c *compile) matches() ([]matched, error) {
	t, err := c.top()
	if err != nil {
		return nil, err
	}
	c.leaveTop()
	c.ignorable = t.ignorable
	var all []matched
	for _, env := range t.envs {
		if c.opts.pillarenv != "" && env.name != c.opts.pillarenv {
			continue
		}
		m, seen := matched{env: env.name, names: make([]named, 0, usualNames)}, make(map[string]bool, usualNames)
		for i := range env.targets {
			hit, err := c.match(env.name, &env.targets[i])
			if err != nil {
				return nil, err
			}
			for _, name := range env.targets[i].names {
				if hit && !seen[name.sls] {
					seen[name.sls] = true
					m.names = append(m.names, name)
				}
			}
		}
		all = append(all, m)
	}
	if order := c.opts.names("env_order"); len(order) > 0 {
		return inOrder(all, order), nil
	}
	return all, nil
}

func inOrder(all []matched, order []string) (sorted []matched) {
	for _, env := range order {
		if i := slices.IndexFunc(all, func(m matched) bool { return m.env == env }); i >= 0 {
			sorted = append(sorted, all[i])
		}
	}
	return append(sorted, slices.DeleteFunc(all, func(m matched) bool { return slices.Contains(order, m.env) })...)
}

var errSaltsMatcher = errors.New("Go can't match this target") //nolint:staticcheck // Go is a name.

func (c *compile) match(env string, t *topTarget) (hit bool, err error) {
	err = cmp.Or(t.unparsed, errSaltsMatcher)
	if t.parsed != nil {
		grains, pillar := c.matcherInputs()
		grains, done := c.watchGrains(grains)
		hit, err = t.parsed.Match(target.Minion{ID: c.Minion, Grains: grains, Pillar: pillar}, c.budget)
		done()
	}
	undecided := err != nil && c.Salt == nil
	if err != nil && !c.final(err) {
		hit, err = c.handBackMatch(env, t, err)
	}
	if c.Trace {
		expr, _ := value.Str(t.expr)
		m := Match{Env: env, Target: expr, Matcher: t.matcher, Matched: hit, File: t.file, Line: t.line, Undecided: undecided, Parsed: t.parsed}
		if t.parsed != nil {
			m.MissingNodegroups, m.ByGrain = t.parsed.MissingNodegroups, t.parsed.ByGrain
		}
		for _, name := range t.names {
			m.SLS = append(m.SLS, name.sls)
		}
		c.result.Matches = append(c.result.Matches, m)
	}
	return hit, err
}

func (c *compile) topEnvs() []string {
	switch o := c.opts; {
	case o.pillarenv != "":
		return []string{o.pillarenv}
	case o.strategy == "none":
		asked, _ := o.get("asked_saltenv").(string)
		return []string{cmp.Or(asked, "base")}
	}
	return c.files.envs
}

func (c *compile) top() (*top, error) {
	if slices.Contains(c.opts.siteMatchers, "confirm_top") {
		if err := c.handBackTree("", 0, "the site has its own confirm_top"); err != nil {
			return nil, err
		}
	}
	files, err := c.topFiles()
	if err != nil {
		return nil, err
	}
	in := inputs(nil).sum(c.opts.stable)
	for _, f := range files {
		in = in.sum(f.id).text(f.path)
	}
	key, shared := topKey(in.digest()), len(c.result.HandBacks) == 0
	if t, ok := cached[*top](c.cache, key); ok && shared {
		return t, nil
	}
	t, size := &top{ignorable: map[string][]string{}}, 0
	for _, f := range files {
		size += 4 * f.size.bytes
		if f.malformed || f.size.secret || !t.add(f) {
			shared = false
			if err := c.handBackTree(f.path, 0, "the top file is not a plain map of environments, targets and lists"); err != nil {
				return nil, err
			}
		}
	}
	t.parse(c.opts, target.Options{Nodegroups: c.opts.nodegroups, Salt: c.opts.release})
	if shared {
		c.cache.Put(key, t, size)
	}
	return t, nil
}

// topFiles renders each environment's top file, and after them all, the tops
// that they include. Salt does not follow an included top's own includes.
func (c *compile) topFiles() ([]topFile, error) {
	envs := c.topEnvs()
	byEnv := make([][]topFile, len(envs))
	add := func(i int, f *file, err error) error {
		if err != nil {
			return c.unreadable(f, err)
		}
		if f == nil {
			return nil
		}
		p, err := c.render(job{env: envs[i], file: f})
		if p != nil {
			byEnv[i] = append(byEnv[i], topFile{p, f.path})
		}
		return err
	}
	for i, env := range envs {
		f, err := c.files.find(env, c.opts.top, true)
		if err := add(i, f, err); err != nil {
			return nil, err
		}
		if len(c.result.Errors) > 0 {
			// Salt reads no further top file after one has failed.
			break
		}
	}
	for i, env := range envs {
		if len(byEnv[i]) == 0 || !byEnv[i][0].includes {
			continue
		}
		names, ok := texts(byEnv[i][0].include.Value)
		if !ok {
			if err := c.handBackTree(byEnv[i][0].path, byEnv[i][0].include.Line, "the top file's include is not a list of names"); err != nil {
				return nil, err
			}
		}
		for j, name := range names {
			if slices.Contains(names[:j], name) {
				continue
			}
			f, _, err := c.files.findSLS(env, name)
			if err := add(i, f, err); err != nil {
				return nil, err
			}
		}
	}
	return slices.Concat(byEnv...), nil
}

// add merges one top file. A target that is there already is replaced in its place.
func (t *top) add(f topFile) bool {
	for name, body := range f.data.All() {
		env, isText := name.(string)
		targets, isDict := body.(*value.Dict)
		if !isText || !isDict {
			return false
		}
		at := slices.IndexFunc(t.envs, func(e topEnv) bool { return e.name == env })
		if at < 0 && targets.Len() > 0 {
			at, t.envs = len(t.envs), append(t.envs, topEnv{name: env})
		}
		earlier := &value.Dict{}
		for i := 0; at >= 0 && i < len(t.envs[at].targets); i++ {
			earlier.Set(t.envs[at].targets[i].expr, i)
		}
		for _, e := range targets.Entries() {
			next, ignorable, ok := readTarget(e, f.path)
			if !ok {
				return false
			}
			for i := 0; ignorable && i < len(next.names); i++ {
				t.ignorable[env] = append(t.ignorable[env], next.names[i].sls)
			}
			if i, ok := earlier.Get(e.Key); ok {
				old := &t.envs[at].targets[i.(int)]
				next.expr = old.expr
				*old = next
			} else {
				t.envs[at].targets = append(t.envs[at].targets, next)
			}
		}
	}
	return true
}

func readTarget(e value.Entry, path string) (t topTarget, ignorable, ok bool) {
	t = topTarget{expr: e.Key, matcher: "compound", file: path, line: e.Line}
	list, ok := e.Value.(*value.List)
	for i := 0; ok && i < len(list.Items); i++ {
		switch item := list.Items[i].(type) {
		case string:
			t.names = append(t.names, named{sls: item, file: path, line: e.Line})
		case *value.Dict:
			if matcher, given := item.Get("match"); given {
				t.matcher, ok = matcher.(string)
			}
			if order, given := item.Get("order"); given && ok {
				t.order, ok = readOrder(order)
			}
			ignorable = ignorable || value.Truth(field(item, "ignore_missing"))
		}
	}
	return t, ignorable, ok
}

// readOrder is Python's int(v), or 0 for a string that is no number.
func readOrder(v value.Value) (int, bool) {
	switch v := v.(type) {
	case int:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case float64:
		return int(v), v > -1e15 && v < 1e15
	case string:
		if n, err := strconv.Atoi(v); err == nil {
			return n, true
		}
		return 0, !strings.ContainsFunc(v, unicode.IsDigit) || strings.ContainsFunc(v, func(r rune) bool { return r == '.' || unicode.IsLetter(r) })
	}
	return 0, false
}

func (t *top) parse(o *options, with target.Options) {
	for _, env := range t.envs {
		slices.SortStableFunc(env.targets, func(a, b topTarget) int { return cmp.Compare(a.order, b.order) })
		// A compound target may call on any matcher, so one of the site's leaves them all to Salt.
		for i := 0; i < len(env.targets) && len(o.siteMatchers) == 0; i++ {
			t := &env.targets[i]
			t.parsed, t.unparsed = target.Parse(t.matcher, t.expr, with)
		}
	}
}
