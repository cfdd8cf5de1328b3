package syntax

import (
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// tuple reads one item, or several with commas but no brackets.
func (p *parser) tuple(item func() Expr) Expr {
	at, first := p.here(), item()
	if !p.is(",") {
		return first
	}
	items := []Expr{first}
	for p.skip(",") && p.tok.kind != printEnd && p.tok.kind != tagEnd && !p.is(")") {
		items = append(items, item())
	}
	return &Sequence{at, items, true}
}

// nested bounds the parser's recursion.
func (p *parser) nested(read func() Expr) Expr {
	p.brackets++
	if p.brackets > maxNesting {
		Refuse(p.tok.line, "an expression is nested too deeply")
	}
	x := read()
	p.brackets--
	return x
}

func (p *parser) expression() Expr { return p.nested(p.conditional) }

func (p *parser) conditional() Expr {
	at, x := p.here(), p.or()
	for p.skip("if") {
		c := &Cond{At: at, Then: x, Test: p.or()}
		if p.skip("else") {
			c.Else = p.expression()
		}
		x = c
	}
	return x
}

func (p *parser) or() Expr {
	x := p.and()
	for p.skip("or") {
		x = &Logic{At(x.Pos()), false, x, p.and()}
	}
	return x
}

func (p *parser) and() Expr {
	x := p.not()
	for p.skip("and") {
		x = &Logic{At(x.Pos()), true, x, p.not()}
	}
	return x
}

func (p *parser) not() Expr {
	if at := p.here(); p.skip("not") {
		return &Unary{at, "not", p.nested(p.not)}
	}
	x := p.sum()
	op := p.comparison()
	if op == "" {
		return x
	}
	c := &Compare{At: At(x.Pos()), Items: append(make([]Expr, 0, 2), x)}
	for ; op != ""; op = p.comparison() {
		c.Ops, c.Items = append(c.Ops, op), append(c.Items, p.sum())
	}
	return c
}

func (p *parser) comparison() Op {
	switch op := p.tok.text; op {
	case "==", "!=", "<", "<=", ">", ">=", "in":
		if p.skip(op) {
			return op
		}
	case "not":
		if p.skipBoth("not", "in") {
			return "not in"
		}
	}
	return ""
}

func (p *parser) binary(x Expr, operand func() Expr) Expr {
	t := p.next()
	return &Binary{At: At(t.line), Op: t.text, X: x, Y: operand()}
}

func (p *parser) sum() Expr {
	x := p.concat()
	for p.is("+") || p.is("-") {
		x = p.binary(x, p.concat)
	}
	return x
}

func (p *parser) concat() Expr {
	x := p.product()
	if !p.is("~") {
		return x
	}
	c := &Concat{At(x.Pos()), append(make([]Expr, 0, 4), x)}
	for p.skip("~") {
		c.Items = append(c.Items, p.product())
	}
	return c
}

func (p *parser) product() Expr {
	x := p.power()
	for p.tok.kind == operator && (p.is("*") || p.is("/") || p.is("//") || p.is("%")) {
		x = p.binary(x, p.power)
	}
	return x
}

// Unlike Python's, Jinja's ** groups from the left and binds less than a sign.
func (p *parser) power() Expr {
	x := p.filtered()
	for p.is("**") {
		x = p.binary(x, p.filtered)
	}
	return x
}

func (p *parser) filtered() Expr {
	for x := p.signed(); ; {
		switch {
		case p.skip("|"):
			x = p.filter(x)
		case p.skip("is"):
			x = p.test(x)
		case p.is("("):
			x = &Call{p.here(), x, p.arguments()}
		default:
			return x
		}
	}
}

func (p *parser) signed() Expr {
	if p.is("-") || p.is("+") {
		t := p.next()
		return &Unary{At(t.line), t.text, p.nested(p.signed)}
	}
	return p.postfix(p.primary())
}

func constant(word string) (value.Value, bool) {
	switch word {
	case "true", "True":
		return true, true
	case "false", "False":
		return false, true
	}
	return nil, word == "none" || word == "None"
}

func (p *parser) primary() Expr {
	t := p.next()
	at := At(t.line)
	switch {
	case t.kind == name:
		if v, ok := constant(t.text); ok {
			return &Const{at, v}
		}
		return p.names.add(Name{At: at, Name: t.text})
	case t.kind == str && p.tok.kind != str:
		return p.consts.add(Const{at, t.text})
	case t.kind == str:
		parts := []string{t.text}
		for p.tok.kind == str {
			parts = append(parts, p.next().text)
		}
		return &Const{at, strings.Join(parts, "")}
	case t.kind == integer || t.kind == float:
		return p.consts.add(Const{at, number(t)})
	case t.is("("):
		if p.skip(")") {
			return &Sequence{At: at, Tuple: true}
		}
		x := p.tuple(p.expression)
		p.expect(")")
		return x
	case t.is("["):
		list := &Sequence{At: at}
		p.commas("]", func() { list.Items = append(list.Items, p.expression()) })
		return list
	case t.is("{"):
		dict := &Dict{At: at}
		p.commas("}", func() {
			key := p.expression()
			p.expect(":")
			dict.Items = append(dict.Items, key, p.expression())
		})
		return dict
	}
	Fail(t.line, "expected an expression")
	return nil
}

// commas reads items up to a closing bracket.
func (p *parser) commas(end string, item func()) {
	for !p.skip(end) {
		item()
		if !p.is(end) {
			p.expect(",")
		}
	}
}

func (p *parser) postfix(x Expr) Expr {
	for p.tok.kind == operator {
		switch at := p.here(); {
		case p.skip("."):
			if p.tok.kind == integer {
				x = &Item{at, x, p.primary()}
			} else {
				field := p.take(name, "a name or a number")
				x = p.attrs.add(Attr{at, x, field, field})
			}
		case p.skip("["):
			x = p.subscript(at, x)
			p.expect("]")
		case p.is("("):
			x = &Call{at, x, p.arguments()}
		default:
			return x
		}
	}
	return x
}

func (p *parser) subscript(at At, x Expr) Expr {
	bound := func() Expr {
		if p.is(":") || p.is("]") {
			return nil
		}
		return p.expression()
	}
	key := bound()
	if p.skip(":") {
		s := &Slice{At: at, X: x, Start: key, Stop: bound()}
		if p.skip(":") {
			s.Step = bound()
		}
		return s
	}
	if key == nil {
		Fail(int(at), "expected a subscript")
	}
	if p.is(",") {
		keys := &Sequence{at, []Expr{key}, true}
		for key = keys; p.skip(","); {
			keys.Items = append(keys.Items, p.expression())
		}
	}
	return &Item{at, x, key}
}

// ReservedKeyword reports whether Jinja's own calls use the name.
func ReservedKeyword(name string) bool {
	return name == "_loop_vars" || name == "_block_vars" || strings.Contains(name, "__") && name[0] == '_'
}

func (p *parser) arguments() (a Args) {
	p.expect("(")
	p.commas(")", func() {
		switch {
		case a.StarStar != nil:
			Fail(p.tok.line, "an argument follows **")
		case p.skip("**"):
			a.StarStar = p.expression()
		case p.tok.kind == name && p.followedBy("="):
			key := p.next()
			if ReservedKeyword(key.text) || len(a.Keywords) == maxBranches || slices.Contains(a.Keywords, key.text) {
				Refuse(key.line, "the keyword %s is repeated, or left to Salt", key.text)
			}
			p.next()
			a.Keywords, a.Values = append(a.Keywords, key.text), append(a.Values, p.expression())
		case a.Star == nil && p.skip("*"):
			a.Star = p.expression()
		case a.Star == nil && a.Keywords == nil:
			a.Positional = append(a.Positional, p.expression())
		default:
			Fail(p.tok.line, "an argument is out of order")
		}
	})
	return a
}

func (p *parser) filters(x Expr) Expr {
	for p.skip("|") {
		x = p.filter(x)
	}
	return x
}

func (p *parser) filter(x Expr) *Filter {
	f := &Filter{At: p.here(), X: x, Name: p.take(name, "the name of a filter or test")}
	if p.is(".") {
		Refuse(f.Pos(), "no filter or test has a dot in its name")
	}
	if p.is("(") {
		f.Args = p.arguments()
	}
	return f
}

func (p *parser) test(x Expr) Expr {
	negated := p.skip("not")
	bracketed := p.followedBy("(")
	f := p.filter(x)
	f.Test = true
	switch k := p.tok.kind; {
	case bracketed || p.is("else") || p.is("or") || p.is("and"):
	case p.is("is"):
		Fail(f.Pos(), "tests can't be chained")
	case k == name || k == str || k == integer || k == float || p.is("[") || p.is("{"):
		f.Positional = []Expr{p.postfix(p.primary())}
	}
	if negated {
		return &Unary{f.At, "not", f}
	}
	return f
}
