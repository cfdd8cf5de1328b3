package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// parseDuration reads Go's durations, and whole days such as 7d.
func parseDuration(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

// durationFlag adds an option that takes a time above zero.
func durationFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *d, err = parseDuration(text); err != nil || *d <= 0 {
			return errors.New("give a time above zero, such as 90m, 12h or 30d")
		}
		return nil
	})
}
