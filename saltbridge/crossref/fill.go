package crossref

import (
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"pillard/saltbridge/gpg"
	"pillard/saltbridge/value"
)

// An Input is what the references of one compile are filled in from.
type Input struct {
	Refs []*Ref
	// Pillar is all layers merged, and Files the layer that the templates made. Neither is changed.
	Pillar, Files *value.Dict
	// InSet returns a set's value of a key. Its error is shown to the minion.
	InSet func(set, key string) (v value.Value, found bool, err error)
	// Unsure, if set, reports whether an error that is already known may have changed what Pillar has
	// at a key. A reference to such a key is left out, and neither takes its default nor adds an error.
	Unsure func(key string, found bool) bool
}

// A Result is a pillar with its references filled in. A value that could not be made is left out.
type Result struct {
	Pillar *value.Dict
	// Errors begin with a file and a line, and quote no value.
	Errors []string
	Uses   []Use
}

// A Use says that the value at a path is made from a reference.
type Use struct {
	Path []string
	*Ref
	// Defaulted says that the key is missing, and the default was taken.
	Defaulted bool
}

// Fill puts values in place of placeholders. One that stands alone becomes the value, of any type, and
// one within a string becomes text. A value that is made from a secret is a secret. A secret that holds
// nil stands for one whose value is not at hand, and whatever is made from it is such a secret too.
func Fill(in Input) Result {
	if len(in.Refs) == 0 {
		return Result{Pillar: in.Pillar}
	}
	f := &filler{Input: in, table: newTable(in.Refs), filled: map[value.Value]*outcome{}}
	f.root, _ = f.bind(in.Pillar, in.Files, nil)
	f.result.Pillar, _ = f.fill(f.root).value.(*value.Dict)
	return f.result
}

type filler struct {
	Input
	table table
	// root is Pillar with a *site in place of each string that has placeholders.
	root value.Value
	// filled has a key for each site, and for each list or dict that holds one. The outcome is nil until it is known.
	filled map[value.Value]*outcome
	// underway lists the sites that are being filled in, the outermost first.
	underway []*site
	// copied counts the bytes of the values that took a placeholder's place.
	copied int
	result Result
}

// A site is a string with placeholders.
type site struct {
	path  []string
	text  string
	found []occurrence
	// fault, if set, is why it can't be filled in.
	fault string
	busy  bool
}

// An outcome is a value as far as it could be made.
type outcome struct {
	value value.Value
	// gone says that there is none, and flawed that it is gone or lacks a part.
	gone, flawed bool
}

var failed = outcome{gone: true, flawed: true}

// bind returns v with sites in place of the strings that have placeholders, and reports whether there
// are any. Only a string that the files have at the same place counts.
func (f *filler) bind(v, inFiles value.Value, path []string) (value.Value, bool) {
	inFiles = value.Revealed(inFiles)
	switch v := v.(type) {
	case value.Secret:
		if inner, ok := f.bind(v.Reveal(), inFiles, path); ok {
			return value.Conceal(inner), true
		}
	case *value.Dict:
		if d, ok := inFiles.(*value.Dict); ok {
			return f.bindDict(v, d, path)
		}
	case *value.List, value.Tuple:
		return f.bindItems(v, inFiles, path)
	case string, value.Bytes:
		if text, found := f.table.find(v); found != nil && v == inFiles {
			s := &site{path: slices.Clone(path), text: text, found: found}
			if _, isText := v.(string); !isText || slices.ContainsFunc(found, func(o occurrence) bool { return o.damaged }) {
				s.fault = "was changed before its value was known, as when the output of a filter such as json or yaml stays a string"
			}
			return s, true
		}
	}
	return v, false
}

func (f *filler) bindDict(d, inFiles *value.Dict, path []string) (value.Value, bool) {
	bound := d
	for i, e := range d.Entries() {
		if !MayBeInEntry(e) {
			continue
		}
		original, _ := inFiles.Get(e.Key)
		name, _ := value.Str(e.Key) // fails only for what no pillar can hold
		v, ok := f.bind(e.Value, original, append(path, name))
		if _, found := f.table.find(e.Key); found != nil && inFiles.Find(e.Key) >= 0 {
			v, ok = &site{found: found, fault: "is used as a key, and can only be a value"}, true
		}
		if ok && bound == d {
			bound = d.Clone()
			f.filled[bound] = nil
		}
		if ok {
			bound.Entries()[i].Value = v
		}
	}
	return bound, bound != d
}

