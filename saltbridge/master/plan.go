package master

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/rogpeppe/go-internal/diff"
)

// A Plan lists changes to a master's files, in the order to make them.
type Plan struct {
	// Modules is the directory of the Python modules.
	Modules string
	Changes []Change
	// Warnings name settings of the master's that the plan can't make safe or make work.
	Warnings []string

	// Before is the master's config without the changes. Connect also sets After and Stale.
	Before, After *Config
	// Stale names the settings that the master's own files have changed since setup, and whose old value pillard's file holds.
	Stale []string
}

// A Change replaces one file. Old is nil for a new file, and New for one to remove.
type Change struct {
	Path     string
	Old, New []byte
	// Module tells pillard's own code from configuration.
	Module bool

	like string // a file whose owner and mode it takes, where that exists
}

// Diff shows the change in the unified format.
func (c Change) Diff() string {
	text := diff.Diff(c.Path, c.Old, c.Path, c.New)
	_, text, _ = bytes.Cut(text, []byte("\n")) // the first line is a command
	return string(text)
}

func (p *Plan) add(c Change) error {
	var err error
	if c.Old, err = os.ReadFile(c.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(c.Old, c.New) || (c.Old == nil) != (c.New == nil) {
		p.Changes = append(p.Changes, c)
	}
	return nil
}

// addConfig adds the changes to config files, those of first before the rest. Files of pillard's
// own take their owner and mode from the file like, and others keep theirs.
func (p *Plan) addConfig(dir string, files overlay, like string, first ...string) error {
	ours, done := withoutOurs(dir), map[string]bool{}
	for _, path := range append(first, slices.Sorted(maps.Keys(files))...) {
		text, changes := files[path]
		if !changes || done[path] {
			continue
		}
		done[path] = true
		change := Change{Path: path, New: text, like: path}
		if _, ok := ours[path]; ok {
			change.like = like
		}
		if err := p.add(change); err != nil {
			return err
		}
	}
	return nil
}

// Apply makes all the changes and then calls confirm, if any. If anything fails, it takes them back.
// Each file is replaced in one step.
func (p *Plan) Apply(confirm func() error) error {
	var err error
	made := 0
	for ; made < len(p.Changes); made++ {
		if err = p.Changes[made].apply(); err != nil {
			break
		}
	}
	if err == nil && confirm != nil {
		err = confirm()
	}
	if err == nil {
		return nil
	}
	for _, c := range slices.Backward(p.Changes[:made]) {
		c.Old, c.New = c.New, c.Old
		if failed := c.apply(); failed != nil {
			return fmt.Errorf("%w; and %s could not be put back: %w", err, c.Path, failed)
		}
	}
	return err
}

func (c Change) apply() error {
	if c.New == nil {
		return os.Remove(c.Path)
	}
	target, _ := filepath.EvalSymlinks(c.Path) // empty for a new file
	target = cmp.Or(target, c.Path)
	if err := makeReadableDir(filepath.Dir(target)); err != nil {
		return err
	}
	// Salt loads neither a hidden config file nor a module without a known suffix.
	file, err := os.CreateTemp(filepath.Dir(target), ".pillard-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(c.New)
	if err := errors.Join(err, c.setAccess(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}

func (c Change) setAccess(file *os.File) error {
	info, err := os.Stat(c.like)
	if errors.Is(err, fs.ErrNotExist) {
		return file.Chmod(0o644)
	} else if err != nil {
		return err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	return file.Chmod(info.Mode().Perm())
}

// makeReadableDir ignores the umask: a master that can't read the modules carries on without them.
func makeReadableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeReadableDir(filepath.Dir(dir)); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755))
}
