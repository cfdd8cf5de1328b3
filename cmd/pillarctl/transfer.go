package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pillard/daemon/formats"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func fileFormatFlag(cmd *cobra.Command, format *string, fallback string) {
	cmd.Flags().StringVar(format, "format", "", "the `FORMAT`: yaml, json, tfvars or env (default "+fallback+")")
	completeFlag(cmd, "format", "yaml", "json", "tfvars", "env")
}

func (c *cli) importCommand() *cobra.Command {
	var req ops.ImportRequest
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Store all values of a YAML, JSON, .tfvars or .env file", Args: takes(1, 1),
		Long: `Store each top-level key of a file as a value, all or none of them. Other values
stay. Those of a .env file are environment variables, unless --category says pillar.
FILE may be - for standard input. With --secret, a #!yaml|gpg file is decrypted with
the imported GPG keys. A file that needs Jinja or another renderer is refused.`,
		Example: "  pillarctl import common.yaml\n  pillarctl import prod.tfvars --set prod --dry-run\n  pillarctl import .env --minion web1 --secret",
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if req.Format == "" {
				format, err := formats.OfFile(args[0])
				if err != nil {
					return errs.Errorf(errs.Invalid, "%v", err).WithHint("name it with --format")
				}
				req.Format = string(format)
			}
			if req.Text, err = c.readFile(args[0]); err != nil {
				return err
			}
			return change(c, ops.Import, req)
		},
	}
	fileFormatFlag(cmd, &req.Format, "by the file's name")
	cmd.Flags().BoolVar(&req.Secret, "secret", false, "make every value a secret")
	return writer(c.placeFlags(cmd, &req.Place), &req.Write)
}

func (c *cli) exportCommand() *cobra.Command {
	var req ops.ExportRequest
	var all bool
	cmd := &cobra.Command{
		Use: "export", Short: "Print a target's values as a file, without its secrets", Args: takes(0, 0),
		Example: "  pillarctl export --set prod > prod.yaml\n  pillarctl export --minion web1 --format env\n  pillarctl export --all > store.yaml",
		RunE: func(*cobra.Command, []string) error {
			if req.Format == "" && c.output != "table" {
				req.Format = c.output
			}
			var file ops.Exported
			var err error
			if all {
				file, err = call(c, ops.ExportAll, ops.None{})
			} else {
				file, err = call(c, ops.Export, req)
			}
			if err != nil {
				return err
			}
			if isTerminal(c.out) {
				for line := range strings.Lines(file.Text) {
					c.say("%s", strings.TrimSuffix(line, "\n"))
				}
			} else {
				_, err = fmt.Fprint(c.out, file.Text)
			}
			if len(file.Withheld) > 0 {
				c.note("secrets are left out: " + strings.Join(file.Withheld, ", "))
			}
			return err
		},
	}
	fileFormatFlag(cmd, &req.Format, "yaml")
	cmd.Flags().BoolVar(&all, "all", false, "print all that you may read, as a file for pillarctl apply")
	c.placeFlags(cmd, &req.Place).Flags().VisitAll(func(other *pflag.Flag) {
		if other.Name != "all" {
			cmd.MarkFlagsMutuallyExclusive("all", other.Name)
		}
	})
	return cmd
}
