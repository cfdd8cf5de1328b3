package sls

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/modules"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// options are Request.Options, as options.py writes them. One that is false or
// empty is left out.
type options struct {
	*value.Dict
	// sum is the digest of them all. stable leaves out those that vary by
	// request, which a file depends on only if it reads them.
	sum, stable digest

	release release.Version
	dates   modules.Dates
	// pillarData is set for a Salt whose compile, modules and templates share
	// one pillar dict that starts as the master's option, as from 3008.
	pillarData bool
	// before and after count the other ext_pillars.
	before, after int
	first         bool
	// pillar is the master's option, and override the request's pillar= argument.
	pillar, override *value.Dict
	nodegroups       *value.Dict

	pillarenv, saltenv, strategy string
	renderer, top                string
	merger                       value.Merger
	// The site's own modules, and the names that they have given Jinja.
	siteModules, siteRenderers, siteMatchers, siteJinja []string
	topSyntax, slsSyntax                                jinjaSyntax

	// references are those whose placeholders the pillar so far may hold.
	references []*crossref.Ref

	// unknown names an option that Go can't follow.
	unknown string
}

type jinjaSyntax struct {
	jinja.Syntax
	err error
}

type optionsKey digest

func perRequest(name value.Value) bool {
	switch name {
	case "pillarenv", "saltenv", "asked_saltenv", "override", "so_far_shape", "neighbours", "files_only", "merged_later", "references", "so_far_secrets":
		return true
	}
	return false
}

// ForEnv turns the Options of a master's request, or none, into those of a
// plain request for a pillarenv, or for none if env is empty.
func ForEnv(packed []byte, env string) ([]byte, error) {
	old, err := decodeDict("options", packed, value.MaxDepth)
	if err != nil {
		return nil, err
	}
	kept := value.NewDict(old.Len())
	for name, v := range old.All() {
		if !perRequest(name) {
			kept.Set(name, v)
		}
	}
	if env != "" {
		kept.Set("pillarenv", env)
	}
	return wire.Masked(kept)
}

func decodeDict(what string, packed []byte, depth int) (*value.Dict, error) {
	if len(packed) == 0 {
		return &value.Dict{}, nil
	}
	v, err := wire.Decode(packed, depth)
	d, ok := v.(*value.Dict)
	if err == nil && !ok {
		err = errors.New("not a map")
	}
	if err != nil {
		return nil, fmt.Errorf("the request's %s: %w", what, err)
	}
	return d, nil
}

func (c *Compiler) options(packed []byte) (*options, error) {
	sum := digest(sha256.Sum256(packed))
	if o, ok := cached[*options](c.cache, optionsKey(sum)); ok {
		return o, nil
	}
	d, err := decodeDict("options", packed, c.config.Limits.Depth+1)
	if err != nil {
		return nil, err
	}
	o := readOptions(d)
	o.sum = sum
	if o.references, err = crossref.Decode(o.get("references")); err != nil {
		return nil, err
	}
	c.cache.Put(optionsKey(sum), o, measure(d, false).bytes+1024)
	return o, nil
}

