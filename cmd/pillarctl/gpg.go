package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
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
		Use: "import", Short: "Seal the master's secret keys into the store", Args: takes(0, 0),
		Long:    "Have gpg export the secret keys of a folder, and seal them into the store. The daemon\nthen decrypts without gpg. Keys that have a passphrase stay with Salt.",
		Example: "  pillarctl gpg import --homedir /etc/salt/gpgkeys",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if req.Keys, err = c.exportKeys(cmd.Context(), home); err != nil {
				return err
			}
			return change(c, ops.GPGImport, req)
		},
	}
	cmd.Flags().StringVar(&home, "homedir", "/etc/salt/gpgkeys", "the `DIR` of the master's GPG keys, its gpg_keydir")
	_ = cmd.MarkFlagDirname("homedir")
	return writer(cmd, &req.Write)
}

// exportKeys exports one key at a time, so that one with a passphrase does not stop the rest.
func (c *cli) exportKeys(ctx context.Context, home string) ([]ops.Input, error) {
	list, err := runGPG(ctx, home, "--with-colons", "--list-secret-keys")
	if err != nil {
		return nil, err
	}
	var keys []ops.Input
	primary, found := false, false
	for line := range strings.Lines(string(list)) {
		// The record after a primary key's has its fingerprint in the tenth field.
		fields := strings.Split(line, ":")
		if primary && fields[0] == "fpr" && len(fields) >= 10 {
			found = true
			if key, err := runGPG(ctx, home, "--export-secret-keys", fields[9]); err == nil && len(key) > 0 {
				keys = append(keys, key)
			} else {
				c.note(fmt.Sprintf("gpg does not export the key %s, which may have a passphrase; Salt goes on decrypting for it", fields[9]))
			}
		}
		primary = fields[0] == "sec"
	}
	if !found {
		return nil, errs.Errorf(errs.NotFound, "there is no secret key in %s", home).WithHint("name the master's gpg_keydir with --homedir")
	}
	return keys, nil
}

func runGPG(ctx context.Context, home string, args ...string) ([]byte, error) {
	info, err := os.Stat(home)
	if err != nil {
		return nil, errs.Errorf(errs.NotFound, "can't read the key folder: %v", err).WithHint("name the master's gpg_keydir with --homedir")
	}
	cmd := exec.CommandContext(ctx, "gpg", append([]string{"--homedir", home, "--batch", "--no-tty", "--no-armor", "--pinentry-mode", "error"}, args...)...)
	// Files and an agent that root left in the folder would lock the master's user out.
	if owner := info.Sys().(*syscall.Stat_t); os.Geteuid() == 0 && owner.Uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	}
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("can't run gpg: %w %s", err, strings.Join(strings.Fields(complaint.String()), " "))
	}
	return out, nil
}
