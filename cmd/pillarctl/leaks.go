package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/daemon/leaks"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
)

func (c *cli) leaksCommand() *cobra.Command {
	var (
		configDir    string
		mask, forget bool
	)
	cmd := &cobra.Command{
		Use: "leaks [DIR...]", Short: "Search files for the current secrets",
		Long: fmt.Sprintf(`Search files for the current secrets, also in base64 and in escaped forms. Without
a directory, search the caches, logs and pillar roots that the master's config names.
No value is shown.

The exit code is %d if a secret is found, and else %d if a file or secret could not be checked.`, exitFound, exitUnsure),
		Example: "  pillarctl leaks\n  pillarctl leaks /srv/salt /var/backups\n  pillarctl leaks --mask",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if (mask || forget) && len(paths) > 0 {
				return errs.Invalidf("--mask and --forget take no directory")
			}
			if forget {
				return change(c, ops.ForgetSecrets, ops.ForgetSecretsRequest{})
			}
			return c.leaks(paths, configDir, cmd.Flags().Changed("salt-config") || os.Getenv("SALT_CONFIG_DIR") != "", mask)
		},
	}
	saltConfigFlag(cmd, &configDir)
	cmd.Flags().BoolVar(&mask, "mask", false, "first mask the secrets in the master's job cache and minion data cache")
	cmd.Flags().BoolVar(&forget, "forget", false, "do not search, but stop masking the secrets that were replaced or removed, and erase their fingerprints")
	cmd.MarkFlagsMutuallyExclusive("mask", "forget")
	return cmd
}

// leaks searches paths or, without any, the places of the master in configDir. If the user
// named that master, its GPG messages are looked for in any case.
func (c *cli) leaks(paths []string, configDir string, isNamed, mask bool) (err error) {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return errs.Errorf(errs.NotFound, "can't search %s: %v", path, errors.Unwrap(err))
		}
	}
	var places leaks.Places
	var unchecked []string
	if isNamed {
		if configDir, err = master.Locate(configDir); err != nil {
			return err
		}
	}
	if isNamed || len(paths) == 0 {
		if places, err = leaks.PlacesOf(configDir); err != nil {
			return fmt.Errorf("can't read the master's config: %w", err)
		}
	}
	if len(paths) == 0 {
		if paths, err = c.usualPlaces(places); err != nil {
			return err
		}
		if _, err := os.Stat(places.CacheDir); err != nil {
			unchecked = append(unchecked, fmt.Sprintf("the master's cache was not searched (%v): name the master's config with --salt-config", err))
		}
	}
	if mask {
		if err := c.maskCache(places, func(int) bool { return true }); err != nil {
			return err
		}
	}
	report, err := c.search(leaks.Search{Paths: paths, PillarRoots: places.PillarRoots})
	if err != nil {
		return err
	}
	report.Unchecked = append(report.Unchecked, unchecked...)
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

func (c *cli) search(s leaks.Search) (_ ops.LeakReport, err error) {
	if s.Daemon, err = c.connect(); err != nil {
		return ops.LeakReport{}, err
	}
	s.Progress = func(more bool, files int, bytes uint64) {
		c.progress(more, "searching: %d files, %s", files, humanize.IBytes(bytes))
	}
	return s.Run()
}

// leakFinder searches for the secrets of the master in configDir, its own GPG messages included.
func (c *cli) leakFinder(configDir string) func(paths []string) (ops.LeakReport, error) {
	return func(paths []string) (ops.LeakReport, error) {
		places, err := leaks.PlacesOf(configDir)
		if err != nil {
			return ops.LeakReport{}, err
		}
		return c.search(leaks.Search{Paths: paths, PillarRoots: places.PillarRoots})
	}
}

// usualPlaces adds the daemon's pillar roots to the master's places.
func (c *cli) usualPlaces(places leaks.Places) ([]string, error) {
	state, err := call(c, ops.Status, ops.None{})
	if err != nil {
		return nil, err
	}
	patterns := slices.Concat(places.Written, places.PillarRoots)
	for _, root := range state.Roots {
		patterns = append(patterns, root.Paths...)
	}
	paths := leaks.Existing(patterns)
	if len(paths) == 0 {
		return nil, errs.Errorf(errs.NotFound, "there is no %s, and no log or pillar root", places.CacheDir).
			WithTerminalHint("name the directories to search, or the master's config with --salt-config")
	}
	return paths, nil
}

// maskCache masks the secrets in the master's cache, if agreed says so for that many files.
func (c *cli) maskCache(places leaks.Places, agreed func(files int) bool) error {
	report, err := c.search(leaks.Search{Paths: []string{places.CacheDir}, PillarRoots: places.PillarRoots, IfAny: true})
	names := leaks.InCache(places.CacheDir, report)
	if err != nil || len(names) == 0 || !agreed(len(names)) {
		return err
	}
	daemon, err := c.connect()
	if err != nil {
		return err
	}
	masked, failures := leaks.MaskCache(daemon, places.CacheDir, names)
	c.beforeResult().say("masked the secrets in %s of %s", english.Plural(masked, "file", ""), places.CacheDir)
	c.note(failures...)
	return nil
}

// offerToMask follows setup, which has succeeded whatever happens here.
func (c *cli) offerToMask(configDir string, yes bool) {
	const later = "once the master has restarted and its minions have refreshed their pillar, run: pillarctl leaks --mask"
	places, err := leaks.PlacesOf(configDir)
	if entries, _ := os.ReadDir(places.CacheDir); err == nil && len(entries) > 0 {
		err = c.maskCache(places, func(files int) bool {
			found := "the master's cache has secrets in clear, in " + english.Plural(files, "file", "")
			if yes || c.agrees(found+". Mask them?") {
				return true
			}
			c.note(found + "; " + later)
			return false
		})
	}
	if err != nil {
		c.note(fmt.Sprintf("the master's cache was not searched for secrets (%v); %s", err, later))
	}
}
