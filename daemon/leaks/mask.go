package leaks

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"

	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
)

var (
	// Salt only shows these files, or targets by them. Each is one msgpack value.
	maskable = regexp.MustCompile(`^(jobs/.*\.p|minions/[^/]+/data\.p|pillar/[^/]+\.p|sls\.p|proc/[^/]+|\d{20}(_\d+)?/[0-9a-f]{40})$`)
	// Salt would use what these hold, masks and all. It makes them anew if they are missing.
	removable = regexp.MustCompile(`^(pillar_cache/.*|gpg_cache|highstate\.cache\.p)$`)
)

// InCache lists the files of a report that MaskCache can clean, by their names in cacheDir.
func InCache(cacheDir string, report ops.LeakReport) (names []string) {
	for _, leak := range report.Leaks {
		if name, err := filepath.Rel(cacheDir, leak.File); err == nil && (maskable.MatchString(name) || removable.MatchString(name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MaskCache masks the known secrets in some files of the master's cache, and says which it could not.
func MaskCache(daemon *wire.Client, cacheDir string, names []string) (masked int, failures []string) {
	// The cache belongs to the master's user, so no link in it may lead root elsewhere.
	root, err := os.OpenRoot(cacheDir)
	if err != nil {
		return 0, []string{err.Error()}
	}
	defer root.Close()
	for _, name := range names {
		if removable.MatchString(name) {
			err = root.Remove(name)
		} else {
			err = maskFile(daemon, root, name)
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			masked++
		} else {
			failures = append(failures, fmt.Sprintf("%s is not masked: %v", filepath.Join(cacheDir, name), err))
		}
	}
	return masked, failures
}

func maskFile(daemon *wire.Client, root *os.Root, name string) error {
	info, err := root.Stat(name)
	if err != nil {
		return err
	}
	data, err := root.ReadFile(name)
	if err != nil {
		return err
	}
	if filepath.Base(name) == ".batch.p" && isWaiting(data) {
		return errors.New("the batch still needs its arguments")
	}
	masked, err := ops.Mask.Call(daemon, ops.Packed{Data: data})
	if err != nil || len(masked.Data) == 0 {
		return err
	}
	return replace(root, name, masked.Data, info)
}

func isWaiting(batch []byte) bool {
	var state struct {
		Driver  string   `msgpack:"driver"`
		Pending []string `msgpack:"pending"`
		Halted  bool     `msgpack:"halted"`
	}
	return msgpack.Unmarshal(batch, &state) == nil && state.Driver == "master" && len(state.Pending) > 0 && !state.Halted
}

// replace gives a file new content in one step, and keeps its owner, mode and time.
func replace(root *os.Root, name string, data []byte, old fs.FileInfo) error {
	temporary := filepath.Join(filepath.Dir(name), ".pillard-"+rand.Text())
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(temporary) }()
	_, err = file.Write(data)
	owner := old.Sys().(*syscall.Stat_t)
	if err = errors.Join(err, file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(old.Mode().Perm()), file.Close(),
		root.Chtimes(temporary, old.ModTime(), old.ModTime())); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}
