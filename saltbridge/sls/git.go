package sls

import (
	"context"
	"regexp"
	"slices"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Git is some "git" entries of a master's ext_pillar, at fixed commits. It is compared with ==.
type Git interface {
	// Select lists, for each entry, the trees that git_pillar compiles for a request.
	Select(Asked) ([][]GitTree, error)
}

// Asked is what a request says of environments. An empty name is Python's None.
type Asked struct {
	Pillarenv, Saltenv string
	// FromSaltenv is the option pillarenv_from_saltenv.
	FromSaltenv bool
}

// A GitTree is one remote, followed by those whose files it may use. It has one environment.
type GitTree interface {
	Tree
	// Pillarenv is the one that the tree is compiled with.
	Pillarenv() string
	// Locate turns the path of a file into its repository, commit and name.
	Locate(path string) string
	// Commits is equal for two trees only if Locate is.
	Commits() string
	// Through returns a Salt that finds the tree's files when work is handed back.
	Through(Salt) Salt
}

var commitInName = regexp.MustCompile(`@([0-9a-f]{7,}):`)

// CutCommit takes the commit out of a name that Locate gave, REPOSITORY@COMMIT:PATH. Any other name has none.
func CutCommit(file string) (rest, commit string) {
	at := commitInName.FindStringSubmatchIndex(file)
	if at == nil {
		return file, ""
	}
	return file[:at[0]] + file[at[3]:], file[at[2]:at[3]]
}

// compileWithGit compiles the roots and then git_pillar's trees, or with ext_pillar_first the other way round.
func (c *Compiler) compileWithGit(ctx context.Context, req Request, o *options) (*Result, error) {
	g := &gitCompile{Compiler: c, ctx: ctx, req: req, opts: o, git: req.Git}
	g.req.Git = nil
	roots := g.req
	if o.first {
		roots.Tree = nil
	}
	var err error
	if roots.Options, err = g.derive(gitOptionsKey{}); err != nil {
		return nil, err
	}
	under, err := c.Compile(ctx, roots)
	if err != nil {
		return nil, err
	}
	result, err := g.over(under)
	if err != nil || !o.first || req.Tree == nil {
		return result, err
	}
	return g.rootsOver(result)
}

// A gitCompile is the work on one request that has Git.
type gitCompile struct {
	*Compiler
	ctx  context.Context
	req  Request
	opts *options
	git  Git
	// grains is set once a template has changed them. All remotes share one copy, which the roots don't see.
	grains *value.Dict
	trees  int
}

// A gitOptionsKey names the options for one tree or, without an environment, for the roots.
type gitOptionsKey struct {
	sum            digest
	env, pillarenv string
}

// derive returns options under which a result says where it has YAML aliases, which later merges must respect.
func (g *gitCompile) derive(key gitOptionsKey) ([]byte, error) {
	key.sum = g.opts.sum
	if packed, ok := cached[[]byte](g.cache, key); ok {
		return packed, nil
	}
	d := g.opts.Clone()
	d.Set("merged_later", true)
	if key.env != "" {
		for _, name := range []string{"ext_pillar_first", "neighbours", "override", "so_far_shape", "files_only"} {
			d.Delete(name)
		}
		d.Set("git_pillar", true)
		d.Set("saltenv", key.env)
		d.Set("asked_saltenv", key.env)
		if key.pillarenv != "" {
			d.Set("pillarenv", key.pillarenv)
		}
	}
	packed, err := wire.Masked(d)
	if err == nil {
		g.cache.Put(key, packed, len(packed)+len(key.env)+len(key.pillarenv))
	}
	return packed, err
}

// A part is a result, and the tree that it came from if that is one of git's.
type part struct {
	*Result
	tree GitTree
}

// over compiles each tree, and merges them into under.
func (g *gitCompile) over(under *Result) (*Result, error) {
	saltenv, _ := g.opts.get("saltenv").(string)
	entries, err := g.git.Select(Asked{g.opts.pillarenv, saltenv, g.opts.on("pillarenv_from_saltenv")})
	if err != nil {
		failed := joined([]part{{Result: under}, {Result: &Result{
			Errors: []string{"pillard: a git_pillar remote can't be read. Run 'pillarctl explain' on the master to see why."}, Problems: []Problem{{Cause: err.Error()}},
		}}})
		failed.Pillar = under.Pillar
		return failed, nil //nolint:nilerr // A fault of the files belongs in the result.
	}
	parts := [][]part{{{Result: under}}}
	for _, trees := range entries {
		entry := make([]part, len(trees))
		for i, tree := range trees {
			entry[i].tree = tree
			if entry[i].Result, err = g.compileTree(tree); err != nil {
				return nil, err
			}
		}
		parts = append(parts, entry)
	}
	result, err := g.combined(parts, func(m *merge) (*value.Dict, error) { return m.gitEntries(under, parts[1:]) })
	if err == nil && g.grains != nil && g.opts.after > 0 && g.req.Salt != nil {
		_, err = g.req.Salt.Ask(g.ctx, "git_grains", value.DictOf("grains", g.grains))
	}
	return result, err
}

func (g *gitCompile) compileTree(tree GitTree) (result *Result, err error) {
	req, env := g.req, tree.Envs()[0].Name
	req.Tree, req.Pillar, req.References = tree, nil, nil
	if req.Options, err = g.derive(gitOptionsKey{env: env, pillarenv: tree.Pillarenv()}); err != nil {
		return nil, err
	}
	if g.grains != nil {
		if req.Grains, err = wire.Masked(g.grains); err != nil {
			return nil, err
		}
	}
	if g.trees++; req.Salt != nil {
		req.Salt = &gitSalt{g, tree, g.trees, tree.Through(req.Salt)}
	}
	if result, err = g.Compile(g.ctx, req); err != nil || len(result.grainWrites) == 0 {
		return result, err
	}
	if g.grains, err = decodeDict("grains", req.Grains, g.config.Limits.Depth); err != nil {
		return nil, err
	}
	for _, e := range result.grainWrites {
		g.grains.Put(e)
	}
	return result, nil
}

// A gitSalt tells the shim which of git_pillar's compiles an ask belongs to.
type gitSalt struct {
	*gitCompile
	tree   GitTree
	number int
	salt   Salt
}

func (s *gitSalt) Ask(ctx context.Context, op string, args value.Value) (value.Value, error) {
	about := value.DictOf("number", s.number, "env", s.tree.Envs()[0].Name, "pillarenv", s.tree.Pillarenv())
	if s.grains != nil {
		about.Set("grains", s.grains)
	}
	args.(*value.Dict).Set("git", about)
	answer, err := s.salt.Ask(ctx, op, args)
	reply, _ := answer.(*value.Dict)
	if changed, ok := field(reply, "git_grains").(*value.Dict); ok {
		s.grains = changed
	}
	return answer, err
}

type gitResultKey digest

// combined returns the result of parts, whose pillar combine makes, unless the same parts were combined before.
func (g *gitCompile) combined(parts [][]part, combine func(*merge) (*value.Dict, error)) (*Result, error) {
	plan, shared := make(inputs, 0, 128).sum(g.opts.sum), true
	for _, entry := range parts {
		plan = plan.number(len(entry))
		for _, p := range entry {
			plan, shared = plan.number(int(p.ID)), shared && p.ID != 0
			if p.tree != nil && (g.req.Trace || len(p.Problems)+len(p.HandBacks)+len(p.References) > 0) {
				// The result names commits, so unlike the pillar it can't be shared between them.
				plan = plan.text(p.tree.Commits())
			}
		}
	}
	key := gitResultKey(plan.digest())
	if known, ok := cached[*Result](g.cache, key); ok && shared {
		return known, nil
	}
	job := &compile{Compiler: g.Compiler, ctx: g.ctx, opts: g.opts, budget: budget.New(g.ctx, g.config.Limits), soFar: parts[0][0].Pillar}
	job.result = *joined(slices.Concat(parts...))
	m := job.newMerge()
	m.literal = true
	pillar, err := combine(m)
	if err == nil && m.aliased {
		err = m.bound(pillar, 0)
	}
	if err != nil {
		return job.failed(err)
	}
	result := job.result
	o := g.opts
	if result.Pillar = pillar; m.aliased && (o.after > 0 || o.first || o.on("decrypt_pillar") || o.override.Len() > 0) {
		containers(pillar, m.owned)
		result.Aliases = aliases(pillar, m.owned)
	}
	if shared {
		result.ID = g.lastID.Add(1)
		g.cache.Put(key, &result, measure(pillar, true).bytes)
	}
	return &result, nil
}

func (p part) locate(path string) string {
	if p.tree == nil || path == "" {
		return path
	}
	return p.tree.Locate(path)
}

// joined returns a result with all that parts say, apart from their pillars.
func joined(parts []part) *Result {
	r := &Result{}
	for _, p := range parts {
		r.Order = append(r.Order, p.Order...)
		for _, message := range p.Errors {
			// Salt's messages name no file, but one about a reference does.
			if i := slices.IndexFunc(p.Problems, func(problem Problem) bool { return problem.String() == message }); i >= 0 {
				message = Problem{p.locate(p.Problems[i].File), p.Problems[i].Line, p.Problems[i].Cause}.String()
			}
			r.Errors = append(r.Errors, message)
		}
		for _, ref := range p.References {
			located := *ref
			located.File = p.locate(ref.File)
			r.References = append(r.References, &located)
		}
		r.NeedsSalt, r.Private = r.NeedsSalt || p.NeedsSalt, r.Private || p.Private
		for _, problem := range p.Problems {
			problem.File = p.locate(problem.File)
			r.Problems = append(r.Problems, problem)
		}
		for _, h := range p.HandBacks {
			h.File = p.locate(h.File)
			r.HandBacks = append(r.HandBacks, h)
		}
		for _, u := range p.Unknown {
			u.File = p.locate(u.File)
			r.Unknown = append(r.Unknown, u)
		}
		for _, match := range p.Matches {
			match.File = p.locate(match.File)
			r.Matches = append(r.Matches, match)
		}
		for _, shared := range p.Outputs {
			output := *shared
			output.File = p.locate(output.File)
			r.Outputs = append(r.Outputs, &output)
		}
		for _, source := range p.Sources {
			source.File = p.locate(source.File)
			r.Sources = append(r.Sources, source)
		}
	}
	return r
}

// gitEntries merges each entry's trees with one another, as git_pillar does, and then into the pillar so far, as Salt does.
func (m *merge) gitEntries(under *Result, entries [][]part) (pillar *value.Dict, err error) {
	outer, inner := m.merger, value.NewMerger(m.opts.strategy, "yaml", m.opts.on("pillar_merge_lists"))
	inner.Step = outer.Step
	into := func(merger value.Merger, a, b *value.Dict) (*value.Dict, error) {
		if m.merger = merger; a.Len() == 0 && merger.Strategy == value.Recurse {
			return b, nil
		}
		return m.merge(a, b)
	}
	pillar = m.asSaltHolds(under)
	for _, entry := range entries {
		data := &value.Dict{}
		for _, p := range entry {
			if data, err = into(inner, data, m.asSaltHolds(p.Result)); err != nil {
				return nil, err
			}
		}
		if data.Len() > 0 {
			if pillar, err = into(outer, pillar, data); err != nil {
				return nil, err
			}
		}
	}
	return pillar, nil
}

// asSaltHolds copies a pillar so that two places hold one object only if they do in Salt.
// A result also shares whatever came from one cached file.
func (m *merge) asSaltHolds(r *Result) *value.Dict {
	pillar := unshared(r.Pillar)
	place := func(path wire.Path) *value.Value {
		at := &pillar
		for _, step := range path {
			if d, ok := (*at).(*value.Dict); ok {
				at = &d.Entries()[d.Find(step)].Value
			} else {
				list, _ := value.Items(*at)
				at = &list[step.(int)]
			}
		}
		return at
	}
	for _, paths := range r.Aliases {
		m.aliased = true
		for _, path := range paths[1:] {
			*place(path) = *place(paths[0])
		}
	}
	return pillar.(*value.Dict)
}

func unshared(v value.Value) value.Value {
	switch old := v.(type) {
	case *value.Dict:
		v = old.Clone()
	case *value.List:
		v = value.NewList(slices.Clone(old.Items)...)
	case value.Tuple:
		v = slices.Clone(old)
	}
	children(v, func(_ value.Value, child *value.Value) { *child = unshared(*child) })
	return v
}

// rootsOver compiles the roots with git's result as the pillar so far, for ext_pillar_first.
func (g *gitCompile) rootsOver(git *Result) (*Result, error) {
	req, opts := g.req, g.opts.Clone()
	opts.Set("merged_later", true)
	opts.Set("so_far_shape", shapeOf((&merge{}).asSaltHolds(git)))
	var err error
	if req.Options, err = wire.Masked(opts); err != nil {
		return nil, err
	}
	if req.Pillar, _, err = wire.Revealed(git.Pillar); err != nil {
		return nil, err
	}
	if req.References = git.References; req.Salt != nil {
		req.Salt = &soFarSalt{req.Salt, git.Pillar}
	}
	roots, err := g.Compile(g.ctx, req)
	if err != nil {
		return nil, err
	}
	return g.combined([][]part{{{Result: git}, {Result: roots}}}, func(m *merge) (*value.Dict, error) {
		var secrets []value.Value
		anyLeaf(git.Pillar, func(leaf value.Value) bool {
			if secret, ok := leaf.(value.Secret); ok {
				secrets = append(secrets, secret.Reveal())
			}
			return false
		})
		// The roots' templates were shown the secrets in clear.
		m.result.Private = m.result.Private || len(secrets) > 0
		return concealWithin(m.asSaltHolds(roots), secrets).(*value.Dict), nil
	})
}

// A soFarSalt gives the shim, with the first ask, a pillar so far that it has not seen.
type soFarSalt struct {
	Salt
	pillar *value.Dict
}

func (s *soFarSalt) Ask(ctx context.Context, op string, args value.Value) (value.Value, error) {
	if s.pillar != nil {
		args.(*value.Dict).Set("so_far", s.pillar)
		s.pillar = nil
	}
	return s.Salt.Ask(ctx, op, args)
}
