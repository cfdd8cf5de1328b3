package formats

import (
	"slices"
	"strings"
)

var (
	shebang  = lazy(`^#![ \t]*([a-z].*)`)
	jinjaTag = lazy(`\{[{%#]`)
)

// renderersOf reads the line by which a file names Salt's renderers. It returns the format of the
// data, and whether gpg follows. It refuses a file that other renderers would give other values.
func renderersOf(text string, format Format) (data Format, gpg bool, err error) {
	names := []string{"yaml"}
	if line := shebang().FindStringSubmatch(text); line != nil {
		names = strings.Split(strings.Join(strings.Fields(line[1]), ""), "|")
	} else if format == SLS {
		names = []string{"jinja", "yaml"}
	}
	if old, ok := strings.CutSuffix(names[0], "_jinja"); ok {
		names = slices.Concat([]string{"jinja", old}, names[1:])
	}
	if names[0] == "jinja" {
		if tag := jinjaTag().FindStringIndex(text); tag != nil {
			return "", false, &Error{1 + strings.Count(text[:tag[0]], "\n"), "the file has Jinja, which is not rendered here: write the values out, or begin the file with #!yaml to keep the braces"}
		}
		names = names[1:]
	}
	first, rest, _ := strings.Cut(strings.Join(names, "|"), "|")
	if data = Format(first); data != YAML && data != JSON || rest != "" && rest != "gpg" {
		return "", false, &Error{1, "the file names renderers that are not run here: it must be #!yaml or #!json, with nothing but gpg after that"}
	}
	return data, rest == "gpg", nil
}
