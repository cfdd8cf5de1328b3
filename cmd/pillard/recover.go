package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"pillard/daemon/store"
)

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
