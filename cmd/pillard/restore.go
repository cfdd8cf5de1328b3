package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/store"
	"pillard/saltbridge/wire"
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
	cmd.Flags().StringVar(&r.recoveryKey, "recovery-key", "", "the secret half of recovery_key, as age-keygen wrote it (`FILE`)")
	cmd.Flags().StringVar(&r.keyFile, "key-file", "", "use this key file in place of the config's (`FILE`)")
	return cmd
}

func restoreCommand(configFile *string) *cobra.Command {
	var r rescue
	cmd := r.flags(&cobra.Command{
		Use: "restore BACKUP", Short: "Replace the store with a backup",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return nil
			}
			return wire.Errorf(wire.Invalid, "name one backup").WithHint("usage: %s", cmd.UseLine())
		},
		Long: `Check a backup, or with - standard input, from end to end, and then make it the store.
The daemon must be stopped. The store that it replaces is kept beside it. With
etcd, the other masters may be running, and all of them get the restored store.

With --recovery-key, a lost key file is made again from the backup.`,
		Example: "  systemctl stop pillard.socket pillard.service\n  pillard restore /var/backups/pillard.backup\n  systemctl start pillard",
		RunE:    func(cmd *cobra.Command, args []string) error { return r.restore(cmd.Context(), *configFile, args[0]) },
	})
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "only check the backup; the daemon may be running")
	return cmd
}

func recoverCommand(configFile *string) *cobra.Command {
	var r rescue
	cmd := r.flags(&cobra.Command{
		Use: "recover", Short: "Make a lost key file again, with the recovery key", Args: cobra.NoArgs,
		Long:    "Make a lost or damaged key file again, from the copy in state_dir that only the\nrecovery key opens. The store is not touched.",
		Example: "  pillard recover --recovery-key /media/usb/pillard-recovery.txt",
		RunE:    func(*cobra.Command, []string) error { return r.recover(*configFile) },
	})
	_ = cmd.MarkFlagRequired("recovery-key")
	return cmd
}

func say(format string, args ...any) { fmt.Println(wire.Printable(fmt.Sprintf(format, args...))) }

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
		return wire.Errorf(wire.NotFound, "the key file %s does not exist", r.config.KeyFile).
			WithHint("put it back from your copy, or use --recovery-key")
	case r.recoveryKey == "", errors.Is(err, fs.ErrPermission):
		return err
	case len(escrow) == 0:
		return wire.Errorf(wire.NotFound, "there is no recovery copy of the keys, because the daemon had no recovery_key").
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
// is lost too, of the key's folder, so that the daemon can open what is written.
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

func (r *rescue) recover(configFile string) error {
	if err := r.load(configFile); err != nil {
		return err
	}
	escrow, err := os.ReadFile(filepath.Join(r.config.StateDir, store.EscrowName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := r.findKeys(escrow); err != nil {
		return err
	}
	if r.keys == r.found {
		say("%s has every key already", r.config.KeyFile)
		return nil
	}
	// A file that --key-file names is not the daemon's, and a running daemon still has its keys.
	if r.keyFile == "" {
		offline, err := r.takeOffline()
		if err != nil {
			return err
		}
		defer offline.Close()
	}
	return r.saveKeys()
}

func (r *rescue) read(path string) (*store.Backup, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, fmt.Errorf("can't read the backup: %w", err)
		}
		defer file.Close()
	}
	reader, err := store.NewBackupReader(file.Name(), file)
	if err == nil {
		err = r.findKeys(reader.Escrow)
	}
	if err != nil {
		return nil, err
	}
	return reader.Read(r.keys)
}

func (r *rescue) restore(ctx context.Context, configFile, path string) error {
	if err := r.load(configFile); err != nil {
		return err
	}
	backup, err := r.read(path)
	if err != nil {
		return err
	}
	say("the backup is whole: %d records, as of %s", store.Records().Stats(backup.View).Rows, backup.Made.UTC().Format(time.RFC3339))
	for _, name := range backup.Damaged {
		say("damaged before the backup was made: %s", name)
	}
	if r.dryRun {
		return nil
	}
	if err := api.AuditRestore(r.config, backup, operator()); err != nil {
		return err
	}
	offline, err := r.takeOffline()
	if err != nil {
		return err
	}
	defer offline.Close()
	if err := r.saveKeys(); err != nil {
		return err
	}
	kept, err := offline.RestoreAs(ctx, r.config, backup)
	if err != nil {
		return err
	}
	say("restored it to %s, sealed with key %s", r.config.StateDir, backup.View.KeyID())
	if r.config.Etcd != nil {
		say("etcd has it too, so it is what every master serves now")
	}
	say("secrets that were replaced or removed since then are back: rotate or remove them again")
	sayKept(kept)
	return nil
}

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
