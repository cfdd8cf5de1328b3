package lint

import (
	"regexp"
	"slices"
	"strings"
)

// A comment silences rules on its own line or, if it stands alone, on the next. With ignore-file it does so in the whole file.
var silencing = regexp.MustCompile(`(?i)#\s*pillard:\s*ignore(-file)?\s+([a-z-]+(?:\s*,\s*[a-z-]+)*)`)

// A silencer has the silenced rules of each line, and under 0 those of the whole file.
type silencer map[int][]string

func readSilencer(text string) silencer {
	s := silencer{}
	for i, line := range strings.Split(text, "\n") {
		found := silencing.FindStringSubmatch(line)
		if found == nil {
			continue
		}
		at := i + 1
		if found[1] != "" {
			at = 0
		} else if strings.HasPrefix(strings.TrimLeft(line, " \t{\ufeff"), "#") {
			s[at+1] = append(s[at+1], ruleNames(found[2])...)
		}
		s[at] = append(s[at], ruleNames(found[2])...)
	}
	return s
}

func ruleNames(list string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " "))
}

func (s silencer) silences(rule string, line int) bool {
	return slices.Contains(s[0], rule) || slices.Contains(s[line], rule)
}
