package target

import (
	"cmp"
	"fmt"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// A condition is one of the simple tests that a target is made of.
type condition struct {
	matcher, expr, delimiter string
	test                     test
}

// Why says what each of the target's tests finds for a minion. It quotes grains, and nothing of the pillar.
func (t *Target) Why(id string, grains *value.Dict, b *budget.Budget) (facts []string) {
	for _, name := range t.MissingNodegroups {
		facts = append(facts, "the master has no nodegroup "+name)
	}
	for _, c := range t.conditions {
		facts = append(facts, c.describe(Minion{ID: id, Grains: grains, Pillar: &value.Dict{}}, b))
	}
	if t.badNetwork {
		facts = append(facts, "its address or network is not valid")
	}
	if len(facts) == 0 {
		facts = []string{"it does not name " + id}
	}
	return facts
}

func (c condition) describe(m Minion, b *budget.Budget) string {
	if strings.HasPrefix(c.matcher, "pillar") {
		return c.expr + " is looked for in the pillar as it is before any file is rendered"
	}
	verb := "does not match"
	if hit, err := c.test(m, b); err != nil {
		return "only Salt can test " + c.expr
	} else if hit {
		verb = "matches"
	}
	switch c.matcher {
	case "ipcidr":
		return fmt.Sprintf("%s %s the minion's addresses", c.expr, verb)
	case "grain", "grain_pcre":
		return fmt.Sprintf("%s %s: %s", c.expr, verb, c.grain(m.Grains))
	}
	return fmt.Sprintf("%s %s the ID %s", c.expr, verb, m.ID)
}

// grain says what a minion has for the grain that c names.
func (c condition) grain(grains *value.Dict) string {
	delimiter := cmp.Or(c.delimiter, ":")
	keys := strings.Split(c.expr, delimiter)
	var v value.Value = grains
	depth := 0
	for ; depth < max(1, len(keys)-1); depth++ {
		d, isDict := v.(*value.Dict)
		if !isDict {
			break
		}
		var found bool
		if v, found = d.Get(keys[depth]); !found {
			return "there is no grain " + strings.Join(keys[:depth+1], delimiter)
		}
	}
	text, _ := value.Str(v) // Only for what no grain can hold is it empty.
	return fmt.Sprintf("the grain %s is %.80s", strings.Join(keys[:depth], delimiter), text)
}
