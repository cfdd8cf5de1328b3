// Package formats reads the values and files that people give pillarctl, and
// writes files that read back the same. Errors name a line and never quote the
// text, which may be secret.
package formats

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// A Format is a way to write values.
type Format string

// String is for single values only, and Env for files only. A file of HCL is a .tfvars file.
// SLS is YAML that Salt would first run through Jinja.
const (
	String Format = "string"
	YAML   Format = "yaml"
	SLS    Format = "sls"
	JSON   Format = "json"
	HCL    Format = "hcl"
	Env    Format = "env"
)

// An Error says where and why a text was refused.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Named returns the file format of a name such as "yml" or "tfvars".
func Named(name string) (Format, error) {
	switch strings.ToLower(name) {
	case "yaml", "yml":
		return YAML, nil
	case "sls":
		return SLS, nil
	case "json":
		return JSON, nil
	case "tfvars", "hcl":
		return HCL, nil
	case "env", "dotenv":
		return Env, nil
	}
	return "", fmt.Errorf("unknown format %q: the formats are yaml, json, tfvars and env", name)
}

// OfFile returns the format that a file's name stands for.
func OfFile(path string) (Format, error) {
	if format, err := Named(strings.TrimPrefix(filepath.Ext(path), ".")); err == nil {
		return format, nil
	}
	if strings.HasPrefix(strings.ToLower(filepath.Base(path)), ".env.") {
		return Env, nil
	}
	return "", fmt.Errorf("can't tell the format of %q: its name does not end in .yaml, .json, .tfvars or .env", path)
}

// Value reads one value. A String keeps every byte, and is bytes unless it is UTF-8.
func Value(data []byte, format Format) (value.Value, error) {
	if format == String || format == "" {
		if utf8.Valid(data) {
			return string(data), nil
		}
		return value.Bytes(data), nil
	}
	text, err := Decode(data)
	if err != nil {
		return nil, err
	}
	if format == HCL {
		return readExpression(text)
	}
	return load(text, format)
}

// File reads a file of names and values. An empty one is an empty dict.
func File(data []byte, format Format) (*value.Dict, error) {
	d, encrypted, err := EncryptedFile(data, format)
	if encrypted {
		return nil, &Error{1, "the file is for Salt's gpg renderer, so its values are encrypted"}
	}
	return d, err
}

// EncryptedFile is File, but also reads one that begins with #!yaml|gpg. It reports
// whether this one does, and so needs to be decrypted.
func EncryptedFile(data []byte, format Format) (d *value.Dict, encrypted bool, err error) {
	text, err := Decode(data)
	if err == nil && (format == YAML || format == SLS) {
		format, encrypted, err = renderersOf(text, format)
	}
	if err != nil {
		return nil, false, err
	}
	d, err = readDict(text, format)
	return d, encrypted, err
}

func readDict(text string, format Format) (*value.Dict, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return value.NewDict(0), nil
	case format == HCL:
		return readTfvars(text)
	case format == Env:
		return readEnv(text)
	}
	v, err := load(text, format)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return value.NewDict(0), nil
	}
	if d, ok := v.(*value.Dict); ok {
		return d, nil
	}
	return nil, &Error{1, "the file must map names to values, but holds a " + value.TypeName(v)}
}

// No JSON string spans lines, so such a line is a comment.
var commentLine = lazy(`(?m)^[ \t]*(//|#).*`)

// InvisibleCause returns a remark to add to a YAML error, if its line or the one before has a tab or a no-break space.
func InvisibleCause(text string, line int) string {
	lines := strings.Split(text, "\n")
	for _, near := range lines[min(max(line-2, 0), len(lines)):min(line, len(lines))] {
		if strings.HasPrefix(strings.TrimLeft(near, " "), "\t") {
			return " (YAML can't be indented with tabs)"
		}
		if strings.Contains(near, "\u00a0") {
			return " (a no-break space is not a space in YAML)"
		}
	}
	return ""
}

func load(text string, format Format) (v value.Value, err error) {
	// Aliases may multiply a text, but not without end.
	limits := budget.Defaults()
	limits.Steps = 1_000_000 + 4*len(text)
	b := budget.New(context.Background(), limits)
	switch format {
	case YAML:
		v, err = yaml.Load(text, b)
	case JSON:
		v, err = pyjson.LoadUnique(commentLine().ReplaceAllString(text, ""), b)
	default:
		return nil, fmt.Errorf("can't read this as %q", format)
	}
	if e, ok := errors.AsType[*yaml.Error](err); ok {
		return nil, &Error{e.Line, e.Cause + InvisibleCause(text, e.Line)}
	}
	if e, ok := errors.AsType[*pyjson.Error](err); ok {
		return nil, &Error{e.Line, e.Cause}
	}
	return v, err
}

// Write returns a file that File reads as d. It refuses, by name, a value that
// the format can't hold, and any secret.
func Write(d *value.Dict, format Format) ([]byte, error) {
	if data, ok := write(d, format); ok {
		return data, nil
	}
	for name, v := range d.All() {
		if _, ok := write(value.DictOf(name, v), format); !ok {
			return nil, fmt.Errorf("the name or the value of %s can't be written as %s", pyjson.Line(name), format)
		}
	}
	return nil, fmt.Errorf("these values can't be written as %s", format)
}

func write(d *value.Dict, format Format) ([]byte, bool) {
	var out []byte
	switch format {
	case YAML, SLS:
		out = []byte(yaml.Print(d))
	case JSON:
		out = []byte(pyjson.Print(d) + "\n")
	case HCL:
		out = writeTfvars(d)
	case Env:
		out = writeEnv(d)
	}
	again, err := File(out, format)
	return out, err == nil && value.Identical(d, again)
}

// lazy keeps a pattern out of pillarctl's start-up time.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
