package offline

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A packer turns JSON into msgpack without building its values. For the grains of
// a large fleet, those would take longer than the plan.
type packer struct {
	rest   string
	out    []byte
	budget *budget.Budget
}

var errJSON = errors.New("its value is not JSON")

func packJSON(text string) ([]byte, error) {
	p := packer{rest: text, out: make([]byte, 0, len(text)), budget: newBudget()}
	err := p.value(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = errJSON
	}
	return p.out, err
}

// take passes over spaces, and then over c if that comes next.
func (p *packer) take(c byte) bool {
	for p.rest != "" && p.rest[0] == ' ' {
		p.rest = p.rest[1:]
	}
	found := p.rest != "" && p.rest[0] == c
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *packer) value(depth int) error {
	switch {
	case depth > value.MaxDepth:
		return errJSON
	case p.take('{'):
		return p.items(msgpcode.Map32, '}', depth)
	case p.take('['):
		return p.items(msgpcode.Array32, ']', depth)
	}
	var end int
	if !strings.HasPrefix(p.rest, `"`) {
		end = strings.IndexAny(p.rest, ",]}")
	} else {
		escaped := false
		for end = 1; end < len(p.rest) && p.rest[end] != '"'; end++ {
			if p.rest[end] == '\\' {
				end, escaped = end+1, true
			}
		}
		if end++; end <= len(p.rest) && !escaped && end < 256 {
			p.out, p.rest = append(append(p.out, msgpcode.Str8, byte(end-2)), p.rest[1:end-1]...), p.rest[end:]
			return nil
		}
	}
	if end < 0 || end > len(p.rest) {
		end = len(p.rest)
	}
	v, err := pyjson.Load(p.rest[:end], p.budget)
	if err != nil {
		return errJSON
	}
	packed, err := wire.Masked(v)
	p.out, p.rest = append(p.out, packed...), p.rest[end:]
	return err
}

// items writes the count of a map or an array once it is known.
func (p *packer) items(code, closing byte, depth int) error {
	p.out = append(p.out, code, 0, 0, 0, 0)
	at, count := len(p.out)-4, uint32(0)
	for ; !p.take(closing); count++ {
		if count > 0 && !p.take(',') {
			return errJSON
		}
		if code == msgpcode.Map32 && (p.value(depth+1) != nil || !p.take(':')) {
			return errJSON
		}
		if err := p.value(depth + 1); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(p.out[at:], count)
	return nil
}
