package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (c *cli) declareCommand() *cobra.Command {
	var req ops.DeclareRequest
	cmd := &cobra.Command{
		Use: "declare NAME", Short: "Give a key a default, require it, or bind it to a JSON Schema", Args: takes(1, 1),
		Long: `Declare a key, or change the parts of its declaration that you name. A minion
that lacks a required key, or whose value breaks the schema, gets _errors.`,
		Example: `  pillarctl declare db:port --default 5432 --yaml
  pillarctl declare db:password --required --project shop --dry-run
  pillarctl declare db --schema db.schema.json`,
	}
	required := cmd.Flags().Bool("required", false, "fail the minions that lack it; --required=false undoes it")
	schema := cmd.Flags().String("schema", "", "a `FILE` with a JSON Schema, in JSON or YAML")
	noSchema := cmd.Flags().Bool("no-schema", false, "remove the schema")
	optionalText(cmd, &req.Default, "default", "the `VALUE` that lies under all other layers")
	cmd.Flags().BoolVar(&req.NoDefault, "no-default", false, "remove the default")
	cmd.MarkFlagsMutuallyExclusive("schema", "no-schema")
	cmd.MarkFlagsMutuallyExclusive("default", "no-default")
	formatFlags(cmd, &req.Format)
	descriptionFlag(cmd, &req.Description)
	c.projectFlag(cmd, &req.Project, "only for the minions of the project `NAME`")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		req.Name, req.Required = args[0], given(cmd, "required", required)
		if *noSchema {
			req.Schema = new("")
		}
		if *schema != "" {
			text, err := c.readFile(*schema)
			if err != nil {
				return err
			}
			if req.Schema = new(string(text)); strings.Trim(*req.Schema, "\ufeff \t\r\n") == "" {
				return errs.Errorf(errs.Invalid, "%s is empty", *schema).WithHint("to remove a schema, use --no-schema")
			}
		}
		return change(c, ops.Declare, req)
	}
	return writer(cmd, &req.Write)
}

func (c *cli) undeclareCommand() *cobra.Command {
	var req ops.UndeclareRequest
	cmd := named(c, &cobra.Command{Use: "undeclare NAME", Short: "Remove a declaration"}, ops.Undeclare, &req, &req.Name, nil)
	c.projectFlag(cmd, &req.Project, "the one for the project `NAME`")
	return writer(cmd, &req.Write)
}

func (c *cli) declarationsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "declarations", Short: "List the declared keys", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.Declarations, ops.None{}, func(all []ops.Declaration) {
				listing(c, all, "no key is declared", []any{"NAME", "FOR", "REQUIRED", "DEFAULT", "DESCRIPTION", "SCHEMA"}, func(d ops.Declaration) []any {
					fallback := ""
					if d.Default != nil {
						fallback = brief(*d.Default)
					}
					return []any{d.Name, cmp.Or(d.Project, "(everyone)"), yesNo(d.Required), fallback, d.Description, d.Schema}
				})
			})
		},
	}
}
