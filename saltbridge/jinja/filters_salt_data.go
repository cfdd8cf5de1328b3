package jinja

import (
	"slices"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

func saltDataFilters() methods {
	m := methods{
		"is_list": classTest(is[*value.List]),
		"is_iter": unary((*renderer).isCollection),
		"sequence": unary(func(r *renderer, v value.Value) value.Value {
			if isForeign(v) {
				r.refuse("the class of this object")
			}
			if isContainer(v) || is[*set](v) || is[*group](v) {
				return v
			}
			return value.NewList(v)
		}),
		"sorted_ignorecase": unary(func(r *renderer, v value.Value) *value.List {
			return r.sorted(v, func(v value.Value) value.Value { return r.lower(r.text(v)) }, r.order, false)
		}),
		"substring_in_list": def("list_to_search", func(r *renderer, a []value.Value) value.Value {
			return r.anyItem(a[1], func(item value.Value) bool { return r.contains(item, a[0]) })
		}),
		"exactly_one_true": unary(func(r *renderer, v value.Value) bool { return r.exactly(v, 1) }),
		"exactly_n_true":   def("amount", func(r *renderer, a []value.Value) value.Value { return r.exactly(a[0], r.int(a[1])) }, 1),
		"flatten": def("levels preserve_nulls", func(r *renderer, a []value.Value) value.Value {
			f := flattener{renderer: r, nulls: r.truth(a[2]), seen: map[any]bool{}}
			levels := maxIndex
			if a[1] != nil {
				levels = r.int(a[1])
			}
			f.add(a[0], levels, 0)
			return &value.List{Items: f.out}
		}, nil, false),
		"traverse": def("key default delimiter", func(r *renderer, a []value.Value) value.Value {
			return r.traverse(a[0], a[1], a[2], r.separator(a[3]))
		}, nil, ":"),
		"compare_lists": def("new", compareLists),
		"compare_dicts": def("new", compareDicts),
		"method_call":   free(methodCall),
		"mysql_to_dict": def("key", tableToDict),
		"to_entries":    unary(toEntries),
		"from_entries":  unary(fromEntries),

		"set_dict_key_value":    pathChanger(nil, nil),
		"append_dict_key_value": pathChanger(newList, func(r *renderer, at, v value.Value) { r.invoke(at, "append", v) }),
		"extend_dict_key_value": pathChanger(newList, func(r *renderer, at, v value.Value) { r.invoke(at, "extend", v) }),
		"update_dict_key_value": pathChanger(newDict, func(r *renderer, at, v value.Value) { r.invoke(at, "update", v) }),

		"json_encode_dict": encoder(is[*value.Dict]), "json_decode_dict": encoder(is[*value.Dict]),
		"json_encode_list": encoder(is[*value.List]), "json_decode_list": encoder(is[*value.List]),
	}
	m["to_entries"].since, m["from_entries"].since = release.EntryFilters, release.EntryFilters
	return m
}

func (r *renderer) isCollection(v value.Value) bool {
	_, isText := asText(v)
	return !isText && r.iterable(v)
}

func (r *renderer) exactly(v value.Value, want int) bool {
	count := 0
	return !r.anyItem(v, func(item value.Value) bool {
		if r.truth(item) {
			count++
		}
		return count > max(want, 0)
	}) && count >= want
}

type flattener struct {
	*renderer
	nulls bool
	seen  map[any]bool
	out   []value.Value
}

func (f *flattener) add(v value.Value, levels, depth int) {
	f.nest(depth)
	// Salt takes any collection that it meets twice for a cycle. Python may or
	// may not share equal tuples, or reuse the address of a passing value.
	if is[*value.List](v) || is[*value.Dict](v) {
		if f.seen[v] {
			f.fail("flatten met one list twice")
		}
		f.seen[v] = true
	} else if depth > 0 {
		f.refuse("flattening such a value")
	}
	g, passing := v.(*generator)
	passing = passing && !g.borrows
	for _, item := range f.items(v) {
		switch {
		case !f.nulls && f.position([]value.Value{nil, "None", "null"}, item) >= 0:
		case !f.isCollection(item) || levels <= 0:
			f.out = f.push(f.out, item)
		case passing:
			f.refuse("flattening a generator of new lists")
		default:
			f.add(item, levels-1, depth+1)
		}
	}
}

// traverse goes one key at a time, to check each value on the way and read no other.
func (r *renderer) traverse(data, path, fallback value.Value, delimiter string) value.Value {
	if s, ok := path.(string); ok {
		r.payForSplit(s, delimiter)
		path = r.texts(strings.Split(s, delimiter))
	} else if isInteger(path) {
		path = value.Tuple{path}
	}
	for _, key := range r.items(path) {
		if !isScalar(data) && !isContainer(data) {
			r.misuse("traversed", data)
		}
		items, _ := asItems(data)
		r.step(len(items))
		var found bool
		var err error
		data, found, err = value.Traverse(data, value.NewList(r.key(key)), delimiter, yaml.Retype)
		r.check(err)
		if !found {
			return fallback
		}
	}
	return data
}

func compareLists(r *renderer, a []value.Value) value.Value {
	out := &value.Dict{}
	for i, name := range [...]string{"new", "old"} {
		if !is[*value.List](a[i]) {
			r.misuse("compared", a[i])
		}
		only := slices.DeleteFunc(r.list(a[1-i]).Items, func(v value.Value) bool { return r.contains(a[i], v) })
		if len(only) > 0 {
			out.Set(name, &value.List{Items: only})
		}
	}
	return out
}

func compareDicts(r *renderer, a []value.Value) value.Value {
	before, after, out := r.dict(a[0]), r.dict(a[1]), &value.Dict{}
	for key, now := range after.All() {
		if was, found := before.Get(r.key(key)); !found {
			out.Set(key, value.DictOf("old", "", "new", now))
		} else if !r.equal(was, now) {
			out.Set(key, value.DictOf("old", was, "new", now))
		}
	}
	for key, was := range before.All() {
		if after.Find(r.key(key)) < 0 {
			out.Set(key, value.DictOf("new", "", "old", was))
		}
	}
	if out.Len() > 1 {
		r.refuse("the order of a set")
	}
	return out
}

func methodCall(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
	if len(a) < 2 || kwargs.Find("obj") >= 0 || kwargs.Find("f_name") >= 0 {
		r.fail("method_call needs a name")
	}
	name := r.text(a[1])
	// This call is outside the sandbox, where format has other rules.
	if strings.HasPrefix(name, "format") || !isScalar(a[0]) && !isContainer(a[0]) {
		r.refuse("this use of method_call")
	}
	method, found := r.findAttr(a[0], name)
	if !found {
		return nil
	}
	return r.call(method, slices.Clone(a[2:]), kwargs)
}

func toEntries(r *renderer, v value.Value) *value.List {
	keys := v
	if list, ok := v.(*value.List); ok {
		keys = newSpan(0, len(list.Items), 1)
	} else {
		r.dict(v)
	}
	return r.list(r.mapped(keys, func(key value.Value) value.Value {
		r.grow(3 * entryBytes)
		return value.DictOf("key", key, "value", r.item(v, key))
	}))
}

func fromEntries(r *renderer, v value.Value) *value.Dict {
	out := &value.Dict{}
	for _, item := range r.items(v) {
		entry := map[string]value.Value{}
		for key, v := range r.dict(item).All() {
			entry[r.lower(r.text(key))] = v
		}
		for _, name := range [...]string{"key", "name"} {
			if r.truth(entry[name]) {
				r.setItem(out, entry[name], entry["value"])
				break
			}
		}
	}
	return out
}

// tableToDict reads the lines of a table as the mysql command draws it.
func tableToDict(r *renderer, a []value.Value) value.Value {
	rows := &value.Dict{}
	var headings []string
	for _, item := range r.items(a[0]) {
		line := r.plainText(item)
		r.payForSplit(line, "|")
		if line == "" || line[0] == '+' {
			continue
		}
		cells := strings.Split(line, "|")
		if len(headings) < 2 {
			headings = cells
			continue
		}
		if len(cells) < len(headings)-1 {
			r.fail("a row of the table is too short")
		}
		row := &value.Dict{}
		for i := 1; i < len(headings)-1; i++ {
			r.setItem(row, pystr.Strip(headings[i]), toNumber(r, pystr.Strip(cells[i])))
		}
		key, found := row.Get(r.key(a[1]))
		if !found {
			r.fail("the table has no such column")
		}
		r.setItem(rows, key, row)
	}
	return rows
}

func (r *renderer) invoke(owner value.Value, name string, arg value.Value) {
	method := r.method(owner, name)
	if method == nil {
		r.misuse("changed by "+name, owner)
	}
	r.apply(method, []value.Value{owner, arg}, nil)
}

func newList(bool) value.Value { return &value.List{} }

func newDict(ordered bool) value.Value { return &value.Dict{Ordered: ordered} }

// pathChanger makes a filter that changes the value at a path, which starts as empty
// if it is None or missing. Without a change, the value is replaced.
func pathChanger(empty func(ordered bool) value.Value, change func(r *renderer, at, v value.Value)) *builtin {
	return def("keys value delimiter ordered_dict", func(r *renderer, a []value.Value) value.Value {
		d, path, delimiter, ordered := r.dict(a[0]), r.plainText(a[1]), r.separator(a[3]), r.truth(a[4])
		if len(delimiter) > 1 && strings.Contains(path, delimiter+delimiter[len(delimiter)-1:]) || len(delimiter) > 2 {
			r.refuse("a delimiter that may overlap itself")
		}
		for key, rest, more := strings.Cut(path, delimiter); more; key, rest, more = strings.Cut(path, delimiter) {
			inner, _ := d.Get(key)
			if !is[*value.Dict](inner) {
				inner = newDict(ordered)
				r.setItem(d, key, inner)
			}
			d, path = r.dict(inner), rest
		}
		if change == nil {
			r.setItem(d, path, a[2])
			return a[0]
		}
		at, _ := d.Get(path)
		if at == nil {
			at = empty(ordered)
			r.setItem(d, path, at)
		}
		change(r, at, a[2])
		return a[0]
	}, ":", false)
}

// encoder makes the filters that turn every string of a dict or list into bytes.
func encoder(accepts func(value.Value) bool) *builtin {
	return unary(func(r *renderer, v value.Value) value.Value {
		r.checkPlain(v)
		if !accepts(v) {
			r.misuse("encoded", v)
		}
		return r.copy(v, 0, func(v value.Value) value.Value {
			if s, ok := v.(string); ok {
				return value.Bytes(s)
			}
			return v
		})
	})
}
