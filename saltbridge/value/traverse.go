package value

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Traverse is Salt's traverse_dict_and_list. key is a path joined by
// delimiter, a list of keys, or one integer. Where a dict lacks a key, Salt
// tries what it reads as in YAML ("80" as 80): pass yaml.Retype for that.
// Of each dict on the way, only single keys are read.
func Traverse(data, key Value, delimiter string, retype func(string) (Value, error)) (v Value, found bool, err error) {
	var path []Value
	switch key := key.(type) {
	case string:
		if delimiter == "" {
			return nil, false, errors.New("a delimiter is empty")
		}
		for part := range strings.SplitSeq(key, delimiter) {
			path = append(path, part)
		}
	case int:
		path = []Value{key}
	case *List:
		path = key.Items
	case Tuple:
		path = key
	default:
		return nil, false, fmt.Errorf("a %s is not a path", TypeName(key))
	}
	if len(path) == 0 {
		// Salt would return the whole, which may be of a class of its own.
		return nil, false, errors.New("a path is empty")
	}
	for _, part := range path {
		if data, found, err = descend(data, part, retype); !found {
			return nil, false, err
		}
	}
	return data, true, nil
}

func descend(data, key Value, retype func(string) (Value, error)) (Value, bool, error) {
	name, isName := key.(string)
	if _, isIndex := key.(int); !isName && !isIndex {
		return nil, false, fmt.Errorf("a path holds a %s", TypeName(key))
	}
	switch data := data.(type) {
	case *Dict:
		if v, found := data.Get(key); found || !isName {
			return v, found, nil
		}
		other, err := retype(name)
		if err != nil || other == key {
			return nil, false, err
		}
		v, found := data.Get(other)
		return v, found, nil
	case *List:
		return descendList(data.Items, key)
	case string, Bytes, Tuple:
		if isName {
			return nil, false, nil
		}
	case nil, bool, int, float64:
		return nil, false, nil
	}
	return nil, false, fmt.Errorf("a path leads into a %s", TypeName(data))
}

// descendList tries the dicts in a list, and then a position.
func descendList(items []Value, key Value) (Value, bool, error) {
	if name, ok := key.(string); ok {
		if n, err := strconv.Atoi(name); err == nil {
			key = n
		} else if mayBeInt(name) {
			return nil, false, errors.New("a path holds an unusual number")
		}
	}
	for _, item := range items {
		if d, ok := item.(*Dict); ok {
			if v, found := d.Get(key); found {
				return v, true, nil
			}
		}
	}
	i, isIndex := key.(int)
	if i < 0 {
		i += len(items)
	}
	if !isIndex || i < 0 || i >= len(items) {
		return nil, false, nil
	}
	return items[i], true, nil
}

// mayBeInt reports whether Python's int might read s.
func mayBeInt(s string) bool {
	digits := strings.TrimLeft(strings.TrimFunc(s, IsSpace), "+-")
	return digits != "" && !strings.ContainsFunc(digits, func(r rune) bool { return r != '_' && !unicode.IsDigit(r) })
}
