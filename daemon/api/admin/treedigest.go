package admin

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"pillard/saltbridge/sls"
)

// treeDigest is the generation of the files that the other masters were last told of.
type treeDigest struct {
	mu          sync.Mutex
	known       bool
	generation  uint64
	roots, told string
}

// DigestTree tells the other masters a digest of the files. It covers each file's name and content,
// and the order of environments and roots, but not their paths. It also covers the commits of git remotes.
func (a *Service) DigestTree() {
	d := &a.treeDigest
	d.mu.Lock()
	defer d.mu.Unlock()
	files, generation := a.roots.Snapshot().Tree, a.roots.Generation()
	if !d.known || d.generation != generation {
		d.known, d.generation, d.roots = true, generation, a.digestRoots(files)
	}
	digest := d.roots
	if commits := a.git.Digest(); commits != "" {
		digest += ", git " + commits
	}
	if digest != d.told {
		d.told = digest
		a.store.SetTree(digest)
	}
}

func (a *Service) digestRoots(files sls.Tree) string {
	if files == nil {
		return "none"
	}
	sum, lastRoot := sha256.New(), ""
	for _, env := range files.Envs() {
		fmt.Fprintf(sum, "%q %d\n", env.Name, len(env.Paths))
	}
	a.roots.Walk(func(root fs.FS, name, path string) {
		content := sha256.New()
		// A file that can't be read counts as empty, and so differs from one that can.
		if file, err := root.Open(name); err == nil {
			_, _ = io.Copy(content, file)
			_ = file.Close()
		}
		dir := strings.TrimSuffix(path, name)
		fmt.Fprintf(sum, "%t %q %x\n", dir != lastRoot, name, content.Sum(nil))
		lastRoot = dir
	})
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}
