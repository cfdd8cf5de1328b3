package setup

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/wire"
)

const nameKeyDir = "name the master's gpg_keydir with --homedir"

// ExportGPGKeys returns the secret keys in a GPG home directory, and a note for each that gpg keeps back.
// It exports one key at a time, so that one with a passphrase does not stop the rest.
func ExportGPGKeys(ctx context.Context, home string) (keys []ops.Input, notes []string, err error) {
	list, err := runGPG(ctx, home, "--with-colons", "--list-secret-keys")
	if err != nil {
		return nil, nil, err
	}
	primary := false
	for line := range strings.Lines(string(list)) {
		// The record after a primary key's has its fingerprint in the tenth field.
		fields := strings.Split(line, ":")
		if primary && fields[0] == "fpr" && len(fields) >= 10 {
			if key, err := runGPG(ctx, home, "--export-secret-keys", fields[9]); err == nil && len(key) > 0 {
				keys = append(keys, key)
			} else {
				notes = append(notes, fmt.Sprintf("gpg does not export the key %s, which may have a passphrase; Salt goes on decrypting for it", fields[9]))
			}
		}
		primary = fields[0] == "sec"
	}
	if len(keys)+len(notes) == 0 {
		return nil, nil, errs.Errorf(errs.NotFound, "there is no secret key in %s", home).WithTerminalHint(nameKeyDir)
	}
	return keys, notes, nil
}

func runGPG(ctx context.Context, home string, args ...string) ([]byte, error) {
	info, err := os.Stat(home)
	if err != nil {
		return nil, errs.Errorf(errs.NotFound, "can't read the key directory: %v", err).WithTerminalHint(nameKeyDir)
	}
	cmd := exec.CommandContext(ctx, "gpg", append([]string{"--homedir", home, "--batch", "--no-tty", "--no-armor", "--pinentry-mode", "error"}, args...)...)
	// Files and an agent that root left in the directory would lock the master's user out.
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

// gpgKeys returns the master's GPG keys. It need not have any.
func (t *takeOver) gpgKeys(ctx context.Context) ([]ops.Input, error) {
	if isEmpty(t.salt.GPGDir) {
		return nil, nil
	}
	keys, notes, err := ExportGPGKeys(ctx, t.salt.GPGDir)
	if err != nil && errs.From(err).Code == errs.NotFound {
		return nil, nil
	}
	if t.Note(notes...); len(keys) > 0 {
		t.Note(fmt.Sprintf("GPG keys to import from %s: %d", t.salt.GPGDir, len(keys)))
	}
	return keys, err
}

// missingGPGKeys warns if only the daemon can still decrypt the tree.
func (h Host) missingGPGKeys(daemon *wire.Client) []string {
	keys, _ := ops.GPGList.Call(daemon, ops.None{})
	config, err := master.Read(h.ConfigDir)
	if len(keys) == 0 || err != nil {
		return nil
	}
	home := config.Text("gpg_keydir", filepath.Join(h.ConfigDir, "gpgkeys"))
	if !isEmpty(home) {
		return nil
	}
	return []string{fmt.Sprintf("pillard decrypts with imported GPG keys, and Salt has none in %s: put them back before you restart the master", home)}
}

func isEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) == 0
}
