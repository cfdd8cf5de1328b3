package roots

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"

	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// Check refuses roots that can't be read, which would look like a tree that was emptied.
func Check(envs []sls.Env) error {
	const hint = "the daemon's user must be able to read it; under systemd it sees neither /tmp nor /home"
	var missing []string
	found := false
	for _, env := range watch.Expand(envs) {
		for _, path := range env.Paths {
			path = fixedPart(path)
			switch _, err := os.ReadDir(path); {
			case errors.Is(err, fs.ErrNotExist):
				missing = append(missing, path)
			case err != nil:
				return errs.Invalidf("pillard can't read a directory of pillar_roots: %v", err).WithHint(hint)
			default:
				found = true
			}
		}
	}
	if !found && len(missing) > 0 {
		return errs.Invalidf("pillard finds no directory of pillar_roots: %s", strings.Join(missing, ", ")).WithHint(hint)
	}
	return nil
}

// fixedPart returns the directory that holds all that a root with __env__ can stand for.
func fixedPart(root string) string {
	if before, _, dynamic := strings.Cut(root, sls.DynamicEnv); dynamic {
		return before[:strings.LastIndex(before, "/")+1]
	}
	return root
}

// ReadingFix says how to let the daemon read some roots.
func ReadingFix(envs []sls.Env) string {
	name := strconv.Itoa(os.Geteuid())
	account, _ := user.Current()
	var paths []string
	for _, env := range envs {
		for _, path := range env.Paths {
			path = fixedPart(path)
			if _, err := os.Stat(path); !os.IsNotExist(err) {
				paths = append(paths, path)
			}
		}
	}
	const hidden = "under systemd the daemon sees neither /tmp nor /home"
	if len(paths) == 0 {
		return hidden
	}
	return fmt.Sprintf("setfacl -R -m u:%[1]s:rX,d:u:%[1]s:rX %s  # the directories above must let it pass, and %s",
		cmp.Or(account, &user.User{Username: name}).Username, errs.ShellWords(paths), hidden)
}
