package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

func (c *cli) getCommand() *cobra.Command {
	var (
		at  ops.Address
		raw bool
	)
	cmd := &cobra.Command{
		Use: "get NAME", Short: "Show one stored value", Args: takes(1, 1),
		Long:    "Show the value that one target has under a name. A secret is shown as " + value.Mask + ".\nFor what a minion gets from all layers, use render or explain.",
		Example: "  pillarctl get ntp:server\n  pillarctl get motd --minion web1 --raw > motd.txt",
		RunE: func(*cobra.Command, []string) error {
			r, err := call(c, ops.Get, at)
			if err != nil {
				return err
			}
			// A script would take the mask for the value.
			if raw && r.Secret {
				return errs.Errorf(errs.Denied, "%s is a secret, and get can't print its value", r.Name).
					WithHint("read it on one of its minions, from the pillar")
			}
			return c.print(r, func() {
				if raw && !isTerminal(c.out) {
					c.showRaw(r)
				} else {
					c.showValue(r.Value)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "write a string's own bytes, with no quotes and no line break added; other values as JSON; a secret is an error")
	return c.addressFlags(cmd, &at)
}

func (c *cli) showValue(v ops.Value) {
	switch v.V.(type) {
	case *value.Dict, *value.List:
		_, _ = io.WriteString(c.out, yaml.Print(v.V))
	default:
		// A string that needs no escapes is shown bare.
		if text, ok := v.V.(string); ok && text == errs.Printable(text) {
			c.say("%s", text)
		} else {
			fmt.Fprint(c.out, yaml.Print(v.V))
		}
	}
}

func (c *cli) showRaw(r ops.Record) {
	switch v := r.Value.V.(type) {
	case string, value.Bytes:
		fmt.Fprint(c.out, v)
	default:
		fmt.Fprint(c.out, r.Value)
	}
}

func (c *cli) listCommand() *cobra.Command {
	var (
		req     ops.ListRequest
		allEnvs bool
	)
	cmd := &cobra.Command{
		Use: "list", Short: "List stored values", Args: takes(0, 0), Aliases: []string{"ls"},
		Long:    "List one target's values or, without a target, all that you may see.",
		Example: "  pillarctl list\n  pillarctl list --minion web1 --all-envs\n  pillarctl list --search password\n  pillarctl list --secrets --older-than 90d",
		RunE: func(*cobra.Command, []string) error {
			if req.Target != (model.Target{}) && !allEnvs {
				req.Env = cmp.Or(req.Env, model.BaseEnv)
			}
			records, err := c.listAll(req)
			if err != nil {
				return err
			}
			return c.print(records, func() {
				none := "no values are stored here"
				if req.Secrets || req.Deleted || !req.WrittenBefore.IsZero() {
					none = "no stored value matches"
				}
				listing(c, records, none, []any{"TARGET", "ENV", "NAME", "VALUE", "VERSION", "CHANGED", "BY", "DESCRIPTION"}, recordRow)
			})
		},
	}
	cmd.Flags().StringVar(&req.Search, "search", "", "only names that contain `TEXT`")
	cmd.Flags().BoolVar(&req.Secrets, "secrets", false, "only secrets")
	cmd.Flags().BoolVar(&req.Deleted, "deleted", false, "only values that were removed")
	cmd.Flags().Func("older-than", "only what was last written before this `TIME`: an age such as 90d, or a date", timeInto(&req.WrittenBefore))
	cmd.Flags().BoolVar(&allEnvs, "all-envs", false, "with a target, list every environment")
	c.placeFlags(cmd, &req.Place).MarkFlagsMutuallyExclusive("env", "all-envs")
	return cmd
}

// listAll joins all pages.
func (c *cli) listAll(req ops.ListRequest) ([]ops.Record, error) {
	records := []ops.Record{}
	for more := true; more; more = req.From != nil {
		page, err := call(c, ops.List, req)
		if err != nil {
			return nil, err
		}
		records, req.From = append(records, page.Records...), page.Next
	}
	return records, nil
}

func recordRow(r ops.Record) []any {
	name := r.Name
	if r.Category == ops.CategoryEnv {
		name = "$" + name
	}
	if r.Damaged != "" {
		return []any{r.Target, r.Env, name, "DAMAGED", "-", "-", "-", ""}
	}
	shown := listedValue(r)
	if r.Deleted {
		shown = "(removed)"
	}
	return []any{r.Target, r.Env, name, shown, r.Version, age(r.Time), r.Author, r.Description}
}

func (c *cli) historyCommand() *cobra.Command {
	var at ops.Address
	return c.addressFlags(&cobra.Command{
		Use: "history NAME", Short: "List the versions of a value", Args: takes(1, 1),
		Long:    "List a value's versions, newest first. A secret has only its present one.",
		Example: "  pillarctl history ntp:server",
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.History, at, func(versions []ops.Record) {
				listing(c, versions, "", []any{"VERSION", "TIME", "BY", "VALUE"}, func(r ops.Record) []any {
					if r.Deleted {
						return []any{r.Version, moment(r.Time), r.Author, "(removed)"}
					}
					return []any{r.Version, moment(r.Time), r.Author, brief(r.Value)}
				})
			})
		},
	}, &at)
}
