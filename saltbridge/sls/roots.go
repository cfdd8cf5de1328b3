package sls

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// Templates often look at the tree by absolute path:
//
//	{% for root in opts['pillar_roots'][saltenv] if salt['file.file_exists'](root ~ '/' ~ name) %}
//
// Go answers for paths below the roots, whose changes it sees.

// fileFunction returns Go's version of a function that takes a path, or nil.
func (a *attempt) fileFunction(name string) jinja.Func {
	switch name {
	case "file.file_exists":
		return a.withPath(false, func(f *file) (value.Value, error) { return f.exists && f.mode.IsRegular(), nil })
	case "file.directory_exists":
		return a.withPath(false, func(f *file) (value.Value, error) { return f.exists && f.mode.IsDir(), nil })
	case "file.read", "cp.get_file_str":
		return a.withPath(true, func(f *file) (value.Value, error) {
			// Salt decodes it by the master's locale.
			if !pystr.IsASCII(f.text) {
				return nil, errors.New("the file is not ASCII")
			}
			return f.text, nil
		})
	case "slsutil.renderer":
		return a.renderNested
	}
	return nil
}

// orCall returns a function that has Salt make the call whenever f can't.
func (a *attempt) orCall(name string, f jinja.Func) jinja.Func {
	return func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		v, err := f(args, kwargs)
		if err != nil && !a.c.final(err) {
			return a.callFunction(name, args, kwargs)
		}
		return v, err
	}
}

// withPath makes a function whose one argument is a path.
func (a *attempt) withPath(text bool, answer func(*file) (value.Value, error)) jinja.Func {
	return func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		if len(args) != 1 || kwargs.Len() > 0 {
			return nil, errArguments
		}
		f, err := a.fileAt(args[0], text)
		if err != nil {
			return nil, err
		}
		return answer(f)
	}
}

var errArguments = errors.New("the function is not written in Go for these arguments")

// fileAt returns the file at an absolute path. With text, it must be a regular file.
func (a *attempt) fileAt(at value.Value, text bool) (*file, error) {
	full, _ := at.(string)
	a.note(read{source: fromPath, key: full, whole: text})
	f := a.c.files.below(full, text)
	switch {
	case f == nil:
		return nil, errOutsideRoots
	case !text:
		return f, nil
	case !f.exists || !f.mode.IsRegular():
		return nil, fs.ErrNotExist
	case strings.HasPrefix(full, "//") || strings.ContainsAny(full, "?;#\t\r\n"):
		// Salt reads the path as a URL.
		return nil, errOddName
	}
	// Such a file is often a key, so it is for admins only, as it would be if Salt had read it.
	a.private = true
	return f, nil
}

// below returns the file or directory at an absolute path, or nil if Go can't tell.
func (f *files) below(full string, read bool) *file {
	for _, env := range f.envs {
		for _, r := range f.roots[env] {
			name, inside := strings.CutPrefix(full, strings.TrimRight(r.path, "/")+"/")
			name, ok := plainName(strings.TrimLeft(name, "/"))
			if !inside || !ok {
				continue
			}
			if found := f.look(r, name, read); found.err == nil {
				return found
			}
		}
	}
	return nil
}

// plainName drops the parts of a name that the system passes over, such as the
// one that an empty grain leaves in a//b. It refuses a name that is absolute, ends in a slash or has a "..".
func plainName(name string) (string, bool) {
	if fs.ValidPath(name) {
		return name, true
	}
	parts := strings.Split(name, "/")
	last := parts[len(parts)-1]
	return path.Clean(name), parts[0] != "" && last != "" && last != "." && !slices.Contains(parts, "..")
}
