package master

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pillard/saltbridge/python"
)

const (
	// releaseFile names the release whose modules a directory holds.
	releaseFile   = "RELEASE"
	releasePrefix = "release-"
)

// addModules plans to write the Python modules to dir, and sets p.Modules.
//
// A running master runs some of these files again for each request, against others that it has
// imported once. So the modules of another release stay as they are, and these go to a subdirectory.
func (p *Plan) addModules(dir string) error {
	var changes []Change
	digest := sha256.New()
	err := fs.WalkDir(python.Modules, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		code, err := python.Modules.ReadFile(name)
		fmt.Fprintln(digest, name, string(code))
		changes = append(changes, Change{Path: name, New: code})
		return err
	})
	if err != nil {
		return err
	}
	release := fmt.Sprintf("%s%.4x", releasePrefix, digest.Sum(nil))
	if parent := filepath.Dir(dir); strings.HasPrefix(filepath.Base(dir), releasePrefix) && holdsModules(parent) {
		dir = parent
	}
	if found, _ := os.ReadFile(filepath.Join(dir, releaseFile)); holdsModules(dir) && strings.TrimSpace(string(found)) != release {
		dir = filepath.Join(dir, release)
	}
	p.Modules = dir
	for _, c := range append([]Change{{Path: releaseFile, New: []byte(release + "\n")}}, changes...) {
		if err := p.add(Change{Path: filepath.Join(dir, c.Path), New: c.New, Module: true}); err != nil {
			return err
		}
	}
	return nil
}

func holdsModules(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "pillard_salt"))
	return err == nil
}
