package main

import (
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (c *cli) revealCommand() *cobra.Command {
	var req ops.RevealRequest
	cmd := &cobra.Command{
		Use: "reveal NAME", Short: "Print one secret, for an emergency", Args: takes(1, 1),
		Long: `Print a secret as a minion gets it, and nothing else. Only root and the Salt master's user
may, who can already get it through Salt. The reason is in the audit trail before the
secret is sent. A list or a dictionary is printed as JSON.`,
		Example: "  pillarctl reveal db:password --minion db1 --reason 'locked out, ticket 4711'",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Name = args[0]
			res, err := call(c, ops.Reveal, req)
			if err != nil {
				return err
			}
			text := string(res.Value)
			if c.output != "table" {
				if !utf8.ValidString(text) {
					return errs.Invalidf("the secret is not text, so it can be printed only as it is").WithTerminalHint("leave out --output")
				}
				return c.print(text, nil)
			}
			if out, ok := c.out.(*os.File); ok && isTerminal(out) {
				for line := range strings.Lines(text) {
					c.say("%s", strings.TrimSuffix(line, "\n"))
				}
				return nil
			}
			// This is the reverse of how set reads standard input.
			if utf8.ValidString(text) && !strings.Contains(text, "\n") {
				text += "\n"
			}
			_, err = c.out.Write([]byte(text))
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Minion, "minion", "", "the `ID` of the minion that gets it")
	flags.StringVar(&req.Reason, "reason", "", "a `TEXT` for the audit trail that says why")
	flags.StringVar(&req.Set, "set", "", "take it from the set of this `NAME`, and not from the minion's pillar")
	flags.StringVar(&req.Env, "env", "", "as if the minion asked for the pillarenv `ENV`")
	_ = cmd.MarkFlagRequired("minion")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}
