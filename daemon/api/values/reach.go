package values

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyre"
)

var characterClass = regexp.MustCompile(`\[.[^]]*]`)

// checkGlob refuses Salt's other ways to target minions, which as a glob would match none.
func checkGlob(glob string) error {
	if err := model.CheckText("glob", glob); err != nil {
		return err
	}
	bare := characterClass.ReplaceAllString(glob, "?")
	if model.LooksCompound(glob) {
		return errs.Invalidf("%q is a compound target, but a project matches only minion IDs, since a minion can claim any grain", glob).
			WithHint("give a glob such as db*; for an @ in an ID, write [@]")
	}
	if at := strings.IndexAny(bare, ",| "); at >= 0 {
		return errs.Invalidf("%q is one glob, and not a list of them", glob).
			WithHint("give each by itself; for the character itself, write [%c]", bare[at]).WithTerminalHint("an example is --match 'web*' 'db*'")
	}
	if _, err := pyre.Fnmatch("a", glob); err != nil {
		return errs.Invalidf("the glob %q can't be used: %v", glob, err)
	}
	return nil
}

// unmatchedNotes names the globs that match no known minion, if any minion is known.
func unmatchedNotes(c *gate.Call, globs []string) (notes []string) {
	known := slices.Collect(store.LastParts(store.Minions().Scan(c.View), nil))
	for _, glob := range globs {
		matches := func(id string) bool { ok, _ := pyre.Fnmatch(id, glob); return ok }
		if len(known) > 0 && !slices.ContainsFunc(known, matches) {
			notes = append(notes, fmt.Sprintf("no known minion matches %s", glob))
		}
	}
	return errs.FirstFew(notes)
}

// unusedEnvNotes says so if the minions of at's target have asked for their pillars, and all in other environments.
func unusedEnvNotes(c *gate.Call, at model.Address) []string {
	if at.Env == model.AnyEnv {
		return nil
	}
	used := map[string]bool{}
	for row := range knownMinionsOf(c, at.Target) {
		// A minion without grains is known from its key alone.
		if m, err := row.Open(); err == nil && len(m.Grains) > 0 {
			env := cmp.Or(m.Env, model.BaseEnv)
			if env == at.Env {
				return nil
			}
			used[env] = true
		}
	}
	if len(used) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("no known minion of %s uses environment %s, so none gets this: they use %s, and environment * stands for all",
		at.Target, at.Env, errs.FirstAndMore(slices.Sorted(maps.Keys(used))))}
}

func knownMinionsOf(c *gate.Call, target model.Target) iter.Seq[store.Row[model.Minion]] {
	if target.Kind == model.KindMinion {
		return store.Minions().Scan(c.View, target.ID)
	}
	reach := c.Index.Reach(target)
	return func(yield func(store.Row[model.Minion]) bool) {
		for row := range store.Minions().Scan(c.View) {
			if reach.Empty() || c.Index.Holds(reach, row.Last()) && !yield(row) {
				return
			}
		}
	}
}