func (f *filler) bindItems(v, inFiles value.Value, path []string) (value.Value, bool) {
	originals, _ := value.Items(inFiles)
	some := false
	bound := mapItems(v, func(i int, item value.Value) value.Value {
		if i >= len(originals) {
			return item
		}
		item, ok := f.bind(item, originals[i], append(path, strconv.Itoa(i)))
		some = some || ok
		return item
	})
	if !some {
		return v, false
	}
	if list, ok := bound.(*value.List); ok {
		f.filled[list] = nil
	}
	return bound, true
}

// fill returns a part of root with all its sites filled in.
func (f *filler) fill(v value.Value) outcome {
	switch v := v.(type) {
	case value.Secret:
		o := f.fill(v.Reveal())
		o.value = value.Conceal(o.value)
		return o
	case value.Tuple:
		return f.fillItems(v)
	case *site, *value.List, *value.Dict:
		return f.fillOnce(v)
	}
	return outcome{value: v}
}

func (f *filler) fillOnce(v value.Value) (o outcome) {
	known, holdsSites := f.filled[v]
	s, isSite := v.(*site)
	d, isDict := v.(*value.Dict)
	switch {
	case known != nil:
		return *known
	case isSite:
		o = f.fillSite(s)
	case !holdsSites:
		return outcome{value: v}
	case isDict:
		o = f.fillDict(d)
	default:
		o = f.fillItems(v)
	}
	f.filled[v] = &o
	return o
}

func (f *filler) fillDict(d *value.Dict) outcome {
	filled, flawed := value.NewDict(d.Len()), false
	filled.Ordered = d.Ordered
	for _, e := range d.Entries() {
		o := f.fill(e.Value)
		if e.Value, flawed = o.value, flawed || o.flawed; !o.gone {
			filled.Put(e)
		}
	}
	return outcome{value: filled, flawed: flawed}
}

// fillItems gives up the whole list if an item is gone, since the others would move.
func (f *filler) fillItems(v value.Value) (whole outcome) {
	whole.value = mapItems(v, func(_ int, item value.Value) value.Value {
		o := f.fill(item)
		whole.gone, whole.flawed = whole.gone || o.gone, whole.flawed || o.flawed
		return o.value
	})
	return whole
}

func (f *filler) fail(r *Ref, what string) outcome {
	message := fmt.Sprintf("%s:%d: the reference to %s %s", r.File, r.Line, r, what)
	// A list of thousands would help no one.
	if all := &f.result.Errors; len(*all) < 100 && !slices.Contains(*all, message) {
		*all = append(*all, message)
	}
	return failed
}

func (f *filler) fillSite(s *site) outcome {
	first := s.found[0]
	switch {
	case s.fault != "":
		return f.fail(first.Ref, s.fault)
	case s.busy:
		var keys []string
		for _, on := range append(slices.Clone(f.underway[slices.Index(f.underway, s):]), s) {
			keys = append(keys, strings.Join(on.path, ":"))
		}
		return f.fail(first.Ref, "is part of a cycle: "+strings.Join(keys, " -> "))
	}
	s.busy, f.underway = true, append(f.underway, s)
	defer func() { s.busy, f.underway = false, f.underway[:len(f.underway)-1] }()
	if first.start == 0 && first.end == len(s.text) && !first.asText && !first.URLEncode {
		return f.valueOf(first.Ref, s.path)
	}
	return f.fillText(s)
}

func (f *filler) fillText(s *site) outcome {
	var out strings.Builder
	done, secret, unknown, flawed := 0, false, false, false
	for _, at := range s.found {
		o := f.valueOf(at.Ref, s.path)
		_, isSecret := o.value.(value.Secret)
		text, err := textOf(value.Revealed(o.value), at.URLEncode)
		switch secret = secret || isSecret; {
		case o.flawed:
			flawed = true
		case isUnknown(o.value):
			unknown = true
		case err != nil:
			flawed = f.fail(at.Ref, err.Error()).flawed
		}
		out.WriteString(s.text[done:at.start])
		out.WriteString(text)
		done = at.end
	}
	switch text := out.String() + s.text[done:]; {
	case flawed:
		return failed
	case unknown:
		return outcome{value: value.Secret{}}
	case secret:
		return outcome{value: value.Conceal(text)}
	default:
		return outcome{value: text}
	}
}

func isUnknown(v value.Value) bool {
	secret, ok := v.(value.Secret)
	return ok && secret.Reveal() == nil
}

func textOf(v value.Value, urlEncode bool) (text string, err error) {
	switch raw, isBytes := v.(value.Bytes); v.(type) {
	case string, bool, int, *big.Int, float64:
		text, err = value.Str(v)
	case nil:
		err = errors.New("stands within a string, but the value is null")
	default:
		if text = string(raw); !isBytes || !urlEncode {
			err = fmt.Errorf("stands within a string, but the value is a %s", value.TypeName(v))
		}
	}
	if urlEncode {
		// A plus is a space only in a query.
		text = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	}
	return text, err
}

