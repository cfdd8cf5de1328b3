package formats

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

const maxOperators = 1000

func readExpression(text string) (value.Value, error) {
	source := []byte(text + "\n") // A heredoc ends with a line break.
	if err := screen(source); err != nil {
		return nil, err
	}
	expr, problems := hclsyntax.ParseExpression(source, "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil, explain(problems)
	}
	return evaluate(expr, source)
}

func readTfvars(text string) (*value.Dict, error) {
	source := []byte(text + "\n")
	if err := screen(source); err != nil {
		return nil, err
	}
	file, problems := hclsyntax.ParseConfig(source, "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil, explain(problems)
	}
	body := file.Body.(*hclsyntax.Body)
	if len(body.Blocks) > 0 {
		return nil, &Error{body.Blocks[0].TypeRange.Start.Line, "a block is not a value: write name = { ... }"}
	}
	d := value.NewDict(len(body.Attributes))
	for _, attribute := range slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	}) {
		v, err := evaluate(attribute.Expr, source)
		if err != nil {
			return nil, err
		}
		d.Put(value.Entry{Key: attribute.Name, Value: v, Line: attribute.SrcRange.Start.Line})
	}
	return d, nil
}

// screen refuses what would exhaust the library, which has no limits of its own.
func screen(source []byte) error {
	tokens, problems := hclsyntax.LexConfig(source, "", hcl.InitialPos)
	if problems.HasErrors() {
		return explain(problems)
	}
	depth, operators := 0, 0
	var last hclsyntax.TokenType
	for _, token := range tokens {
		line := token.Range.Start.Line
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			depth++
			if token.Type == hclsyntax.TokenOBrack && !startsValue(last) {
				operators++
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		case hclsyntax.TokenTemplateControl:
			return &Error{line, "template directives are not supported: write %%{ for a plain %{"}
		case hclsyntax.TokenNumberLit:
			if n, err := strconv.ParseFloat(string(token.Bytes), 64); err != nil && math.IsInf(n, 0) || n == 0 && tiny(token.Bytes) {
				return &Error{line, "a number is out of range"}
			}
		case hclsyntax.TokenMinus:
			if !startsValue(last) {
				operators++
			}
		case hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent, hclsyntax.TokenBang,
			hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenDot, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators++
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			continue
		}
		if depth > value.MaxDepth {
			return &Error{line, fmt.Sprintf("values nest more than %d deep", value.MaxDepth)}
		}
		if operators > maxOperators {
			return &Error{line, fmt.Sprintf("there are more than %d operators", maxOperators)}
		}
		last = token.Type
	}
	return nil
}

func startsValue(before hclsyntax.TokenType) bool {
	return before == hclsyntax.TokenEqual || before == hclsyntax.TokenComma || before == hclsyntax.TokenColon || before == hclsyntax.TokenOBrack
}

// tiny reports whether a number that rounds to zero has a negative exponent.
func tiny(number []byte) bool { return bytes.ContainsRune(number, '-') }

// explain leaves out a problem's details, which may quote the text.
func explain(problems hcl.Diagnostics) error {
	e := &Error{1, problems[0].Summary}
	if problems[0].Subject != nil {
		e.Line = problems[0].Subject.Start.Line
	}
	if e.Cause == "Variables not allowed" {
		e.Cause = "variables are not allowed: put text in double quotes, and write $${ for a plain ${"
	}
	e.Cause = strings.ToLower(e.Cause[:1]) + e.Cause[1:]
	return e
}

// evaluate walks lists and objects itself, because the library's have no order.
func evaluate(expr hclsyntax.Expression, source []byte) (value.Value, error) {
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return evaluate(expr.Expression, source)
	case *hclsyntax.TupleConsExpr:
		list := value.NewList()
		for _, item := range expr.Exprs {
			v, err := evaluate(item, source)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, v)
		}
		return list, nil
	case *hclsyntax.ObjectConsExpr:
		return evaluateObject(expr, source)
	}
	v, err := scalar(expr)
	switch {
	case err != nil || v.IsNull():
		return nil, err
	case v.Type() == cty.String:
		return v.AsString(), nil
	case v.Type() == cty.Bool:
		return v.True(), nil
	}
	// HCL has one kind of number, but whoever writes 1.0 expects to get that.
	number := v.AsBigFloat()
	if number.IsInt() && !bytes.ContainsAny(expr.Range().SliceBytes(source), ".eE") {
		if number.MantExp(nil) > int(number.Prec()) {
			return nil, &Error{expr.Range().Start.Line, "a number has too many digits"}
		}
		whole, _ := number.Int(nil)
		return value.Int(whole), nil
	}
	if f, _ := number.Float64(); !math.IsInf(f, 0) {
		return f, nil
	}
	return nil, &Error{expr.Range().Start.Line, "a number is out of range"}
}

func evaluateObject(expr *hclsyntax.ObjectConsExpr, source []byte) (value.Value, error) {
	d := value.NewDict(len(expr.Items))
	for _, item := range expr.Items {
		line := item.KeyExpr.Range().Start.Line
		key, err := scalar(item.KeyExpr)
		if err != nil {
			return nil, err
		}
		if key, err = convert.Convert(key, cty.String); err != nil || key.IsNull() {
			return nil, &Error{line, "a key must be a string"}
		}
		v, err := evaluate(item.ValueExpr, source)
		if err != nil {
			return nil, err
		}
		if err := put(d, key.AsString(), v, line); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func scalar(expr hclsyntax.Expression) (cty.Value, error) {
	problems := hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if _, ok := node.(*hclsyntax.ForExpr); ok {
			return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "for expressions are not supported", Subject: node.Range().Ptr()}}
		}
		return nil
	})
	if problems.HasErrors() {
		return cty.NilVal, explain(problems)
	}
	v, problems := expr.Value(nil)
	if problems.HasErrors() {
		return cty.NilVal, explain(problems)
	}
	if !v.IsKnown() || !v.IsNull() && !v.Type().IsPrimitiveType() {
		return cty.NilVal, &Error{expr.Range().Start.Line, "a list or object must be written out, not computed"}
	}
	return v, nil
}

func writeTfvars(d *value.Dict) (out []byte) {
	for name, v := range d.All() {
		out = append(appendHCL(fmt.Appendf(out, "%v = ", name), v, "\n"), '\n')
	}
	return out
}

// appendHCL starts each further line with indent.
func appendHCL(out []byte, v value.Value, indent string) []byte {
	switch v := v.(type) {
	case string:
		// HCL has JSON's escapes but for \b and \f, and doubles the sign that would start a template.
		escape := strings.NewReplacer(`\\`, `\\`, `\b`, `\u0008`, `\f`, `\u000c`, "${", "$${", "%{", "%%{")
		return append(out, escape.Replace(pyjson.Line(v))...)
	case *value.List:
		out = append(out, '[')
		for i, item := range v.Items {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendHCL(out, item, indent)
		}
		return append(out, ']')
	case *value.Dict:
		out = append(out, '{')
		for key, item := range v.All() {
			out = append(out, indent+"  "...)
			if name, ok := key.(string); ok && name != "for" && hclsyntax.ValidIdentifier(name) {
				out = append(out, name...)
			} else {
				out = appendHCL(out, key, indent)
			}
			out = appendHCL(append(out, " = "...), item, indent+"  ")
		}
		if v.Len() > 0 {
			out = append(out, indent...)
		}
		return append(out, '}')
	}
	return append(out, pyjson.Line(v)...)
}
