package sls

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pillard/saltbridge/gpg"
	"pillard/saltbridge/value"
)

func armored(v value.Value) bool {
	return strings.Contains(textOf(value.Revealed(v)), gpg.Begin)
}

// decrypt is the gpg renderer, which changes v in place.
func decrypt(keys Keys, v value.Value) (value.Value, error) {
	v, _, err := gpg.Render(keys, v)
	return v, err
}

func (a *attempt) keys() Keys {
	if a.estimate {
		return ciphertextKeys{a.c.Keys}
	}
	return a.c.Keys
}

// concealAll makes a secret of each leaf. It is for data that was read from
// text with a secret somewhere in it.
func concealAll(v value.Value) value.Value {
	return value.MapLeaves(v, func(leaf value.Value) value.Value { return value.Conceal(leaf) })
}

// concealEqual makes a secret of each leaf that is one of secrets.
func concealEqual(v value.Value, secrets []value.Value) value.Value {
	if len(secrets) == 0 {
		return v
	}
	set := map[string]bool{}
	for _, secret := range secrets {
		set[string(inputs(nil).value(secret))] = true
	}
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		if set[string(inputs(nil).value(leaf))] {
			return value.Conceal(leaf)
		}
		return leaf
	})
}

// A shorter secret would be found in other text by chance.
const shortestWithin = 4

// concealWithin makes a secret of each leaf that is one of secrets, or whose text contains one.
func concealWithin(v value.Value, secrets []value.Value) value.Value {
	byStart := map[string][]string{}
	for _, secret := range secrets {
		if text := strings.TrimSpace(textOf(secret)); len(text) >= shortestWithin {
			byStart[text[:shortestWithin]] = append(byStart[text[:shortestWithin]], text)
		}
	}
	if v = concealEqual(v, secrets); len(byStart) == 0 {
		return v
	}
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		for rest := textOf(leaf); len(rest) >= shortestWithin; rest = rest[1:] {
			for _, secret := range byStart[rest[:shortestWithin]] {
				if strings.HasPrefix(rest, secret) {
					return value.Conceal(leaf)
				}
			}
		}
		return leaf
	})
}

// textOf returns a string, bytes or an integer as a template would write it, and "" for anything else.
func textOf(v value.Value) string {
	switch v := v.(type) {
	case string:
		return v
	case value.Bytes:
		return string(v)
	case int:
		return strconv.Itoa(v)
	}
	return ""
}

// decryptPillar anticipates the option decrypt_pillar, which Salt applies at
// the very end. Where nothing can come between, the values are decrypted here,
// and Salt finds nothing left to do. Elsewhere they are only marked as secrets.
func (m *merge) decryptPillar(pillar *value.Dict) *value.Dict {
	o := m.opts
	delimiter, _ := o.get("decrypt_pillar_delimiter").(string)
	fallback, _ := o.get("decrypt_pillar_default").(string)
	allowed := o.names("decrypt_pillar_renderers")
	for key, named := range decryptKeys(o.get("decrypt_pillar")).All() {
		text, _ := key.(string)
		renderer, _ := named.(string)
		path := strings.Split(text, cmp.Or(delimiter, ":"))
		isGPG := cmp.Or(renderer, fallback, "gpg") == "gpg"
		now := isGPG && m.Tree != nil && o.after == 0 && !m.aliased && o.override.Find(path[0]) < 0 &&
			!slices.Contains(o.siteRenderers, "gpg") && (len(allowed) == 0 || slices.Contains(allowed, "gpg"))
		pillar = m.replace(pillar, path, func(v value.Value) value.Value {
			if now {
				if plain, err := decrypt(m.Keys, value.DeepCopy(v)); err == nil && !anyLeaf(plain, armored) {
					m.bytes += measure(plain, false).bytes
					return plain
				}
			}
			return m.concealInPlace(v, func(leaf value.Value) bool { return !isGPG || armored(leaf) })
		}).(*value.Dict)
	}
	return pillar
}

// decryptKeys reads the option as a dict from each key to its renderer.
func decryptKeys(option value.Value) *value.Dict {
	keys, ok := option.(*value.Dict)
	if ok {
		return keys
	}
	keys = &value.Dict{}
	for _, item := range items(option) {
		switch item := item.(type) {
		case string:
			keys.Set(item, nil)
		case *value.Dict:
			keys = overlay(keys, item).Clone()
		}
	}
	return keys
}

// replace returns v with the value at path, if there is one, put through change.
func (m *merge) replace(v value.Value, path []string, change func(value.Value) value.Value) value.Value {
	if len(path) == 0 {
		return change(v)
	}
	d, _ := v.(*value.Dict)
	i := d.Find(path[0])
	if i < 0 {
		return v
	}
	d = m.writable(d)
	e := &d.Entries()[i]
	e.Value = m.replace(e.Value, path[1:], change)
	return d
}

// concealInPlace changes what the merge owns, so that its aliases are concealed too,
// and copies the rest.
func (m *merge) concealInPlace(v value.Value, secret func(value.Value) bool) value.Value {
	if mutable(v) && m.owned[v] {
		children(v, func(_ value.Value, child *value.Value) { *child = m.concealInPlace(*child, secret) })
		return v
	}
	m.bytes += measure(v, false).bytes
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		if secret(leaf) {
			return value.Conceal(leaf)
		}
		return leaf
	})
}

func anyLeaf(v value.Value, test func(value.Value) bool) (found bool) {
	children(v, func(_ value.Value, child *value.Value) { found = found || anyLeaf(*child, test) })
	return found || test(v)
}
