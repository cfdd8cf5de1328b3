package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/audit"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func restoreCommand(configFile *string) *cobra.Command {
	var r rescue
	cmd := r.flags(&cobra.Command{
		Use: "restore BACKUP", Short: "Replace the store with a backup",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return nil
			}
			return errs.Errorf(errs.Invalid, "name one backup").WithHint("usage: %s", cmd.UseLine())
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
	say("the backup is whole: %s, as of %s", records(backup.View), backup.Made.UTC().Format(time.RFC3339))
	for _, name := range backup.Damaged {
		say("damaged before the backup was made: %s", name)
	}
	if r.dryRun {
		return nil
	}
	if err := audit.Restoring(r.config, backup, operator()); err != nil {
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
	say("restored it to %s, encrypted with key %s", r.config.StateDir, backup.View.KeyID())
	if r.config.Etcd != nil {
		say("etcd has it too, so it is what every master serves now")
	}
	say("secrets that were replaced or removed since then are back: rotate or remove them again")
	sayKept(kept)
	say("now start the daemon: systemctl start pillard")
	return nil
}
