package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

const stdinRule = `A value from standard input keeps its bytes, with two exceptions. The line break
after a single line of text is dropped, so "echo pw |" stores pw. Text with a byte
order mark, as Notepad and PowerShell save it, is stored as plain UTF-8. A PEM file
or binary data is stored whole. --exact keeps every byte.`

// A setting is a request that set or rotate is putting together.
type setting struct {
	ops.SetRequest
	exact bool
}

func (c *cli) settingFlags(cmd *cobra.Command, s *setting) *cobra.Command {
	formatFlags(cmd, &s.Format)
	secretFlags(cmd, &s.SecretOptions)
	descriptionFlag(cmd, &s.Description)
	cmd.Flags().BoolVar(&s.exact, "exact", false, "keep every byte of standard input")
	return c.recordFlags(cmd, &s.RecordRequest)
}

func secretInArguments() *errs.Error {
	return errs.Errorf(errs.Invalid, "a secret can't be an argument, where ps and the shell's history show it").
		WithHint("leave it out to be asked for it, or send it to standard input; treat that value as exposed")
}

// fill gives a request its value. rest is the arguments after the name.
func (c *cli) fill(s *setting, rest []string) (err error) {
	switch {
	case s.Secret && len(rest) > 0:
		return secretInArguments()
	case s.Generate || s.Ref != "" || s.Recipe != ops.RecipeChanges{} || s.Ephemeral && !s.Secret:
		// There is no value to read, or the daemon will say which option is missing.
	case s.Secret:
		s.Text, err = c.readSecret(s.Name, s.exact)
	case len(rest) > 0:
		s.Text = ops.Input(rest[0])
	case isTerminal(c.in):
		return noValue(s.Name, "", "give it after the name, or on standard input")
	default:
		if s.Text, err = c.readValue(s.exact); err == nil && len(s.Text) == 0 {
			return noValue(s.Name, ", and standard input is empty", "for an empty string, give '' as the value")
		}
	}
	return err
}

func noValue(name, why, hint string) error {
	if before, _, joined := strings.Cut(name, "="); joined {
		name, why, hint = before, "", "put a space between the name and the value, and not ="
	}
	return errs.Errorf(errs.Invalid, "%s needs a value%s", name, why).WithHint("%s", hint)
}

func (c *cli) setCommand() *cobra.Command {
	var s setting
	cmd := &cobra.Command{
		Use: "set NAME [VALUE]", Short: "Store a value or a secret", Args: takes(1, 2), SuggestFor: []string{"add", "put"},
		Long: "Store a value under a name such as db:password. It is a string unless a format is\nnamed, and goes to every minion unless a target is. A secret must name its target.\n\n" + stdinRule,
		Example: `  pillarctl set ntp:server time.example.com
  pillarctl set ports '[80, 443]' --yaml --minion web1
  pillarctl set db:password --minion web1 --secret
  pillarctl set tls:key --set web --secret < key.pem
  pillarctl set api:token --set web --secret --generate --length 40
  pillarctl set backup:key --set db --secret --generate --per-minion
  pillarctl set db:password --set db --secret --ref 'vault://corp/secret/data/db#password'
  pillarctl set HTTP_PROXY http://proxy:3128 --category env`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := c.fill(&s, args[1:]); err != nil {
				return err
			}
			return change(c, ops.Set, s.SetRequest)
		},
	}
	cmd.Flags().BoolVar(&s.Secret, "secret", false, "make it write-only; the value comes from standard input or a prompt")
	return c.settingFlags(cmd, &s)
}

func (c *cli) rotateCommand() *cobra.Command {
	s := setting{SetRequest: ops.SetRequest{Secret: true}}
	cmd := c.settingFlags(&cobra.Command{
		Use: "rotate NAME", Short: "Replace a secret in one step", Args: takes(1, 2),
		Long:    "Replace a secret with one from standard input or a prompt. The old value is erased.\n\n" + stdinRule,
		Example: "  pillarctl rotate db:password --minion web1\n  pillarctl rotate api:token --set web --generate\n  pillarctl rotate backup:key --set db --minion db1 --generate",
		RunE: func(_ *cobra.Command, args []string) error {
			if s.Minion != "" && s.Target == (model.Target{}) {
				s.Target, s.Minion = model.OnMinion(s.Minion), ""
			}
			s.Generate = s.Generate || s.Minion != ""
			if err := c.fill(&s, args[1:]); err != nil {
				return err
			}
			return change(c, ops.Rotate, s.SetRequest)
		},
	}, &s)
	// Unlike other commands, this one takes --minion beside another target.
	var own pflag.FlagSet
	own.StringVar(&s.Minion, "minion", "", "for the minion with this `ID`; with --set, its own value of a per-minion secret")
	*cmd.Flags().Lookup("minion") = *own.Lookup("minion")
	return cmd
}

func (c *cli) sealCommand() *cobra.Command {
	var req ops.RecordRequest
	return c.recordFlags(&cobra.Command{
		Use: "seal NAME", Short: "Make a plain value a secret for good, and erase its history", Args: takes(1, 1),
		Example: "  pillarctl seal api:token --minion web1",
		RunE:    func(*cobra.Command, []string) error { return change(c, ops.Seal, req) },
	}, &req)
}

func (c *cli) removeCommand() *cobra.Command {
	var req ops.RecordRequest
	cmd := c.recordFlags(&cobra.Command{
		Use: "rm NAME", Short: "Remove a value or a secret", Args: takes(1, 1), SuggestFor: removeWords(),
		Long:    "Remove a value. A plain value can be brought back with rollback. A secret is erased.",
		Example: "  pillarctl rm db:password --minion web1",
		RunE:    func(*cobra.Command, []string) error { return change(c, ops.Remove, req) },
	}, &req)
	cmd.Flags().BoolVar(&req.Force, "force", false, "remove it even if an SLS file refers to it")
	return cmd
}

func (c *cli) rollbackCommand() *cobra.Command {
	var req ops.RollbackRequest
	cmd := &cobra.Command{
		Use: "rollback NAME", Short: "Bring back an earlier version of a plain value", Args: takes(1, 1),
		Example: "  pillarctl rollback ntp:server\n  pillarctl rollback ntp:server --to 3",
		RunE:    func(*cobra.Command, []string) error { return change(c, ops.Rollback, req) },
	}
	cmd.Flags().IntVar(&req.To, "to", 0, "the `VERSION` to bring back (default the one before)")
	return c.recordFlags(cmd, &req.RecordRequest)
}
