package syntax

import (
	"pillard/saltbridge/budget"
)

// Python can't compile what nests much deeper than this, or has many more branches.
const (
	maxNesting  = 30
	maxChain    = 80
	maxBranches = 500
)

type parser struct {
	scanner
	tok            token
	ahead          int // the index of the token after tok
	tags, brackets int // how many of each are open
	hidden         int // how many names the parser has made up

	texts  slab[Text]
	prints slab[Print]
	names  slab[Name]
	consts slab[Const]
	attrs  slab[Attr]
}

// A slab allocates the commonest nodes in batches, which start small.
type slab[T any] []T

func (s *slab[T]) add(node T) *T {
	if len(*s) == cap(*s) {
		*s = make([]T, 0, min(2*cap(*s)+1, 64))
	}
	*s = append(*s, node)
	return &(*s)[len(*s)-1]
}

// Parse returns the statements of a template. Its error is an *Error.
func Parse(src string, o Options, b *budget.Budget) (body []Stmt, err error) {
	defer Catch(&err)
	p := parser{scanner: newScanner(src, o, b)}
	p.next()
	return p.statements(nil), nil
}

func (p *parser) next() token {
	p.pay()
	last := p.tok
	if p.ahead == len(p.tokens) {
		p.fill()
		p.ahead = 0
	}
	p.tok = p.tokens[p.ahead]
	p.ahead++
	return last
}

func (p *parser) here() At { return At(p.tok.line) }

// is reports whether the current token is this name or operator.
func (p *parser) is(word string) bool { return p.tok.is(word) }

func (t token) is(word string) bool { return t.text == word && (t.kind == name || t.kind == operator) }

// followedBy is like is, for the token after the current one in a tag.
func (p *parser) followedBy(word string) bool {
	return p.ahead < len(p.tokens) && p.tokens[p.ahead].is(word)
}

func (p *parser) skip(word string) bool {
	found := p.is(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) skipBoth(first, second string) bool {
	return p.followedBy(second) && p.skip(first) && p.skip(second)
}

func (p *parser) expect(word string) {
	if !p.skip(word) {
		Fail(p.tok.line, "expected %q", word)
	}
}

func (p *parser) take(k kind, what string) string {
	if p.tok.kind != k {
		Fail(p.tok.line, "expected %s", what)
	}
	return p.next().text
}
