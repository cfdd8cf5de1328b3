// Package crossref lets one pillar value stand for another: it is what
// salt['pillard.ref'] means. (References to Vault and the like are another
// matter: a stored secret has those, and this package sees only their values.)
//
// A template gets a placeholder, a word that passes unharmed through Jinja, YAML
// and Salt's merge. Fill puts the value in its place once all layers are merged.
//
// No one can forge a placeholder. It holds a MAC under a key that never leaves
// the process that issued it, it counts only if the same compile issued it, and
// only where the files put it. One that the minion sent is an error. Any other
// text stays text.
package crossref

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Function is the name by which templates make a reference.
const Function = "pillard.ref"

// A Ref is one call of salt['pillard.ref']. It never changes once it is issued.
type Ref struct {
	// ID is the part of the placeholder that names it.
	ID string
	// Key is a key of the minion's pillar or, if Set is not empty, of that set.
	Key, Set   string
	Default    value.Value
	HasDefault bool
	// URLEncode makes the value text, quoted for any part of a URL.
	URLEncode bool
	File      string
	Line      int
	// Echoed says that the minion's request holds the placeholder, which then counts for nothing.
	Echoed bool
}

// String names what r refers to.
func (r *Ref) String() string {
	if r.Set == "" {
		return r.Key
	}
	return r.Key + " in set " + r.Set
}

// Call returns the Jinja expression for a reference to a key of a set.
func Call(key, set string) string {
	quotedKey, _ := value.Repr(key) // fails for no string
	quotedSet, _ := value.Repr(set)
	return fmt.Sprintf("salt['%s'](%s, set=%s)", Function, quotedKey, quotedSet)
}

// A MisuseError is a mistake in how a template makes or uses a reference. Salt would find
// the same, so the file is not handed back.
type MisuseError string

func (e MisuseError) Error() string { return string(e) }

const usage MisuseError = "pillard.ref takes a key, and then only set=NAME, default=VALUE and urlencode=True"

// Parse reads the arguments of a call. kwargs may be nil.
func Parse(args []value.Value, kwargs *value.Dict) (*Ref, error) {
	if len(args) != 1 {
		return nil, usage
	}
	r := &Ref{}
	r.Key, _ = args[0].(string)
	valid := isName(r.Key)
	for name, v := range kwargs.All() {
		ok := true
		switch name {
		case "set":
			r.Set, _ = v.(string)
			ok = isName(r.Set)
		case "default":
			r.Default, r.HasDefault = value.DeepCopy(v), true
		case "urlencode":
			r.URLEncode, ok = v.(bool)
		default:
			ok = false
		}
		valid = valid && ok
	}
	if !valid {
		return nil, usage
	}
	return r, nil
}

func isName(text string) bool { return text != "" && !Holds(text) }

// An Issuer makes placeholders. The same call always gets the same one, so that rendered files can be cached.
type Issuer struct{ key string }

// NewIssuer returns an issuer with a key of its own.
func NewIssuer() Issuer { return Issuer{rand.Text()} }

// Issue gives r its ID, and returns its placeholder.
func (i Issuer) Issue(r *Ref) (string, error) {
	spelled, _, err := wire.Revealed(r.dict())
	mac := hmac.New(sha256.New, []byte(i.key))
	mac.Write(spelled)
	r.ID = hex.EncodeToString(mac.Sum(nil)[:idLength/2])
	return prefix + r.ID + asValue, err
}

func (r *Ref) dict() *value.Dict {
	d := value.DictOf("id", r.ID, "key", r.Key, "set", r.Set, "urlencode", r.URLEncode, "file", r.File, "line", r.Line)
	if r.HasDefault {
		d.Set("default", r.Default)
	}
	return d
}

// Encode returns refs as the Python modules hold them.
func Encode(refs []*Ref) *value.List {
	list := value.NewList()
	for _, r := range refs {
		list.Items = append(list.Items, r.dict())
	}
	return list
}

// Decode is the reverse of Encode. nil is no references.
func Decode(list value.Value) (refs []*Ref, err error) {
	items, _ := value.Items(list)
	for i, item := range items {
		d, _ := item.(*value.Dict)
		r := &Ref{
			ID: field[string](d, "id"), Key: field[string](d, "key"), Set: field[string](d, "set"),
			URLEncode: field[bool](d, "urlencode"), File: field[string](d, "file"), Line: field[int](d, "line"),
		}
		if r.Default, r.HasDefault = d.Get("default"); len(r.ID) != idLength || r.Key == "" {
			return nil, errors.New("reference " + strconv.Itoa(i) + " of the request is malformed")
		}
		refs = append(refs, r)
	}
	return refs, nil
}

func field[T any](d *value.Dict, name string) T {
	v, _ := d.Get(name)
	typed, _ := v.(T)
	return typed
}
