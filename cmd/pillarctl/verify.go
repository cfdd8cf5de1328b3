package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/setup"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master/probe"
	"pillard/saltbridge/master/verify"
)

func (c *cli) verifyCommand() *cobra.Command {
	var (
		salt probe.Salt
		env  string
	)
	cmd := &cobra.Command{
		Use:   "verify [MINION|GLOB...]",
		Short: "Check that pillard would give each minion the same pillar as Salt",
		Long: `Check that pillard would give each minion the same pillar as Salt.

Compiles each accepted minion's whole pillar from its cached grains, twice: with the
master's config as it is and Salt rendering the files, and as after a take-over.
It reports the keys that differ, the speed-up, what pillard hands back to Salt, and
which calls cost most. Stored values are included, and no value is shown. The master
is not changed, and before setup the daemon need not run.

Whatever the pillar files and the master's other external pillars run is run two
to four times for each minion. Exits with 10 if any pillar differs, and with 11
if every minion has errors, so that nothing could be compared.`,
		Example: "  pillarctl verify\n  pillarctl verify 'web*' --env dev",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			report, err := c.host(salt).Verify(ctx, args, env, c.watcher())
			if errors.Is(err, verify.ErrNoMinions) {
				return errs.Errorf(errs.NotFound, "%v", err).WithHint("list them with: salt-key --list accepted; or name an ID in full")
			} else if err != nil {
				return err
			}
			return verdict(c.print(report, func() { c.showVerified(report) }), report.Differing() > 0, !report.Compared())
		},
	}
	masterFlags(cmd, &salt)
	cmd.Flags().StringVar(&env, "env", "", "as if the minions asked for the pillarenv `ENV`")
	return cmd
}

// interruptible lets a comparison remove its temporary files when it is stopped.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// watcher shows the progress of a comparison, and the reports of a take-over.
func (c *cli) watcher() setup.Watcher {
	shown := time.Now()
	return setup.Watcher{
		Progress: func(m verify.Minion, done, total int) {
			c.progress(done < total, "%d of %d: %s", done, total, m.ID)
			if !isTerminal(c.errOut) && time.Since(shown) > 5*time.Second {
				shown = time.Now()
				fmt.Fprintf(c.errOut, "verified %d of %d minions\n", done, total)
			}
		},
		Report: func(env string, report *verify.Report) {
			aside := c.beforeResult()
			if env != "" {
				aside.say("")
				aside.say("again, as if each asked for the pillarenv %s:", env)
			}
			aside.showVerified(report)
		},
	}
}

func (c *cli) showVerified(report *verify.Report) {
	differences := [][]any{{"MINION", "KEY", "DIFFERENCE"}}
	var failing, bare, varying, stored, problems []string
	same := 0
	for _, m := range report.Minions {
		for _, d := range m.Differences {
			differences = append(differences, []any{m.ID, cmp.Or(d.Key, "(top level)"), d.How})
		}
		if m.Fails {
			failing = append(failing, m.ID)
		} else if len(m.Differences) == 0 {
			same++
		}
		if !m.HasGrains {
			bare = append(bare, m.ID)
		}
		varying, stored, problems = append(varying, m.Varying...), append(stored, m.Stored...), append(problems, m.Problems...)
	}
	if len(differences) > 1 {
		c.table(differences...)
		c.say("")
	}
	c.showHandBacks(report)
	if len(stored) == 0 {
		c.say("%d of %d minions get the same pillar as from Salt", same, len(report.Minions))
	} else {
		c.say("%d of %d minions get the same pillar as from Salt, apart from stored values", same, len(report.Minions))
		c.say("stored values add or change: %s", someOf(slices.Compact(slices.Sorted(slices.Values(stored)))))
	}
	if len(failing) > 0 {
		c.say("%d get errors from both", len(failing))
	}
	if report.Plain != "" {
		c.say("pillard runs as a plain external pillar, which is slower: %s", report.Plain)
	} else if len(report.HandBacks) == 0 {
		c.say("nothing is handed back to Salt")
	}
	if report.RequestSpeedUp > 0 {
		c.say("median speed-up: %.1fx for the whole request", report.RequestSpeedUp)
	}
	c.noteSome("the pillar has errors with Salt alone too, so only the keys that come with them were compared", failing)
	c.noteSome("errors", problems)
	c.noteSome("not compared, because they change from one run of Salt to the next", varying)
	c.noteSome("the master has no grains cached, so only the ID was used", bare)
	if report.UsedKeys {
		c.note("the master's GPG keys were used; a take-over gives them to the daemon, as does pillarctl gpg import")
	}
}

func (c *cli) showHandBacks(report *verify.Report) {
	if len(report.HandBacks) > 0 {
		listing(c, report.HandBacks, "", []any{"HANDED BACK TO SALT", "MINIONS", "EACH", "WHY"}, func(h verify.HandBack) []any {
			return []any{cmp.Or(h.Place(), "(the whole tree)"), h.Minions, seconds(h.Seconds / float64(h.Minions)), h.Reason}
		})
		c.say("")
	}
	if len(report.Calls) > 0 {
		listing(c, report.Calls, "", []any{"CALL THAT SALT RUNS", "MINIONS", "EACH"}, func(call verify.Call) []any {
			return []any{call.Function, call.Minions, seconds(call.Seconds / float64(call.Minions))}
		})
		c.say("")
		for _, line := range report.Reuse {
			c.say("%s", line)
		}
		c.say("")
	}
}
