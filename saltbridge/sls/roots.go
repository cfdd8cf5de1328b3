package sls

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/value"
)

// Top files often choose what to load by asking whether a file is there:
//
//	{% for root in opts['pillar_roots'][saltenv] if salt['file.file_exists'](root ~ '/' ~ name) %}
//
// Go answers for paths below the roots, whose changes it sees.

// pathTest returns file.file_exists or file.directory_exists, or else nil.
func (a *attempt) pathTest(name string) jinja.Func {
	if name != "file.file_exists" && name != "file.directory_exists" || !a.c.opts.ownsModule("file") {
		return nil
	}
	return func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		if len(args) != 1 || kwargs.Len() > 0 {
			return a.callFunction(name, args, kwargs)
		}
		full, _ := args[0].(string)
		a.note(read{source: fromPath, key: full})
		switch f := a.c.files.below(full); {
		case f == nil:
			return a.callFunction(name, args, kwargs)
		case name == "file.file_exists":
			return f.exists && f.mode.IsRegular(), nil
		default:
			return f.exists && f.mode.IsDir(), nil
		}
	}
}

// below returns what stands at a path of the master's, or nil if Go can't tell.
func (f *files) below(full string) *file {
	for _, env := range f.envs {
		for _, r := range f.roots[env] {
			name, inside := strings.CutPrefix(full, strings.TrimRight(r.path, "/")+"/")
			name, ok := plainName(strings.TrimLeft(name, "/"))
			if !inside || !ok {
				continue
			}
			if found := f.look(r, name, false); found.err == nil {
				return found
			}
		}
	}
	return nil
}

// plainName drops the parts of a name that the system passes over, such as the
// one that an empty grain leaves in a//b. It refuses any other oddity.
func plainName(name string) (string, bool) {
	if fs.ValidPath(name) {
		return name, true
	}
	parts := strings.Split(name, "/")
	last := parts[len(parts)-1]
	return path.Clean(name), parts[0] != "" && last != "" && last != "." && !slices.Contains(parts, "..")
}
