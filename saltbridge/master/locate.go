package master

import (
	"os"
	"path/filepath"

	"pillard/saltbridge/errs"
)

// Locate returns the absolute path of a master's config directory. It refuses the
// file in place of its directory, and /etc in place of /etc/salt.
func Locate(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	switch below := filepath.Join(dir, "salt"); {
	case err != nil:
		return "", errs.Errorf(errs.Failed, "no Salt configuration here: %v", err).WithHint("run this on the master, or name its config's directory with --salt-config")
	case !info.IsDir():
		return "", errs.Errorf(errs.Invalid, "%s is a file, and not the directory of the master's config", dir).WithHint("did you mean --salt-config %s?", filepath.Dir(dir))
	case !HasConfig(dir) && HasConfig(below):
		return "", errs.Errorf(errs.Invalid, "%s has no master's config", dir).WithHint("did you mean --salt-config %s?", below)
	}
	return dir, nil
}

// HasConfig reports whether dir has a master's files. A master can also run on Salt's defaults alone.
func HasConfig(dir string) bool {
	_, main := os.Stat(filepath.Join(dir, "master"))
	_, dropIns := os.Stat(filepath.Join(dir, "master.d"))
	return main == nil || dropIns == nil
}
