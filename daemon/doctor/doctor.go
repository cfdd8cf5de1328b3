// Package doctor checks a daemon, a Salt master and the connection between them,
// and gives the fix for each problem. It runs in pillarctl, as a client of the
// daemon, and changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// Options say what to check.
type Options struct {
	setup.Host
	// Version is pillarctl's.
	Version string
	// FindLeaks searches directories for the current secrets.
	FindLeaks func(paths []string) (ops.LeakReport, error)
}

// A Report is the outcome of all checks.
type Report struct {
	Problems []ops.Finding `json:"problems"`
	// Passed names the checks that were made and found nothing. Unchecked says why others were not made.
	Passed    []string `json:"passed"`
	Unchecked []string `json:"unchecked"`
	// Notes are worth knowing, and need no fix.
	Notes []string `json:"notes,omitempty"`
}

type checker struct {
	Options
	Report
	// daemon and state are nil while the daemon is down.
	daemon *wire.Client
	state  *ops.State
}

const setupAgain = "pillarctl setup && " + setup.RestartMaster

// Run makes every check that it can.
func Run(ctx context.Context, o Options) (*Report, error) {
	c := &checker{Options: o, Report: Report{Problems: []ops.Finding{}, Passed: []string{}, Unchecked: []string{}}}
	if err := c.checkDaemon(); err != nil {
		return nil, err
	}
	c.checkFiles()
	if salt, err := c.Settings(ctx); !c.skipped("the master as Salt sees it", err) {
		c.checkSettings(salt)
		if c.state != nil && salt.Connected {
			c.checkRoots(salt)
			c.checkEngine()
			c.checkPillars()
		}
		c.checkInSalt(ctx, salt)
		c.checkCaches(salt)
	}
	c.Passed = slices.DeleteFunc(c.Passed, func(check string) bool {
		return slices.ContainsFunc(c.Problems, func(f ops.Finding) bool { return f.Check == check })
	})
	return &c.Report, nil
}

// ran records checks that were made. They pass unless they find a problem.
func (c *checker) ran(checks ...string) { c.Passed = append(c.Passed, checks...) }

func (c *checker) found(check, fix, format string, args ...any) {
	c.Problems = append(c.Problems, ops.Finding{Check: check, Problem: fmt.Sprintf(format, args...), Fix: fix})
}

// skipped records an error that keeps a check from being made, and reports whether there is one.
func (c *checker) skipped(what string, err error) bool {
	if err != nil {
		failure := errs.From(err)
		c.Unchecked = append(c.Unchecked, strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", what, failure.Message, failure.Hint), "; "))
	}
	return err != nil
}
