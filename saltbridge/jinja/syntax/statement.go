package syntax

import (
	"slices"
	"strconv"
	"strings"

	"pillard/saltbridge/py/pystr"
)

// statements reads up to a tag with one of these names, or with none to the end.
func (p *parser) statements(ends []string) []Stmt {
	var body []Stmt
	for {
		switch t := p.next(); t.kind {
		case text:
			body = append(body, p.texts.add(Text{At: At(t.line), Text: t.text}))
		case printStart:
			body = append(body, p.prints.add(Print{At: At(t.line), X: p.tuple(p.expression)}))
			p.take(printEnd, "the end of the expression")
		case tagStart:
			if slices.ContainsFunc(ends, p.is) {
				return body
			}
			body = p.statement(body)
			p.take(tagEnd, "the end of the tag")
		default:
			if ends != nil {
				Fail(t.line, "the template ends before %s", ends[0])
			}
			return body
		}
	}
}

// until reads the rest of a tag and its body, and returns the name that ended it.
func (p *parser) until(ends ...string) ([]Stmt, string) {
	p.skip(":")
	p.take(tagEnd, "the end of the tag")
	p.tags++
	if p.tags > maxNesting {
		Refuse(p.tok.line, "tags are nested too deeply")
	}
	body := p.statements(ends)
	p.tags--
	return body, p.next().text
}

func (p *parser) body(end string) []Stmt {
	body, _ := p.until(end)
	return body
}

// statement adds one tag to body. Salt's own tags become Jinja's, as they do in Salt.
func (p *parser) statement(body []Stmt) []Stmt {
	at := p.here()
	switch tag := p.take(name, "the name of a tag"); tag {
	case "set":
		return append(body, p.set(at))
	case "if":
		return append(body, p.branches(at))
	case "for":
		return append(body, p.loop(at))
	case "do":
		return append(body, &Do{at, p.tuple(p.expression)})
	case "break", "continue":
		return append(body, &Jump{at, tag == "break"})
	case "with":
		return append(body, p.with(at))
	case "autoescape":
		if !p.skip("false") && !p.skip("False") {
			Refuse(int(at), "escaping for HTML is left to Salt")
		}
		return append(body, &With{At: at, Body: p.body("endautoescape")})
	case "filter":
		return append(body, &Capture{At: at, Filter: p.filters(p.filter(nil)), Body: p.body("endfilter")})
	case "macro":
		return append(body, p.macro(at))
	case "call":
		return append(body, p.callBlock(at))
	case "block":
		return append(body, p.block(at))
	case "extends":
		return append(body, &Extends{at, p.expression()})
	case "include":
		return append(body, &Include{At: at, Template: p.expression(), IgnoreMissing: p.skipBoth("ignore", "missing"), Context: p.context(true)})
	case "import":
		return append(body, p.importModule(at))
	case "from":
		return append(body, p.importNames(at))
	case "print":
		for first := true; p.tok.kind != tagEnd; first = false {
			if !first {
				p.expect(",")
			}
			body = append(body, &Print{At: at, X: p.expression()})
		}
		return body
	case "import_yaml", "import_json", "import_text":
		s := p.importModule(at)
		load := &Filter{At: at, X: &Name{At: at, Name: s.Targets[0].Name}, Name: "load" + strings.TrimPrefix(tag, "import")}
		// Salt evaluates the file's name twice, the first time as a label for its profiler.
		return append(body, &Do{at, s.Template}, s, &Set{At: at, Target: s.Targets[0], X: load})
	case "load_yaml", "load_json", "load_text":
		p.expect("as")
		p.hidden++
		target, macro := p.target(), &Name{At: at, Name: "_ " + strconv.Itoa(p.hidden)}
		load := &Filter{At: at, X: &Call{At: at, Func: macro}, Name: tag}
		return append(body, &Macro{At: at, Name: macro, Body: p.body("endload")}, &Set{At: at, Target: target, X: load})
	case "profile":
		p.expect("as")
		body = append(body, &Do{at, p.expression()})
		return append(body, p.body("endprofile")...)
	default:
		Fail(int(at), "the tag %q is unknown or misplaced", tag)
		return nil
	}
}

func (p *parser) set(at At) Stmt {
	var target Expr
	// Only Jinja 3.1.5 and later take a namespace's attribute as one of several targets.
	if p.tok.kind == name && p.followedBy(".") {
		owner := p.variable()
		p.next()
		field := p.take(name, "an attribute")
		target = &Attr{at, owner, field, field}
	} else {
		target = p.target()
	}
	if p.skip("=") {
		return &Set{At: at, Target: target, X: p.tuple(p.expression)}
	}
	if _, several := target.(*Sequence); several || p.is(",") {
		Refuse(int(at), "such a target is left to Salt")
	}
	return &Capture{At: at, Target: target, Filter: p.filters(nil), Body: p.body("endset")}
}

// target reads what can be assigned to.
func (p *parser) target() Expr {
	x := p.tuple(p.primary)
	checkTarget(x)
	return x
}

