package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/literal"
)

func (c *cli) adoptCommand() *cobra.Command {
	var req ops.AdoptRequest
	cmd := &cobra.Command{
		Use: "adopt FILE", Short: "Move a secret from an SLS file into a set, and leave a reference", Args: takes(1, 1),
		Long: `Move a secret, in clear or encrypted with GPG, from an SLS file into a set, which is created
if need be. A reference takes its place, so the top file still decides who gets it. Nothing
changes unless every known minion would get the same pillar as before.

The rest of the file stays as it is, except that a #! line without jinja gains it.
Without --key, list the file's likely secrets.`,
		Example: "  pillarctl adopt /srv/pillar/db.sls\n  pillarctl adopt /srv/pillar/db.sls --key db:password --set dbs",
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if req.Path, err = filepath.Abs(args[0]); err != nil {
				return err
			}
			if req.Text, err = c.readFile(req.Path); err != nil {
				return err
			}
			if req.Key == "" {
				return c.listLikelySecrets(string(req.Text))
			}
			if req.Set == "" {
				return errs.Invalidf("the secret needs a set to go to").WithTerminalHint("add --set NAME")
			}
			return c.adopt(req)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Key, "key", "", "the `KEY` to move, such as db:password")
	flags.StringVar(&req.Set, "set", "", "the `NAME` of the set to move it to")
	flags.StringVar(&req.Name, "name", "", "the secret's `NAME` in the set (default the key)")
	flags.IntVar(&req.Line, "line", 0, "the `LINE` to take, if the file has the key more than once")
	flags.StringVar(&req.Env, "env", "", "store it for the pillar environment `ENV` (default base for a file that only base has, and else '*')")
	flags.BoolVar(&req.Force, "force", false, "go on even where only Salt can render the file, so that nothing is proved")
	flags.BoolVar(&req.DryRun, "dry-run", false, "make the proof, and change nothing")
	_ = cmd.RegisterFlagCompletionFunc("set", c.completeSets)
	return cmd
}

func (c *cli) listLikelySecrets(text string) error {
	type row struct {
		Key  string `json:"key"`
		Line int    `json:"line"`
		Why  string `json:"why"`
	}
	rows := []row{}
	for _, l := range literal.LikelySecrets(text) {
		rows = append(rows, row{l.Key(), l.Line, l.LikelySecret()})
	}
	return c.print(rows, func() {
		listing(c, rows, "nothing in the file looks like a secret", []any{"KEY", "LINE", "WHY"}, func(r row) []any { return []any{r.Key, r.Line, r.Why} })
	})
}

// adopt stores the secret before the file refers to it, so a request in between sees the old file and fares as before.
func (c *cli) adopt(req ops.AdoptRequest) error {
	var next *renameio.PendingFile
	target, err := filepath.EvalSymlinks(req.Path)
	if err == nil && !req.DryRun {
		if next, err = pendingLike(target); next != nil {
			defer func() { _ = next.Cleanup() }()
		}
	}
	if err != nil {
		return err
	}
	res, err := call(c, ops.Adopt, req)
	if err != nil {
		return err
	}
	if !req.DryRun {
		now, err := os.ReadFile(target)
		if err == nil && !bytes.Equal(now, req.Text) {
			err = errors.New("it was edited meanwhile")
		}
		if err == nil {
			_, err = next.Write(res.Text)
		}
		if err == nil {
			err = next.CloseAtomicallyReplace()
		}
		if err != nil {
			return errs.Errorf(errs.Failed, "the secret is stored, but %s still holds it: %v", req.Path, err).WithHint("run the same command again")
		}
	}
	return c.print(res.Change, func() { c.showChange(res.Change) })
}

// pendingLike returns a file that can take the place of path, with its owner, mode and ACL.
func pendingLike(path string) (*renameio.PendingFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return nil, err
	}
	owner, _ := info.Sys().(*syscall.Stat_t)
	err = cmp.Or(next.Chown(int(owner.Uid), int(owner.Gid)), next.Chmod(info.Mode().Perm()))
	// The daemon may read the tree only through an ACL.
	const name = "system.posix_acl_access"
	acl := make([]byte, 1<<16)
	if size, missing := unix.Getxattr(path, name, acl); err == nil && missing == nil {
		err = unix.Fsetxattr(int(next.Fd()), name, acl[:size], 0)
	}
	if err != nil {
		return next, fmt.Errorf("can't keep the owner and mode of %s: %w", path, err)
	}
	return next, nil
}
