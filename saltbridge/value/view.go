package value

import (
	"maps"
	"slices"
)

// A View lends a shared dict to one goroutine, which may read and change it
// freely. It notes which keys were used, and copies their values on first use.
type View struct {
	base *Dict
	dict Dict
	used Dict
	all  bool
}

// NewView returns a view of base, which it never changes.
func NewView(base *Dict) *View {
	if base == nil {
		base = &Dict{}
	}
	v := &View{base: base}
	v.dict = Dict{view: v, Ordered: base.Ordered}
	return v
}

// Dict returns the dict to lend.
func (v *View) Dict() *Dict { return &v.dict }

// Used lists the keys that were looked up, present or not. If all is true, the
// dict was used as a whole.
func (v *View) Used() (keys []Value, all bool) {
	for key := range v.used.All() {
		keys = append(keys, key)
	}
	return keys, v.all
}

// Changes returns the entries that were added or changed, at any depth, in
// order. It returns false if setting them on the base would not give the same
// dict, because keys were removed or moved.
func (v *View) Changes() ([]Entry, bool) {
	if v.untouched() {
		return nil, true
	}
	old, now := v.base.entries, v.dict.entries
	if len(now) < len(old) {
		return nil, false
	}
	var changes []Entry
	for i := range old {
		if !Identical(old[i].Key, now[i].Key) {
			return nil, false
		}
		if (v.all || v.used.find(now[i].Key) >= 0) && !Identical(old[i].Value, now[i].Value) {
			changes = append(changes, now[i])
		}
	}
	return append(changes, now[len(old):]...), true
}

func (v *View) untouched() bool { return !v.all && v.used.entries == nil }

func (v *View) open() {
	if v.untouched() {
		v.dict.entries, v.dict.index = slices.Clone(v.base.entries), maps.Clone(v.base.index)
	}
}

func (v *View) read(key Value) int {
	v.open()
	i := v.dict.find(key)
	if !v.all && v.used.find(key) < 0 {
		v.used.Set(key, nil)
		if i >= 0 {
			v.dict.entries[i].Value = DeepCopy(v.dict.entries[i].Value)
		}
	}
	return i
}

func (v *View) readAll() {
	if v.all {
		return
	}
	v.open()
	v.all = true
	for i, e := range v.dict.entries {
		if v.used.find(e.Key) < 0 {
			v.dict.entries[i].Value = DeepCopy(e.Value)
		}
	}
}
