package main

import (
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) keyCommand() *cobra.Command {
	return parent("key", "Manage the key that encrypts the store",
		&cobra.Command{
			Use: "rotate", Short: "Move the store to a new key", Args: takes(0, 0),
			Long: "Add a new key to the key file, and move the whole store to it. Requests go on\nmeanwhile. Old keys stay in the file, so that old backups still open.\nCopy the key file again afterwards.",
			RunE: func(*cobra.Command, []string) error { return change(c, ops.KeyRotate, ops.None{}) },
		},
	)
}
