package setup

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"pillard/daemon/ops"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/master"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// referringFiles lists the files that use salt['pillard.ref'], which Salt alone can't render. It reads the
// master's own roots too, since the daemon may be down or leave them to Salt. daemon may be nil.
func (h Host) referringFiles(daemon *wire.Client) (files []string) {
	if daemon != nil {
		known, _ := ops.References.Call(daemon, ops.None{}) // An earlier release has neither the operation nor references.
		for _, r := range known {
			files = append(files, r.File)
		}
	}
	if config, err := master.Read(h.ConfigDir); err == nil {
		for _, env := range config.Roots() {
			for _, path := range env.Paths {
				files = append(files, referringBelow(path)...)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func referringBelow(root string) (files []string) {
	dirs, _ := filepath.Glob(sls.RootGlob(root)) // The pattern is well formed.
	for _, dir := range dirs {
		// What can't be read reaches no minion.
		_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Name() == ".git" && entry.IsDir() {
				return fs.SkipDir
			}
			if path := filepath.Join(dir, name); entry != nil && entry.Type().IsRegular() {
				if text, _ := os.ReadFile(path); len(crossref.Scan(path, string(text))) > 0 {
					files = append(files, path)
				}
			}
			return nil
		})
	}
	return files
}
