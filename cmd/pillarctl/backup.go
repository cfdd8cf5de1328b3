package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FILE", Short: "Write an encrypted copy of the store", Args: takes(1, 1),
		Long: fmt.Sprintf(`Write the whole store, as it is at one moment, to a file, or with - to standard output.
Requests go on meanwhile. The file shows neither names nor values without the key file,
which it does not hold: keep a copy of that in another place.

An earlier backup of the same name is replaced once the new one is whole.
The exit code is %d if the backup was written, but the store has damaged rows.`, exitFound),
		Example: "  pillarctl backup /var/backups/pillard.backup\n  pillard restore /var/backups/pillard.backup --dry-run",
		RunE:    func(_ *cobra.Command, args []string) error { return c.backup(args[0]) },
	}
}

func (c *cli) backup(path string) (err error) {
	var summary ops.BackupSummary
	switch {
	case path != "-":
		summary, err = c.backupToFile(path)
	case isTerminal(c.out):
		err = errs.Errorf(errs.Invalid, "a backup is not for a terminal").WithHint("name a file, or pipe it to a program")
	default:
		summary, err = receive(c, ops.Backup, c.out)
		c.out, path = c.errOut, "standard output"
	}
	if err != nil {
		return err
	}
	err = c.print(summary, func() {
		c.say("wrote %s (%s) to %s, encrypted with key %s", english.Plural(summary.Records, "record", ""), humanize.IBytes(uint64(summary.Bytes)), path, summary.Key)
		c.noteSome("damaged in the store, and so in the backup", summary.Damaged)
	})
	return verdict(err, len(summary.Damaged) > 0, false)
}

// receive runs an operation that sends a file in its notes, and writes that to w.
func receive[Res any](c *cli, op ops.Op[ops.None, Res], w io.Writer) (res Res, err error) {
	client, err := c.connect()
	if err != nil {
		return res, err
	}
	client.OnNote = func(note wire.Raw) error {
		var piece []byte
		err := wire.Unmarshal(note, &piece)
		if err == nil {
			_, err = w.Write(piece)
		}
		return err
	}
	return call(c, op, ops.None{})
}

func (c *cli) backupToFile(path string) (summary ops.BackupSummary, err error) {
	if err := mayHoldBackup(path); err != nil {
		return summary, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return summary, fmt.Errorf("can't write the backup: %w", err)
	}
	defer dir.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir.Name()), renameio.WithPermissions(0o600))
	if err == nil {
		defer func() { _ = file.Cleanup() }()
		summary, err = receive(c, ops.Backup, file)
	}
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return summary, fmt.Errorf("can't write %s, which stays as it was: %w", path, cause.Err)
	} else if err != nil {
		return summary, err
	}
	return summary, dir.Sync()
}

// mayHoldBackup keeps a slip of the hand from replacing the key file, or anything else.
func mayHoldBackup(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		start, err := io.ReadAll(io.LimitReader(file, int64(len(ops.BackupMagic))))
		if err != nil || string(start) == ops.BackupMagic[:len(start)] {
			return err
		}
	}
	return errs.Errorf(errs.Conflict, "%s exists, and is not a backup", path).WithHint("name a new file, or - for standard output")
}
