// Package model holds what pillard stores, as plain data. The json tags name
// the fields in the store too, so a released tag is never changed or removed.
package model

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"pillard/daemon/generate"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// The kinds of Target.
const (
	KindRoot     = "root"
	KindSet      = "set"
	KindMinion   = "minion"
	KindTemplate = "task_tpl"
	KindTask     = "task"
)

// A Target is whom a record is for.
type Target struct {
	Kind string `json:"kind"`
	ID   string `json:"id,omitempty"`
}

// Root is the target of every minion.
func Root() Target { return Target{Kind: KindRoot} }

// OnMinion is the target of one minion.
func OnMinion(id string) Target { return Target{KindMinion, id} }

// InSet is the target of a variable set.
func InSet(name string) Target { return Target{KindSet, name} }

func (t Target) String() string { return strings.TrimSpace(t.Kind + " " + t.ID) }

const (
	// BaseEnv is the environment of a request that names none.
	BaseEnv = "base"
	// AnyEnv is the environment whose records lie under those of every other.
	AnyEnv = "*"
	// Separator joins the keys of a name, as in pillar.get.
	Separator = ":"
	// EnvKey is the pillar key that holds the environment variables.
	EnvKey = "pillard_env"
	// TaskKey is the pillar key by which a request names its task.
	TaskKey = "pillard_task"
)

// An Address is where one record lives.
type Address struct {
	Target Target `json:"target"`
	Env    string `json:"env"`
	Name   string `json:"name"`
}

// Key returns the address as the key of a row.
func (a Address) Key() []string { return []string{a.Target.Kind, a.Target.ID, a.Env, a.Name} }

// AddressOf is the reverse of Key.
func AddressOf(key []string) Address {
	var parts [4]string
	copy(parts[:], key)
	return Address{Target{parts[0], parts[1]}, parts[2], parts[3]}
}

// Variable returns the name of the environment variable that a is, if it is one.
func (a Address) Variable() (string, bool) { return strings.CutPrefix(a.Name, EnvKey+Separator) }

func (a Address) String() string {
	if a.Env == BaseEnv {
		return fmt.Sprintf("%s on %s", a.Name, a.Target)
	}
	return fmt.Sprintf("%s on %s in environment %s", a.Name, a.Target, a.Env)
}

// Path returns the keys of a name.
func Path(name string) []string { return strings.Split(name, Separator) }

// Within reports whether name is outer, or lies inside it.
func Within(name, outer string) bool {
	rest, ok := strings.CutPrefix(name, outer)
	return ok && (rest == "" || strings.HasPrefix(rest, Separator))
}

// Outer yields the names that name lies inside, the longest first.
func Outer(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndex(name, Separator); end >= 0 && yield(name[:end]); {
			end = strings.LastIndex(name[:end], Separator)
		}
	}
}

// Overlap reports whether one of two names lies within the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }

// A Stamp says who made a change, and when.
type Stamp struct {
	Author string    `json:"author"`
	Time   time.Time `json:"time"`
}

// A Record is one version of a stored value.
type Record struct {
	Address
	Stamp
	Value Held `json:"value"`
	// Format is how the value was written. Text is what was written, unless
	// the value is a secret or that very string.
	Format      string `json:"format,omitempty"`
	Text        string `json:"text,omitempty"`
	Description string `json:"description,omitempty"`
	Version     int    `json:"version"`
	// Deleted marks the entry of a history at which the record was removed.
	Deleted bool `json:"deleted,omitempty"`

	// Recipe is how a secret was last generated.
	Recipe *generate.Recipe `json:"recipe,omitempty"`
	// ByHand says that the value was given since, and the Recipe is only kept for next time.
	ByHand bool `json:"by_hand,omitempty"`
	// Ref and Ephemeral say where a secret's value is, if not in Value.
	Ref       string     `json:"ref,omitempty"`
	Ephemeral *Ephemeral `json:"ephemeral,omitempty"`
	// Seed is the secret from which each minion's own value is derived, by Recipe.
	Seed *Held `json:"seed,omitempty"`

	// ForMinion sets these. Origin is the stored record, and Unusable says why the minion has no value.
	Origin   *Record `json:"-"`
	Unusable error   `json:"-"`
}

// Ephemeral names a value in the daemon's memory. A TTL of 0 is none.
type Ephemeral struct {
	ID  string        `json:"id"`
	TTL time.Duration `json:"ttl,omitempty"`
	// Daemon is the one that was given the value.
	Daemon string `json:"daemon,omitempty"`
}

// Secret reports whether r's value is a secret.
func (r *Record) Secret() bool {
	_, secret := r.Value.V.(value.Secret)
	return secret
}

// Generated reports whether pillard made r's value.
func (r *Record) Generated() bool { return r.Recipe != nil && !r.ByHand }

// Elsewhere reports whether r is a secret whose value the store does not hold.
func (r *Record) Elsewhere() bool { return Unknown(r.Value.V) }

// Unknown reports whether v stands for a secret whose value is not at hand.
func Unknown(v value.Value) bool {
	secret, ok := v.(value.Secret)
	return ok && secret.Reveal() == nil
}

// Held is a value on its way into or out of the store. It encodes a secret in
// clear, for sealing, so it must be no part of an operation's result.
type Held struct{ V value.Value }

// Values are checked against the configured depth when they are written, and
// must still open after that limit is lowered.
const heldDepth = 1 << 16

// EncodeMsgpack implements msgpack.CustomEncoder.
func (h Held) EncodeMsgpack(enc *msgpack.Encoder) error {
	_, secret := h.V.(value.Secret)
	data, _, err := wire.Revealed(h.V)
	if err != nil {
		return err
	}
	return enc.Encode(heldForm{Secret: secret, Data: data})
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (h *Held) DecodeMsgpack(dec *msgpack.Decoder) error {
	var form heldForm
	err := dec.Decode(&form)
	if err == nil {
		h.V, err = wire.Decode(form.Data, heldDepth)
	}
	if form.Secret {
		h.V = value.Conceal(h.V)
	}
	return err
}

type heldForm struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // The library reads its tag.
	Secret   bool
	Data     []byte
}