// valueOf returns what r stands for, at a site's path.
func (f *filler) valueOf(r *Ref, path []string) outcome {
	use := len(f.result.Uses)
	f.result.Uses = append(f.result.Uses, Use{Path: path, Ref: r})
	o, found := f.target(r)
	switch {
	case found:
	case r.HasDefault:
		f.result.Uses[use].Defaulted = true
		bound, _ := f.bind(r.Default, r.Default, path)
		o = f.fill(bound)
	case r.Set == "":
		return f.fail(r, "finds no such key in the minion's pillar, and has no default")
	default:
		return f.fail(r, "finds no such value, and has no default")
	}
	switch _, inFiles := LookUp(f.Files, r.Key); {
	case o.flawed:
		return failed
	case !f.fits(o.value, len(path)):
		return f.fail(r, fmt.Sprintf("makes the pillar too large: references may add %d MiB, and nest values %d deep", maxCopied>>20, value.MaxDepth))
	case inFiles && r.Set == "" && isEncrypted(o.value):
		return f.fail(r, "finds a value that Salt decrypts only later, by decrypt_pillar; import the GPG keys, or use the gpg renderer")
	}
	return o
}

// target returns the value at r's key, and whether there is one.
func (f *filler) target(r *Ref) (outcome, bool) {
	if r.Echoed {
		return f.fail(r, "is refused, because the minion's request holds its placeholder"), true
	}
	if r.Set != "" {
		v, found, err := f.InSet(r.Set, r.Key)
		if err != nil {
			return f.fail(r, "fails: "+err.Error()), true
		}
		return outcome{value: v}, found
	}
	o, found := f.lookUp(f.root, strings.Split(r.Key, ":"))
	if f.Unsure != nil && f.Unsure(r.Key, found) {
		return failed, true
	}
	return o, found
}

// isEncrypted reports whether v holds a secret that is still a GPG message. Salt would not decrypt a copy of it.
func isEncrypted(v value.Value) bool {
	if secret, ok := v.(value.Secret); ok {
		text, _ := secret.Reveal().(string)
		return strings.Contains(text, gpg.Begin)
	}
	d, _ := v.(*value.Dict)
	items, _ := value.Items(v)
	return slices.ContainsFunc(items, isEncrypted) || slices.ContainsFunc(d.Entries(), func(e value.Entry) bool { return isEncrypted(e.Value) })
}

// lookUp fills in only what lies on the path or at its end, so a key can refer to its neighbours.
func (f *filler) lookUp(v value.Value, path []string) (outcome, bool) {
	if len(path) == 0 || isUnknown(v) {
		return f.fill(v), true
	}
	switch v := v.(type) {
	case value.Secret:
		o, found := f.lookUp(v.Reveal(), path)
		o.value = value.Conceal(o.value)
		return o, found
	case *site:
		o := f.fill(v)
		if o.flawed {
			return failed, true
		}
		return f.lookUp(o.value, path)
	}
	if inner, found := child(v, path[0]); found {
		return f.lookUp(inner, path[1:])
	}
	return outcome{}, false
}

// child takes one step of a key. As in pillar.get, "80" also finds the number 80, or that position of a list.
func child(v value.Value, name string) (value.Value, bool) {
	d, _ := v.(*value.Dict)
	if inner, found := d.Get(name); found {
		return inner, true
	}
	n, err := strconv.Atoi(name)
	if err != nil || strconv.Itoa(n) != name {
		return nil, false
	}
	if items, _ := value.Items(v); n >= 0 && n < len(items) {
		return items[n], true
	}
	return d.Get(n)
}

// LookUp returns what a value without placeholders has at a key, as a reference would find it.
func LookUp(v value.Value, key string) (value.Value, bool) {
	o, found := (&filler{}).lookUp(v, strings.Split(key, ":"))
	return o.value, found
}

// References to references can double a value at each step, so their total is bounded.
const maxCopied = 64 << 20

// fits charges for v at a depth, and reports whether it is within the limits.
func (f *filler) fits(v value.Value, depth int) bool {
	const overhead = 16
	f.copied += overhead
	fits := f.copied <= maxCopied && depth <= value.MaxDepth
	switch v := value.Revealed(v).(type) {
	case string:
		f.copied += len(v)
	case value.Bytes:
		f.copied += len(v)
	case *value.Dict:
		return fits && !slices.ContainsFunc(v.Entries(), func(e value.Entry) bool { return !f.fits(e.Key, depth) || !f.fits(e.Value, depth+1) })
	default:
		items, _ := value.Items(v)
		return fits && !slices.ContainsFunc(items, func(item value.Value) bool { return !f.fits(item, depth+1) })
	}
	return fits && f.copied <= maxCopied
}
