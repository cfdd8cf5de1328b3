package target

import (
	"errors"
	"slices"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// Nodegroups that name each other can multiply, and Python's parser has its bounds.
const (
	mostWords        = 100_000
	deepestNodegroup = 50
)

// ErrNoNodegroups is the error of a target that names a nodegroup, if Options has none.
var ErrNoNodegroups = errors.New("the master's nodegroups are not known")

var errTooManyWords = errors.New("a target has too many words, or its nodegroups nest too deeply")

func nodegroupIn(word string) (string, bool) {
	name, ok := strings.CutPrefix(word, "N@")
	return name, ok && name != ""
}

// expandNodegroup is Salt's nodegroup_comp. An unknown group has no words.
func (p *parser) expandNodegroup(name string) ([]string, error) {
	if p.Nodegroups == nil {
		return nil, ErrNoNodegroups
	}
	if p.Nodegroups.Find(name) < 0 {
		p.missing = append(p.missing, name)
	}
	return (&expansion{groups: p.Nodegroups}).words(name)
}

type expansion struct {
	groups *value.Dict
	open   []string
	seen   int
}

func (x *expansion) words(name string) ([]string, error) {
	definition, found := x.groups.Get(name)
	if !found || slices.Contains(x.open, name) {
		return nil, nil
	}
	words, err := wordsOf(definition)
	if err != nil {
		return nil, err
	}
	x.seen += len(words)
	if x.seen > mostWords || len(x.open) > deepestNodegroup {
		return nil, errTooManyWords
	}
	if joined, ok := asOneWord(words); ok {
		return []string{joined}, nil
	}
	// Salt adds no parentheses to a group that stands alone, so "not N@a" negates only its first word.
	enclose := len(x.open) > 0
	x.open = append(x.open, name)
	var out []string
	for _, word := range words {
		more := []string{word}
		if inner, ok := nodegroupIn(word); ok {
			if more, err = x.words(inner); err != nil {
				return nil, err
			}
			enclose = true
		}
		out = append(out, more...)
	}
	x.open = x.open[:len(x.open)-1]
	if enclose && out != nil {
		out = slices.Concat([]string{"("}, out, []string{")"})
	}
	return out, nil
}

func wordsOf(definition value.Value) ([]string, error) {
	errKind := errors.New("a nodegroup or target is neither text nor a list of texts")
	switch definition := definition.(type) {
	case string:
		return pystr.Fields(definition, -1), nil
	case *value.List:
		words := make([]string, len(definition.Items))
		for i, item := range definition.Items {
			var ok bool
			if words[i], ok = item.(string); !ok || strings.Contains(words[i], "\n") {
				return nil, errKind
			}
		}
		return words, nil
	}
	return nil, errKind
}

// asOneWord reads a group of bare names as Salt does: as a list, or as one regular expression.
func asOneWord(words []string) (string, bool) {
	for _, word := range words {
		if isOperator(word) || strings.Contains(word, "*") || len(word) > 1 && word[1] == '@' && word[0] >= 'A' && word[0] <= 'Z' {
			return "", false
		}
	}
	joined := strings.Join(words, ",")
	if strings.ContainsAny(joined, `([{\?}])`) {
		return "E@" + joined, true
	}
	return "L@" + joined, true
}