func readOptions(d *value.Dict) *options {
	o := &options{Dict: d}
	var stable inputs
	for name, v := range d.All() {
		if !perRequest(name) {
			stable = stable.value(name).value(v)
		}
	}
	o.stable = stable.digest()

	o.release.Major, o.release.Minor = o.pair("release")
	for i, part := range items(o.get("python")) {
		if i < len(o.release.Python) {
			o.release.Python[i], _ = part.(int)
		}
	}
	o.dates = modules.Dates{Timelib: o.on("timelib") || o.release.Major == 0, UTC: o.on("utc")}
	o.pillarData = o.on("has_pillar_data") || o.release.Major == 0
	o.before, o.after = o.pair("neighbours")
	o.first = o.on("ext_pillar_first")
	o.override = o.dict("override")
	o.pillar, o.nodegroups = o.dict("pillar"), o.dict("nodegroups")
	if o.release.Major == 0 && o.nodegroups.Len() == 0 {
		// No master has said that it has none.
		o.nodegroups = nil
	}
	reshape(o.pillar, o.get("pillar_shape"))
	if site := items(o.get("site")); len(site) == 4 {
		o.siteModules, o.siteRenderers = o.texts("site", site[0]), o.texts("site", site[1])
		o.siteMatchers, o.siteJinja = o.texts("site", site[2]), o.texts("site", site[3])
	}

	o.pillarenv, o.saltenv = o.text("pillarenv", ""), o.text("saltenv", "base")
	o.renderer = o.text("renderer", "jinja|yaml")
	o.top = strings.TrimPrefix(strings.TrimPrefix(o.text("state_top", "top.sls"), "salt://"), "/")
	o.strategy = o.text("pillar_source_merging_strategy", "smart")
	o.merger = value.NewMerger(o.strategy, o.renderer, o.on("pillar_merge_lists"))
	o.topSyntax, o.slsSyntax = o.syntax("jinja_env"), o.syntax("jinja_sls_env")
	for _, name := range []string{"renderer_blacklist", "renderer_whitelist", "env_order", "file_ignore_glob", "file_ignore_regex"} {
		o.texts(name, o.get(name))
	}
	for _, name := range []string{"disable_renders", "disable_matchers", "yaml_without_libyaml"} {
		if o.on(name) {
			o.unknown = name
		}
	}
	return o
}

func (o *options) get(name string) value.Value { return field(o.Dict, name) }

func (o *options) on(name string) bool { return value.Truth(o.get(name)) }

// text, dict and texts note an option of another type, so they are for readOptions alone.
func (o *options) text(name, fallback string) string {
	if !o.on(name) {
		return fallback
	}
	s, ok := o.get(name).(string)
	if !ok {
		o.unknown = name
	}
	return s
}

func (o *options) dict(name string) *value.Dict {
	d, ok := o.get(name).(*value.Dict)
	if !ok {
		if o.on(name) {
			o.unknown = name
		}
		return &value.Dict{}
	}
	return d
}

func (o *options) pair(name string) (first, second int) {
	if both := items(o.get(name)); len(both) == 2 {
		first, _ = both[0].(int)
		second, _ = both[1].(int)
	}
	return first, second
}

func (o *options) texts(name string, v value.Value) []string {
	all, ok := texts(v)
	if !ok && value.Truth(v) {
		o.unknown = name
	}
	return all
}

// names returns an option that readOptions has found to be a list of strings.
func (o *options) names(name string) []string {
	all, _ := texts(o.get(name))
	return all
}

func (o *options) syntax(name string) jinjaSyntax {
	settings, _ := o.get(name).(*value.Dict)
	syntax, err := jinja.SyntaxOf(settings)
	syntax.TrimBlocks = syntax.TrimBlocks || o.on("jinja_trim_blocks")
	syntax.LstripBlocks = syntax.LstripBlocks || o.on("jinja_lstrip_blocks")
	return jinjaSyntax{syntax, err}
}

// ownsModule reports whether salt[module + ...] is Salt's own code. Salt tries
// the file of that name first. It has none named log, and then tries each whose
// name holds the word.
func (o *options) ownsModule(module string) bool {
	switch {
	case o.on("providers"), o.on("whitelist_modules"), o.on("disable_modules"):
		return false
	case module == "match" && len(o.siteMatchers) > 0:
		return false
	}
	return !slices.ContainsFunc(o.siteModules, func(name string) bool {
		return name == module || module == "log" && strings.Contains(name, module)
	})
}

func field(d *value.Dict, name string) value.Value {
	v, _ := d.Get(name)
	return v
}

func items(v value.Value) []value.Value {
	if list, ok := v.(*value.List); ok {
		return list.Items
	}
	return nil
}

// texts returns the items of a list of strings.
func texts(v value.Value) ([]string, bool) {
	list, ok := v.(*value.List)
	if !ok {
		return nil, false
	}
	all := make([]string, len(list.Items))
	for i, item := range list.Items {
		if all[i], ok = item.(string); !ok {
			return nil, false
		}
	}
	return all, true
}
