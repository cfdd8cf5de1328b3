package main

import (
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
)

func (c *cli) gpgCommand() *cobra.Command {
	return parent("gpg", "Manage the GPG keys with which the daemon decrypts SLS files",
		c.gpgImportCommand(),
		&cobra.Command{
			Use: "list", Short: "List the imported keys", Args: takes(0, 0),
			Example: "  pillarctl gpg list",
			RunE: func(*cobra.Command, []string) error {
				return query(c, ops.GPGList, ops.None{}, func(keys []ops.GPGKey) {
					listing(c, keys, "no keys are imported", []any{"FINGERPRINT", "USER", "IMPORTED", "BY"}, func(k ops.GPGKey) []any {
						return []any{k.Fingerprint, k.User, age(k.Time), k.Author}
					})
				})
			},
		},
		c.remover("rm FINGERPRINT", "Erase an imported key", ops.GPGRemove, nil),
	)
}

func (c *cli) gpgImportCommand() *cobra.Command {
	var (
		req  ops.GPGImportRequest
		home string
	)
	cmd := &cobra.Command{
		Use: "import", Short: "Import the master's secret GPG keys", Args: takes(0, 0),
		Long:    "Have gpg export the secret keys of a directory, and store them encrypted. The daemon\nthen decrypts without gpg. Keys that have a passphrase stay with Salt.",
		Example: "  pillarctl gpg import --homedir /etc/salt/gpgkeys",
		RunE: func(cmd *cobra.Command, _ []string) error {
			keys, notes, err := setup.ExportGPGKeys(cmd.Context(), home)
			if err != nil {
				return err
			}
			c.note(notes...)
			req.Keys = keys
			return change(c, ops.GPGImport, req)
		},
	}
	cmd.Flags().StringVar(&home, "homedir", "/etc/salt/gpgkeys", "the `DIR` of the master's GPG keys, its gpg_keydir")
	_ = cmd.MarkFlagDirname("homedir")
	return writer(cmd, &req.Write)
}
