package gate

import (
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func runsFunctions(key string) bool {
	return key == "schedule" || key == "beacons" || key == "mine_functions"
}

// adminKey returns the key in r from which a minion runs functions by itself, or "". With such
// a key, the right to write would be a root shell, and show each of the minion's secrets.
func adminKey(r *model.Record) string {
	path := model.Path(r.Name)
	keys := path[:1]
	// Salt's config.merge also looks for them under master.
	if path[0] == "master" {
		keys = path[1:min(2, len(path))]
		if d, _ := value.Revealed(r.Value.V).(*value.Dict); len(path) == 1 {
			for key := range d.All() {
				// Salt's transport turns bytes into text.
				if raw, ok := key.(value.Bytes); ok {
					key = string(raw)
				}
				keys = append(keys, resolve.KeyText(key))
			}
			// Only an admin can have made a reference, and its value may hold anything.
			if r.Ref != "" {
				return r.Name
			}
		}
	}
	if i := slices.IndexFunc(keys, runsFunctions); i >= 0 {
		return keys[i]
	}
	return ""
}

// MayWriteKey refuses to all but admins a record that would make a minion run functions by itself.
func (c *Call) MayWriteKey(r *model.Record) error {
	if key := adminKey(r); key != "" && !c.Admin {
		return c.Check(errs.Errorf(errs.Denied, "%s is not an admin, and only admins may write %s: a minion runs what its pillar has there", c.Name, key))
	}
	return nil
}

// AdminOnly returns the records of a target that the caller may not change, for the reason of MayWriteKey.
func (c *Call) AdminOnly(target model.Target) (found []model.Address) {
	if c.Admin {
		return nil
	}
	for row := range store.Records().Scan(c.View, target.Kind, target.ID) {
		// Only these names need opening.
		if first, _, _ := strings.Cut(row.Last(), model.Separator); first != "master" && !runsFunctions(first) {
			continue
		}
		if r, err := row.Open(); err == nil && adminKey(r) != "" {
			found = append(found, r.Address)
		}
	}
	return found
}

// keepsAdminKeys refuses a team's write that replaces or removes such a record, or changes whom its set reaches.
func (c *Call) keepsAdminKeys() error {
	if c.Admin {
		return nil
	}
	for key := range store.Records().Written(c.Tx) {
		old, _ := store.Records().Get(c.View, key...) // a damaged one runs nothing
		if old != nil && (old.Target.Kind == model.KindSet || old.Target.Kind == model.KindMinion) {
			if err := c.MayWriteKey(old); err != nil {
				return err
			}
		}
	}
	for key := range store.Sets().Written(c.Tx) {
		was := c.Index.Set(key[0])
		now, _ := store.Sets().Get(c.Tx.View, key...)
		if was == nil || now == nil || was.Priority == now.Priority && was.Attached.String() == now.Attached.String() {
			continue
		}
		if held := c.AdminOnly(model.InSet(was.Name)); len(held) > 0 {
			return c.Check(errs.Errorf(errs.Denied, "set %s holds %s, from which a minion runs functions, so only admins may change where it applies", was.Name, held[0].Name))
		}
	}
	return nil
}
