package values

import (
	"cmp"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// place checks a place, and returns it as an address whose name is the prefix of its category.
func place(c *gate.Call, p ops.Place) (model.Address, error) {
	at := model.Address{Target: p.Whole().Target, Env: p.Whole().Env}
	switch strings.ToLower(p.Category) {
	case "", ops.CategoryPillar:
	case ops.CategoryEnv:
		at.Name = model.EnvKey + model.Separator
	default:
		return at, errs.Invalidf("the category %.40q is unknown: it is pillar or env", p.Category)
	}
	return at, cmp.Or(checkTarget(c, at.Target), model.CheckText("environment", at.Env))
}

func checkTarget(c *gate.Call, target model.Target) error {
	switch {
	case target == model.Root(), target.Kind == model.KindTemplate, target.Kind == model.KindTask:
		return nil
	case target.Kind == model.KindMinion:
		return model.CheckMinion(target.ID)
	case target.Kind == model.KindSet:
		_, err := c.FindSet(target.ID)
		return err
	}
	return errs.Invalidf("the target %.80q is unknown: it is root, a set or a minion", target)
}

func address(c *gate.Call, a ops.Address) (model.Address, error) {
	at, err := place(c, a.Place)
	at.Name += a.Name
	return at, cmp.Or(err, model.CheckKey(at.Name))
}
