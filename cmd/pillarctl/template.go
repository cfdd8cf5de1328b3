package main

import (
	"cmp"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (c *cli) templateCommand() *cobra.Command {
	return parent("template", "Name the states that may be run as tasks",
		c.templateWrite("create", "Allow a state to be run", ops.TemplateCreate),
		c.templateWrite("update", "Change a template; a list that is given replaces the old one", ops.TemplateUpdate),
		c.templateForget(),
		c.remover("rm NAME", "Remove a template and its saved defaults", ops.TemplateRemove, c.completeTemplates),
		&cobra.Command{
			Use: "list", Short: "List the templates that you may see", Args: takes(0, 0),
			RunE: func(*cobra.Command, []string) error {
				return query(c, ops.TemplateList, ops.None{}, func(templates []*model.Template) {
					listing(c, templates, "there are no templates", []any{"NAME", "STATE", "PROJECTS", "DESCRIPTION"}, func(t *model.Template) []any {
						return []any{t.Name, t.State, whoMayRun(t), t.Description}
					})
				})
			},
		},
		&cobra.Command{
			Use: "show NAME", Short: "Show a template with its saved defaults", Args: takes(1, 1), ValidArgsFunction: c.completeTemplates,
			RunE: func(_ *cobra.Command, args []string) error {
				return query(c, ops.TemplateShow, ops.Named{Name: args[0]}, c.showTemplate)
			},
		},
	)
}

func whoMayRun(t *model.Template) string {
	return cmp.Or(strings.Join(t.Projects, ", "), "(admins only)")
}

func (c *cli) showTemplate(t ops.TemplateView) {
	c.facts(
		"template", t.Name, "description", t.Description, "state", t.State, "saltenv", t.Saltenv,
		"projects", whoMayRun(t.Template), "parameters", cmp.Or(strings.Join(t.Params, ", "), "(any)"),
	)
	rows := [][]any{{"PROJECT", "SAVED DEFAULT", "VALUE", "BY", "WHEN"}}
	for _, defaults := range t.Defaults {
		for _, r := range defaults.Values {
			rows = append(rows, []any{cmp.Or(defaults.Project, "(none)"), r.Name, brief(r.Value), r.Author, age(r.Time)})
		}
	}
	if len(rows) > 1 {
		c.say("")
		c.table(rows...)
	}
}

func (c *cli) completeTemplates(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var templates []*model.Template
	if len(args) == 0 {
		templates, _ = call(c, ops.TemplateList, ops.None{})
	}
	return completions(templates, func(t *model.Template) string { return t.Name })
}

func (c *cli) templateWrite(verb, short string, op ops.Op[ops.TemplateRequest, ops.Change]) *cobra.Command {
	var req ops.TemplateRequest
	cmd := named(c, &cobra.Command{
		Use: verb + " NAME", Short: short,
		Example: "  pillarctl template " + verb + " deploy --state app.deploy --project shop --param version",
	}, op, &req, &req.Name, c.completeTemplates)
	optionalText(cmd, &req.State, "state", "the `SLS` to apply")
	optionalText(cmd, &req.Saltenv, "saltenv", "the `ENV` of file_roots that has it")
	optionalList(cmd, &req.Projects, "project", "let the teams of the project `NAME` run it")
	optionalList(cmd, &req.Params, "param", "let a run set only this `KEY` (default any)")
	descriptionFlag(cmd, &req.Description)
	_ = cmd.RegisterFlagCompletionFunc("project", c.completeProjects)
	if op == ops.TemplateCreate {
		_ = cmd.MarkFlagRequired("state")
	}
	return writer(cmd, &req.Write)
}

func (c *cli) templateForget() *cobra.Command {
	var req ops.ForgetRequest
	cmd := &cobra.Command{
		Use: "forget NAME [KEY...]", Short: "Remove saved defaults: those named, or all", Args: takes(1, math.MaxInt), ValidArgsFunction: c.completeTemplates,
		Example: "  pillarctl template forget deploy db:password --project shop",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Name, req.Keys = args[0], args[1:]
			return change(c, ops.TemplateForget, req)
		},
	}
	c.projectFlag(cmd, &req.Project, "the `NAME` of the project that they were saved for (default none)")
	return writer(cmd, &req.Write)
}
