package target

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyre"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// keyed returns the test of a grain or pillar target: Salt's subdict_match.
func keyed(matcher, expr, delimiter string, salt release.Version) test {
	source, style, _ := strings.Cut(matcher, "_")
	p := &patterns{style: style}
	return func(m Minion, b *budget.Budget) (bool, error) {
		data := m.Grains
		if source == "pillar" {
			data = m.Pillar
		}
		s := search{patterns: p, budget: b, salt: salt}
		matched := s.path(data, expr, cmp.Or(delimiter, ":"))
		return matched && s.err == nil, s.err
	}
}

// patterns matches text with the tails of one target.
type patterns struct {
	style   string // "", "pcre" or "exact"
	regexps sync.Map
}

func (p *patterns) match(text, pattern string, b *budget.Budget) (bool, error) {
	switch p.style {
	case "":
		return pyre.Fnmatch(text, pattern)
	case "exact":
		return text == pattern, nil
	}
	if re, ok := p.regexps.Load(pattern); ok {
		return re.(*pyre.Regexp).Matches(text, b)
	}
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return false, err
	}
	p.regexps.Store(pattern, re)
	return re.Matches(text, b)
}

// A search is one match. After an error its methods report true, which ends it.
type search struct {
	*patterns
	budget *budget.Budget
	salt   release.Version
	err    error
}

func (s *search) failed(err error) bool {
	s.err = cmp.Or(s.err, err)
	return s.err != nil
}

// path tries each way to split expr into a key and a pattern, longest key first.
func (s *search) path(data *value.Dict, expr, delimiter string) bool {
	parts := strings.Split(expr, delimiter)
	if s.failed(s.budget.Step(len(parts) * len(parts))) {
		return true
	}
	end := len(expr)
	for i := len(parts) - 1; i > 0; i-- {
		end -= len(parts[i]) + len(delimiter)
		if expr[:end] == "*" {
			return s.within(data, expr)
		}
		v, found, err := value.Traverse(data, expr[:end], delimiter, yaml.Retype)
		if s.failed(err) || found && s.within(v, expr[end+len(delimiter):]) {
			return true
		}
	}
	return false
}

func (s *search) within(v value.Value, pattern string) bool {
	switch v := v.(type) {
	case *value.Dict:
		return v.Len() > 0 && s.dict(v, pattern)
	case value.Tuple:
		return s.within(value.NewList(v...), pattern)
	case *value.List:
		for _, item := range v.Items {
			if d, ok := item.(*value.Dict); ok && s.dict(d, pattern) || s.text(item, pattern) {
				return true
			}
		}
		return false
	}
	return s.text(v, pattern)
}

func (s *search) dict(d *value.Dict, pattern string) bool {
	pattern, anyKey := strings.CutPrefix(pattern, "*:")
	if pattern == "*" || d.Find(pattern) >= 0 {
		return true
	}
	for key := range d.All() {
		if s.text(key, pattern) {
			matchesKeys, _ := s.salt.Has(release.MatchesKeys)
			return matchesKeys || s.failed(errors.New("releases of Salt differ on whether a pattern matches a key"))
		}
	}
	// Salt forgets a custom delimiter here.
	return s.path(d, pattern, ":") || anyKey && s.anyValue(d, pattern)
}

func (s *search) anyValue(d *value.Dict, pattern string) bool {
	for _, v := range d.All() {
		items := []value.Value{v}
		switch v := v.(type) {
		case *value.Dict:
			items = nil
			if s.dict(v, pattern) {
				return true
			}
		case *value.List:
			items = v.Items
		}
		for _, item := range items {
			if s.text(item, pattern) {
				return true
			}
		}
	}
	return false
}

// text matches str(v), with both sides in lower case.
func (s *search) text(v value.Value, pattern string) bool {
	pattern, err := lower(pattern)
	if s.failed(err) {
		return true
	}
	if !value.Hashable(v) {
		return s.container(pattern)
	}
	text, err := value.Str(v)
	if err == nil {
		text, err = lower(text)
	}
	if s.failed(err) || s.failed(s.budget.Step(1+len(text))) {
		return true
	}
	matched, err := s.match(text, pattern, s.budget)
	return s.failed(err) || matched
}

func lower(s string) (string, error) {
	if !pystr.KnownCase(s) {
		return "", pystr.ErrCase
	}
	return pystr.Lower(s), nil
}
