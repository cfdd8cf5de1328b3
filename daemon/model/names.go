package model

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pillard/saltbridge/errs"
)

// MaxName is the most bytes that a name may have.
const MaxName = 1024

const maxDescription = 4096

var (
	groupName    = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// CheckText refuses a name that is empty, too long, or could be mistaken for another.
func CheckText(what, text string) error {
	switch {
	case text == "":
		return errs.Invalidf("the %s is empty", what)
	case len(text) > MaxName:
		return errs.Invalidf("the %s is longer than the limit of %d bytes", what, MaxName)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return errs.Invalidf("the %s %q holds a character that can't be shown", what, text)
	case text != strings.TrimSpace(text):
		return errs.Invalidf("the %s %q begins or ends with a space", what, text)
	}
	return nil
}

// CheckGroupName checks the name of a project, a set or a template.
func CheckGroupName(what, name string) error {
	if utf8.RuneCountInString(name) <= 100 && groupName.MatchString(name) {
		return nil
	}
	return errs.Invalidf("%.120q can't name a %s", name, what).WithHint("use up to 100 letters, digits, dots, dashes and underscores")
}

// CheckMinion checks one minion's ID.
func CheckMinion(id string) error {
	if strings.ContainsAny(id, "*?") {
		return errs.Invalidf("%.120q is a pattern, and not one minion's ID", id).
			WithTerminalHint("to reach many minions, make a project (pillarctl project create NAME --match GLOB) and attach a set to it")
	}
	return CheckText("minion ID", id)
}

// CheckKey checks the name of a pillar key, such as db:password.
func CheckKey(name string) error {
	if err := CheckText("name", name); err != nil {
		return err
	}
	path := Path(name)
	switch variable, isVariable := (Address{Name: name}).Variable(); {
	case isVariable && !variableName.MatchString(variable):
		return errs.Invalidf("%q can't name an environment variable", variable).WithHint("use letters, digits and underscores, and no digit first")
	case slices.Contains(path, ""):
		return errs.Invalidf("the name %q has an empty part", name).WithHint("join keys with one colon, as in db:password")
	case path[0] == "_errors", path[0] == TaskKey, name == EnvKey:
		return errs.Invalidf("the key %s is reserved", path[0])
	}
	return nil
}

// Describe checks a new description and stores it in field. A nil text changes nothing.
func Describe(field, text *string) error {
	switch {
	case text == nil:
	case len(*text) > maxDescription || !utf8.ValidString(*text):
		return errs.Invalidf("a description must be UTF-8 text of at most %d bytes", maxDescription)
	default:
		*field = *text
	}
	return nil
}

// SortedSet returns a sorted copy of items without duplicates.
func SortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

var compoundWord = regexp.MustCompile(`(^|[ (])[A-Z]([^\w\s[])?@|(^| )(and|or|not) `)

// LooksCompound reports whether text has the form of one of Salt's compound targets, such as G@role:db.
func LooksCompound(text string) bool { return compoundWord.MatchString(text) }
