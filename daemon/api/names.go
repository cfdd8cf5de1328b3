package api

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

const (
	maxName        = 1024
	maxDescription = 4096
)

var (
	groupName    = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// checkText refuses what can't be told from another name, or from none.
func checkText(what, text string) error {
	switch {
	case text == "":
		return invalid("the %s is empty", what)
	case len(text) > maxName:
		return invalid("the %s is longer than the limit of %d bytes", what, maxName)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return invalid("the %s %q holds a character that can't be shown", what, text)
	case text != strings.TrimSpace(text):
		return invalid("the %s %q begins or ends with a space", what, text)
	}
	return nil
}

// checkGroupName is for the names of projects, sets and the like.
func checkGroupName(what, name string) error {
	if utf8.RuneCountInString(name) <= 100 && groupName.MatchString(name) {
		return nil
	}
	return invalid("%.120q can't name a %s", name, what).WithHint("use up to 100 letters, digits, dots, dashes and underscores")
}

func checkMinion(id string) error {
	if strings.ContainsAny(id, "*?") {
		return invalid("%.120q is a pattern, and not one minion's ID", id).
			WithTerminalHint("to reach many minions, make a project (pillarctl project create NAME --match GLOB) and attach a set to it")
	}
	return checkText("minion ID", id)
}

func checkKey(name string) error {
	if err := checkText("name", name); err != nil {
		return err
	}
	path := model.Path(name)
	switch variable, isVariable := (model.Address{Name: name}).Variable(); {
	case isVariable && !variableName.MatchString(variable):
		return invalid("%q can't name an environment variable", variable).WithHint("use letters, digits and underscores, and no digit first")
	case slices.Contains(path, ""):
		return invalid("the name %q has an empty part", name).WithHint("join keys with one colon, as in db:password")
	case path[0] == "_errors", path[0] == model.TaskKey, name == model.EnvKey:
		return invalid("the key %s is reserved", path[0])
	}
	return nil
}

// describe applies an optional new description.
func describe(field, text *string) error {
	switch {
	case text == nil:
	case len(*text) > maxDescription || !utf8.ValidString(*text):
		return invalid("a description must be UTF-8 text of at most %d bytes", maxDescription)
	default:
		*field = *text
	}
	return nil
}

// place checks a place, and returns it as an address whose name is the prefix of its category.
func (c *call) place(p ops.Place) (model.Address, error) {
	at := model.Address{Target: p.Whole().Target, Env: p.Whole().Env}
	switch strings.ToLower(p.Category) {
	case "", ops.CategoryPillar:
	case ops.CategoryEnv:
		at.Name = model.EnvKey + model.Separator
	default:
		return at, invalid("the category %.40q is unknown: it is pillar or env", p.Category)
	}
	return at, cmp.Or(c.checkTarget(at.Target), checkText("environment", at.Env))
}

func (c *call) checkTarget(target model.Target) error {
	switch {
	case target == model.Root(), target.Kind == model.KindTemplate, target.Kind == model.KindTask:
		return nil
	case target.Kind == model.KindMinion:
		return checkMinion(target.ID)
	case target.Kind == model.KindSet:
		_, err := c.findSet(target.ID)
		return err
	}
	return invalid("the target %.80q is unknown: it is root, a set or a minion", target)
}

func (c *call) address(a ops.Address) (model.Address, error) {
	at, err := c.place(a.Place)
	at.Name += a.Name
	return at, cmp.Or(err, checkKey(at.Name))
}

// shownAddress is the reverse of address.
func shownAddress(at model.Address) ops.Address {
	shown := ops.Address{Name: at.Name, Place: ops.Place{Target: at.Target, Env: at.Env, Category: ops.CategoryPillar}}
	if variable, ok := at.Variable(); ok {
		shown.Name, shown.Category = variable, ops.CategoryEnv
	}
	return shown
}

// lastParts yields the last part of each row's key, if visible is nil or accepts it.
func lastParts[T any](rows iter.Seq[store.Row[T]], visible func(string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for row := range rows {
			if name := row.Last(); (visible == nil || visible(name)) && !yield(name) {
				return
			}
		}
	}
}

// expect refuses a change that was meant for another state than the one written, which is zero if there is none.
func expect(e ops.Expect, what string, written model.Stamp) error {
	switch {
	case e.IfWritten == nil || e.IfWritten.Equal(written.Time):
		return nil
	case e.IfWritten.IsZero():
		return errs.Errorf(errs.Conflict, "%s exists", what)
	case written.Time.IsZero():
		return errs.Errorf(errs.Conflict, "%s has been removed meanwhile", what)
	}
	return errs.Errorf(errs.Conflict, "%s has been changed meanwhile, by %s", what, written.Author).WithHint("read it again, then repeat the change")
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
