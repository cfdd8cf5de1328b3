package main

import (
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) keyCommand() *cobra.Command {
	return parent("key", "Manage the key that seals the store",
		&cobra.Command{
			Use: "rotate", Short: "Wrap every data key with a new key", Args: takes(0, 0),
			Long: "Add a new key to the key file, and rewrap every data key with it. Requests go on\nmeanwhile. Old keys stay in the file, so that old backups still open.",
			RunE: func(*cobra.Command, []string) error { return change(c, ops.KeyRotate, ops.None{}) },
		},
	)
}
