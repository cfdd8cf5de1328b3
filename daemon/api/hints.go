package api

import (
	"fmt"
	"iter"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func invalid(format string, args ...any) *errs.Error {
	return errs.Errorf(errs.Invalid, format, args...)
}

// notFound suggests the nearest of names, if one is near enough to have been meant.
func notFound(name string, names iter.Seq[string], format string, args ...any) *errs.Error {
	return errs.Errorf(errs.NotFound, format, args...).Suggest(name, names)
}

// mistyped has a note if an unknown ID is a known one but for letter case or its domain.
// Any other may be a minion that is yet to come.
func (c *call) mistyped(id string) []string {
	if _, known := store.Minions().Find(c.view, id); known {
		return nil
	}
	host := func(long, short string) bool {
		return len(long) >= len(short) && strings.EqualFold(long[:len(short)], short) && (len(long) == len(short) || long[len(short)] == '.')
	}
	for other := range lastParts(store.Minions().Scan(c.view), nil) {
		if (host(other, id) || host(id, other)) && c.sees(model.OnMinion(other)) {
			return []string{fmt.Sprintf("no minion %s has asked for its pillar: did you mean %s?", id, other)}
		}
	}
	return nil
}

// placeFlags returns the options that name a record's place to pillarctl.
func placeFlags(at model.Address) string {
	text := strings.TrimSpace("--" + at.Target.Kind + " " + errs.ShellWord(at.Target.ID))
	if at.Env != model.BaseEnv {
		text += " --env " + errs.ShellWord(at.Env)
	}
	return text
}

func firstFew(notes []string) []string {
	const few = 5
	if len(notes) <= few+1 {
		return notes
	}
	return append(notes[:few], fmt.Sprintf("and %d more like these", len(notes)-few))
}

// firstAndMore names the first of items.
func firstAndMore(items []string) string {
	if len(items) == 1 {
		return items[0]
	}
	return fmt.Sprintf("%s and %d more", items[0], len(items)-1)
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = errs.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