func checkTarget(x Expr) {
	if tuple, ok := x.(*Sequence); ok && tuple.Tuple {
		Operands(x, checkTarget)
	} else if _, ok := x.(*Name); !ok {
		Fail(x.Pos(), "this can't be assigned to")
	}
}

func copyTarget(x Expr) Expr {
	if n, ok := x.(*Name); ok {
		return &Name{At: n.At, Name: n.Name}
	}
	copied := &Sequence{At: At(x.Pos()), Tuple: true}
	Operands(x, func(item Expr) { copied.Items = append(copied.Items, copyTarget(item)) })
	return copied
}

func (p *parser) variable() *Name {
	at, word := p.here(), p.take(name, "a name")
	if _, reserved := constant(word); reserved {
		Fail(int(at), "%s can't be assigned to", word)
	}
	return &Name{At: at, Name: word}
}

func (p *parser) branches(at At) Stmt {
	s := &If{At: at}
	for len(s.Tests) < maxBranches {
		s.Tests = append(s.Tests, p.tuple(p.or))
		body, end := p.until("endif", "elif", "else")
		s.Bodies = append(s.Bodies, body)
		if end == "else" {
			s.Else = p.body("endif")
		}
		if end != "elif" {
			return s
		}
	}
	Refuse(int(at), "an if has too many branches")
	return nil
}

func (p *parser) loop(at At) Stmt {
	s := &For{At: at, Target: p.target()}
	p.expect("in")
	s.Iter = p.tuple(p.or)
	if p.skip("if") {
		s.Test, s.TestTarget = p.expression(), copyTarget(s.Target)
	}
	s.Recursive = p.skip("recursive")
	var end string
	s.Body, end = p.until("endfor", "else")
	if end == "else" {
		s.Else = p.body("endfor")
	}
	return s
}

func (p *parser) with(at At) Stmt {
	s := &With{At: at}
	for p.tok.kind != tagEnd {
		if len(s.Targets) > 0 {
			p.expect(",")
		}
		s.Targets = append(s.Targets, p.target())
		p.expect("=")
		s.Values = append(s.Values, p.expression())
	}
	s.Body = p.body("endwith")
	return s
}

func (p *parser) macro(at At) Stmt {
	s := &Macro{At: at, Name: p.variable()}
	p.signature(s)
	s.Body = p.body("endmacro")
	return s
}

func (p *parser) callBlock(at At) Stmt {
	s := &Macro{At: at}
	if p.is("(") {
		p.signature(s)
	}
	var isCall bool
	s.Call, isCall = p.expression().(*Call)
	if !isCall || slices.Contains(s.Call.Keywords, "caller") {
		Refuse(int(at), "expected a call, without a caller of its own")
	}
	s.Body = p.body("endcall")
	return s
}

func (p *parser) signature(s *Macro) {
	for p.expect("("); !p.skip(")"); {
		if len(s.Params) > 0 {
			p.expect(",")
		}
		param := p.variable()
		if len(s.Params) == maxBranches || slices.ContainsFunc(s.Params, func(n *Name) bool { return n.Name == param.Name }) {
			Refuse(param.Pos(), "the parameter %s is repeated, or one too many", param.Name)
		}
		s.Params = append(s.Params, param)
		if p.skip("=") {
			s.Defaults = append(s.Defaults, p.expression())
		} else if len(s.Defaults) > 0 {
			Fail(param.Pos(), "the parameter %s needs a default", param.Name)
		}
	}
}

func (p *parser) block(at At) Stmt {
	s := &Block{At: at, Name: p.take(name, "the block's name"), Scoped: p.skip("scoped"), Required: p.skip("required"), Body: p.body("endblock")}
	for _, inner := range s.Body {
		if t, isText := inner.(*Text); s.Required && (!isText || pystr.Strip(t.Text) != "") {
			Fail(int(at), "a required block must be empty")
		}
	}
	p.skip(s.Name)
	return s
}

func (p *parser) context(otherwise bool) bool {
	return p.skipBoth("with", "context") || !p.skipBoth("without", "context") && otherwise
}

func (p *parser) importModule(at At) *Import {
	s := &Import{At: at, Template: p.expression()}
	p.expect("as")
	s.Targets, s.Context = []*Name{p.variable()}, p.context(false)
	return s
}

func (p *parser) importNames(at At) Stmt {
	s := &Import{At: at, Template: p.expression()}
	p.expect("import")
	for more := true; more; more = p.skip(",") {
		if len(s.Names) > 0 && (p.is("with") || p.is("without")) && p.followedBy("context") {
			break
		}
		target := p.variable()
		s.Names = append(s.Names, target.Name)
		if target.Name[0] == '_' {
			Fail(int(at), "%s is private, and can't be imported", target.Name)
		}
		if p.skip("as") {
			target = p.variable()
		}
		s.Targets = append(s.Targets, target)
	}
	s.Context = p.context(false)
	return s
}
