package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

func (c *cli) leaksCommand() *cobra.Command {
	return &cobra.Command{
		Use: "leaks [DIR...]", Short: "Search files for the current secrets",
		Long: fmt.Sprintf(`Search files for the current secrets, also in base64 and in escaped forms. Without
a folder, search Salt's cache and logs and the pillar roots. No value is shown.

The exit code is %d if a secret is found, and else %d if a file or secret could not be checked.`, exitFound, exitUnsure),
		Example: "  pillarctl leaks\n  pillarctl leaks /srv/salt /var/backups",
		RunE:    func(_ *cobra.Command, paths []string) error { return c.leaks(paths) },
	}
}

func (c *cli) leaks(paths []string) (err error) {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return errs.Errorf(errs.NotFound, "can't search %s: %v", path, errors.Unwrap(err))
		}
	}
	if len(paths) == 0 {
		if paths, err = c.usualPlaces(); err != nil {
			return err
		}
	}
	report, err := c.findLeaks(paths)
	if err != nil {
		return err
	}
	err = c.print(report, func() {
		if len(report.Leaks) > 0 {
			listing(c, report.Leaks, "", []any{"FILE", "SECRET", "FORM"}, func(l ops.Leak) []any {
				return []any{fmt.Sprintf("%s:%d", l.File, l.Line), l.Secret, l.Form}
			})
		}
		c.say("leaks: %d (secrets: %d, files: %d, in %s)", len(report.Leaks), report.Secrets, report.Files, strings.Join(paths, ", "))
		c.note(report.Unchecked...)
	})
	return verdict(err, len(report.Leaks) > 0, len(report.Unchecked) > 0)
}

func (c *cli) findLeaks(paths []string) (ops.LeakReport, error) {
	client, err := c.connect()
	if err != nil {
		return ops.LeakReport{}, err
	}
	files := &fileSender{}
	next, stop := iter.Pull(files.batches(paths))
	defer stop()
	client.OnAsk = func(string, wire.Raw) (any, error) {
		batch, _ := next()
		c.progress(batch != nil, "searching: %d files, %s", files.count, humanize.IBytes(files.bytes))
		return batch, nil
	}
	report, err := call(c, ops.Leaks, ops.LeaksRequest{Paths: paths})
	if err != nil {
		return ops.LeakReport{}, err
	}
	report.Unchecked = append(report.Unchecked, files.unread...)
	return report, nil
}

// usualPlaces lists those of Salt's default folders and of the pillar roots that exist.
func (c *cli) usualPlaces() ([]string, error) {
	state, err := call(c, ops.Status, ops.None{})
	if err != nil {
		return nil, err
	}
	patterns := []string{"/var/cache/salt", "/var/log/salt"}
	for _, root := range state.Roots {
		patterns = append(patterns, root.Paths...)
	}
	if len(state.Roots) == 0 {
		patterns = append(patterns, "/srv/pillar")
	}
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(sls.RootGlob(pattern)) // The pattern is well formed.
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		return nil, errs.Errorf(errs.NotFound, "none of %s exists", strings.Join(patterns, ", ")).WithHint("name the folders to search")
	}
	return paths, nil
}
