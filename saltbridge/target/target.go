// Package target decides whether a top file's target matches a minion, as
// Salt's matchers do. A target is parsed once and may then be matched from any
// number of goroutines.
//
// An error other than *budget.ExceededError means that Salt must decide. Errors
// quote no grain and no pillar value.
package target

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyip"
	"pillard/saltbridge/py/pyre"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

// Options are what a target means beyond its own text.
type Options struct {
	// Nodegroups is the master's option of that name, or nil if that is not known.
	Nodegroups *value.Dict
	// Delimiter parts the path of a grain or pillar target. Empty means ":".
	Delimiter string
	// Salt is the release to follow.
	Salt release.Version
}

// A Minion is what targets are matched against. Of Grains and Pillar, a match
// reads only the keys that its target names, unless that begins with "*".
type Minion struct {
	ID             string
	Grains, Pillar *value.Dict
}

// A Target is a parsed target.
type Target struct {
	test       test
	badNetwork bool
	// MissingNodegroups are those that it names and the master lacks.
	MissingNodegroups []string
	// ByGrain says that a minion of any ID matches if it claims the right grains.
	ByGrain bool

	conditions []condition
}

type test func(Minion, *budget.Budget) (bool, error)

// Match reports whether the target selects m.
func (t *Target) Match(m Minion, b *budget.Budget) (bool, error) { return t.test(m, b) }

// GivesBool reports whether Salt's matcher is sure to return True or False. For
// a bad network it returns an empty list, which a template could tell apart.
func (t *Target) GivesBool() bool { return !t.badNetwork }

// Parse reads expr for the matcher that a top file's "match" names. Salt's
// default there is "compound".
func Parse(matcher string, expr value.Value, o Options) (*Target, error) {
	p := &parser{Options: o}
	t, err := p.parse(matcher, expr)
	if err != nil {
		return nil, err
	}
	return &Target{t, p.badNetwork, p.missing, p.byGrain, p.conditions}, nil
}

type parser struct {
	Options
	conditions []condition
	badNetwork bool
	missing    []string
	// byGrain is ByGrain for what was parsed last.
	byGrain bool
}

func never(Minion, *budget.Budget) (bool, error) { return false, nil }

func (p *parser) parse(matcher string, expr value.Value) (test, error) {
	switch expr := expr.(type) {
	case string:
		return p.text(matcher, expr, p.Delimiter)
	case *value.List:
		words, err := wordsOf(expr)
		if err == nil && matcher == "compound" {
			return p.compound(words)
		}
		if err == nil && matcher == "list" {
			return func(m Minion, _ *budget.Budget) (bool, error) {
				return slices.Contains(words, m.ID) || slices.Contains(words, ","+m.ID+","), nil
			}, nil
		}
	case nil, bool, int, float64:
		// YAML reads a target such as 123 as a number, which matches nobody.
		if matcher == "compound" || matcher == "glob" || matcher == "list" {
			return never, nil
		}
	}
	return nil, fmt.Errorf("a target is a %s, not text", value.TypeName(expr))
}

// text reads a target that is written as text, and notes its simple tests for Why.
func (p *parser) text(matcher, expr, delimiter string) (test, error) {
	t, err := p.testOf(matcher, expr, delimiter)
	if matcher != "compound" && matcher != "nodegroup" {
		p.conditions = append(p.conditions, condition{matcher, expr, delimiter, t})
	}
	return t, err
}

func (p *parser) testOf(matcher, expr, delimiter string) (test, error) {
	p.byGrain = matcher == "grain" || matcher == "grain_pcre" || matcher == "ipcidr"
	// The master sets the grain id itself.
	p.byGrain = p.byGrain && !strings.HasPrefix(expr, "id:")
	switch matcher {
	case "compound":
		return p.compound(pystr.Fields(expr, -1))
	case "nodegroup":
		words, err := p.expandNodegroup(expr)
		if err != nil {
			return nil, err
		}
		return p.compound(words)
	case "glob":
		return func(m Minion, _ *budget.Budget) (bool, error) { return pyre.Fnmatch(m.ID, expr) }, nil
	case "pcre":
		re, err := pyre.Compile(expr, 0)
		return func(m Minion, b *budget.Budget) (bool, error) { return re.Matches(m.ID, b) }, err
	case "list":
		padded := "," + expr + ","
		return func(m Minion, _ *budget.Budget) (bool, error) { return strings.Contains(padded, ","+m.ID+","), nil }, nil
	case "ipcidr":
		return p.ipcidr(expr)
	case "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact":
		return keyed(matcher, expr, delimiter, p.Salt), nil
	}
	return nil, fmt.Errorf("only Salt has the matcher %q", matcher)
}

func (p *parser) ipcidr(expr string) (test, error) {
	network, err := pyip.Network(expr)
	if errors.Is(err, pyip.ErrInvalid) {
		p.badNetwork = true
		return never, nil
	}
	grain := "ipv6"
	if network.Addr().Is4() {
		grain = "ipv4"
	}
	return func(m Minion, _ *budget.Budget) (bool, error) {
		addresses, found := m.Grains.Get(grain)
		if !found {
			return false, nil
		}
		return holds(addresses, network, !strings.Contains(expr, "/"))
	}, err
}

// holds matches a grain's addresses. Salt compares a single address as text.
func holds(addresses value.Value, network netip.Prefix, single bool) (bool, error) {
	list, ok := addresses.(*value.List)
	switch {
	case !ok:
		return false, errors.New("the grain of addresses is not a list")
	case single:
		text := network.Addr().String()
		return slices.ContainsFunc(list.Items, func(item value.Value) bool { return value.Equal(text, item) }), nil
	}
	return pyip.AnyIn(network, list.Items)
}
