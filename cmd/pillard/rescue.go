package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// A rescue is work on the files of a daemon that is stopped.
type rescue struct {
	keyFile, recoveryKey string
	dryRun               bool

	config *config.Config
	// found is what the key file holds, if anything, and keys is that with what was recovered.
	found, keys *envelope.Keyring
}

func (r *rescue) flags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.recoveryKey, "recovery-key", "", "the `FILE` with the secret half of recovery_key, as age-keygen wrote it")
	return r.keyFileFlag(cmd)
}

func (r *rescue) keyFileFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.keyFile, "key-file", "", "use this key `FILE` in place of the config's")
	return cmd
}

func say(format string, args ...any) { fmt.Println(errs.Printable(fmt.Sprintf(format, args...))) }

func sayKept(kept string) {
	if kept != "" {
		say("the store that was there is kept as %s", kept)
		say("delete that once all is well: its secrets stay in it when they are erased from the live store")
	}
}

func operator() string {
	account, _ := user.Current()
	return cmp.Or(account, &user.User{Username: fmt.Sprint("uid ", os.Getuid())}).Username
}

func (r *rescue) load(configFile string) (err error) {
	if r.config, err = config.Load(configFile); err != nil {
		return err
	}
	if r.keyFile != "" {
		r.config.KeyFile, r.config.KeyCredential = r.keyFile, ""
	}
	return needCredential(r.config)
}

// findKeys reads the key file, and with a recovery key also escrow.
func (r *rescue) findKeys(escrow []byte) (err error) {
	r.found, err = envelope.LoadKeyring(r.config.KeyFile)
	r.keys = r.found
	switch {
	case r.recoveryKey == "" && errors.Is(err, fs.ErrNotExist):
		return errs.Errorf(errs.NotFound, "the key file %s does not exist", r.config.KeyFile).
			WithHint("put it back from your copy, or use --recovery-key")
	case r.recoveryKey == "", errors.Is(err, fs.ErrPermission):
		return err
	case len(escrow) == 0:
		return errs.Errorf(errs.NotFound, "there is no recovery copy of the keys, because the daemon had no recovery_key").
			WithHint("put the key file back from your copy")
	}
	recovered, err := envelope.Recover(escrow, r.recoveryKey)
	if err == nil {
		r.keys = r.found.With(recovered)
	}
	return err
}

// saveKeys loses no key: those that the file had stay in it, and a file that can't be read is kept.
func (r *rescue) saveKeys() error {
	if r.keys == r.found {
		return nil
	}
	if r.found == nil {
		kept, err := store.KeepAside(r.config.KeyFile)
		if err != nil {
			return err
		} else if kept != "" {
			say("the file that was there is kept as %s", kept)
		}
	}
	if err := r.keys.Save(r.config.KeyFile); err != nil {
		return fmt.Errorf("can't write the key file: %w", err)
	}
	say("wrote the key file %s; keep a copy of it in another place", r.config.KeyFile)
	return nil
}

// takeOffline locks the daemon out. Root then becomes the owner of state_dir or, if that
// is lost too, of the key's directory, so that the daemon can open what is written.
func (r *rescue) takeOffline() (*store.Offline, error) {
	info, err := os.Stat(r.config.StateDir)
	lost := errors.Is(err, fs.ErrNotExist)
	if lost {
		info, _ = os.Stat(filepath.Dir(r.config.KeyFile))
	}
	offline, err := store.TakeOffline(r.config.StateDir)
	if err != nil || info == nil || os.Geteuid() != 0 {
		return offline, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	uid, gid := int(owner.Uid), int(owner.Gid)
	if lost {
		err = os.Lchown(r.config.StateDir, uid, gid)
	}
	if err == nil && uid != 0 {
		err = errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid))
	}
	return offline, err
}

func records(v *store.View) string {
	return english.Plural(store.Records().Stats(v).Rows, "record", "")
}
