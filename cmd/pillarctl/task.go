package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (c *cli) taskCommand() *cobra.Command {
	return parent("task", "Run a state once, with its own parameters", c.taskRun(), c.taskList(), c.taskShow(), c.taskRemove())
}

func (c *cli) taskRun() *cobra.Command {
	var (
		req    ops.RunRequest
		params paramFlags
		detach bool
	)
	cmd := &cobra.Command{
		Use: "run TEMPLATE (--minion ID... | --project P)", Short: "Apply a template's state, and show each minion's result",
		Args: takes(1, math.MaxInt), ValidArgsFunction: c.completeTemplates,
		Long: `Apply a template's state to chosen minions. The exit code is 1 if one of them
failed or did not answer. Ctrl-C stops the watching, and not the task.

Parameters come from --secret-var and --var, then --var-file, then ` + varPrefix + `KEY
in the environment, then the template's saved defaults. One secret takes all of
standard input, and several take a line each.`,
		Example: `  pillarctl task run deploy --minion web1 --var version=1.4 --test
  pillarctl task run deploy --project shop --secret-var db:password --save-for-template`,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) > 1 && (len(req.Minions) == 0 || len(params.vars)+len(params.secrets) > 0 && !c.allKnown(args[1:])) {
				return errs.Errorf(errs.Invalid, "too many arguments").WithHint("give --minion once for each minion, and quote a value that has spaces")
			}
			if len(req.Minions) == 0 && req.Project == "" {
				return errs.Errorf(errs.Invalid, "a task needs minions to run on").WithHint("add --minion ID or --project NAME")
			}
			req.Template, req.Minions = args[0], append(req.Minions, args[1:]...)
			if req.Params, err = c.readParams(params); err != nil {
				return err
			}
			c.awaitEngine()
			started, err := call(c, ops.TaskRun, req)
			if err != nil {
				return err
			}
			c.note(started.Notes...)
			if detach {
				return c.print(started, func() { c.say("%s", started.ID) })
			}
			if c.output == "table" {
				c.say("task %s: %s", started.ID, whatRuns(started.Task))
			}
			return c.follow(started.Task, true)
		},
	}
	cmd.Flags().StringArrayVar(&req.Minions, "minion", nil, "run on the minion with this `ID`; may be repeated")
	c.projectFlag(cmd, &req.Project, "run on all minions of the project `NAME` or, with --minion, with its saved defaults")
	params.add(cmd)
	cmd.Flags().BoolVar(&req.Test, "test", false, "change nothing on the minions, and show what would change")
	cmd.Flags().BoolVar(&req.Save, "save-for-template", false, "make the parameters the template's defaults in this project")
	cmd.Flags().DurationVar(&req.Timeout, "timeout", 0, "end the task after this `TIME` (default the daemon's tasks.timeout)")
	cmd.Flags().BoolVar(&detach, "detach", false, "print the task's ID, and don't wait")
	return cmd
}

// allKnown tells "--minion a b" from a secret typed after its key, which must not be quoted or stored.
func (c *cli) allKnown(ids []string) bool {
	for _, id := range ids {
		if page, err := call(c, ops.Minions, ops.MinionsRequest{From: id, Limit: 1}); err != nil || len(page.Minions) == 0 || page.Minions[0].ID != id {
			return false
		}
	}
	return true
}

func whatRuns(t *model.Task) string {
	verb := "apply"
	if t.Test {
		verb = "test"
	}
	return fmt.Sprintf("%s %s on %s", verb, t.State, english.Plural(t.Minions, "minion", ""))
}

// A task outlives a restart of the daemon, and so does the watching of it.
const restartPatience = time.Minute

// follow prints a task's results: as they come in a table, and else with the task at the end.
func (c *cli) follow(task *model.Task, wait bool) error {
	var whole ops.TaskView
	results := []*model.Result{}
	for answered := time.Now(); ; {
		view, err := call(c, ops.TaskShow, ops.TaskRequest{ID: task.ID, After: len(results), Wait: wait})
		if err != nil && wait && errs.From(err).Code == errs.Unavailable {
			if time.Since(answered) > restartPatience {
				return errs.From(err).WithHint("the task may go on; see it with: pillarctl task show %s --wait", task.ID)
			}
			c.disconnect()
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if err != nil {
			return err
		}
		for i := 0; c.output == "table" && i < len(view.Results); i++ {
			c.showResult(view.Results[i])
		}
		whole, results, answered = view, append(results, view.Results...), time.Now()
		if len(results) >= view.Done() && (!wait || !view.Open()) {
			break
		}
	}
	whole.Results = results
	err := c.print(whole, func() {
		if len(whole.Waiting) > 0 {
			c.say("waiting for: %s", strings.Join(whole.Waiting, ", "))
		}
		c.say("%s: %s", whole.Status, tally(whole.Task))
	})
	if err == nil && wait && whole.Status != model.Succeeded {
		return exitError(exitFailed)
	}
	return err
}

func tally(t *model.Task) string {
	text := fmt.Sprintf("%d of %s succeeded", t.Succeeded, english.Plural(t.Minions, "minion", ""))
	if t.Failed > 0 {
		text += fmt.Sprintf(", %d failed", t.Failed)
	}
	if t.NoAnswer > 0 {
		text += fmt.Sprintf(", %d did not answer", t.NoAnswer)
	}
	return text
}

// showResult leaves out the steps that found nothing to do.
func (c *cli) showResult(r *model.Result) {
	indented := func(indent, text string) {
		for line := range strings.Lines(text) {
			c.say("%s%s", indent, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		}
	}
	if len(r.Steps) == 0 {
		c.say("%s: %s", r.Minion, r.Status)
	} else {
		c.say("%s: %s (%s)", r.Minion, r.Status, english.Plural(len(r.Steps), "step", ""))
	}
	for _, message := range r.Messages {
		indented("  ", message)
	}
	for _, step := range r.Steps {
		var outcome string
		switch {
		case step.Result == nil:
			outcome = "would change"
		case !*step.Result:
			outcome = "failed"
		case step.Changes != "":
			outcome = "changed"
		default:
			continue
		}
		c.say("  %s: %s %s", outcome, step.Function, step.ID)
		indented("    ", step.Comment)
		indented("    ", step.Changes)
	}
}

func (c *cli) completeTasks(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	page, _ := call(c, ops.TaskList, ops.TaskListRequest{})
	return completions(page.Tasks, func(t *model.Task) string { return t.ID })
}

func (c *cli) taskList() *cobra.Command {
	var req ops.TaskListRequest
	cmd := &cobra.Command{
		Use: "list", Short: "List the newest tasks that you may see", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			page, err := call(c, ops.TaskList, req)
			if err != nil {
				return err
			}
			return c.print(page.Tasks, func() {
				listing(c, page.Tasks, "there are no tasks", []any{"ID", "TEMPLATE", "BY", "WHEN", "STATUS", "RESULTS"}, func(t *model.Task) []any {
					status := t.Status
					if t.Test {
						status += " (test)"
					}
					return []any{t.ID, t.Template, t.Author, age(t.Time), status, tally(t)}
				})
				if page.Next != "" {
					c.note("there are older tasks; raise --limit to see them")
				}
			})
		},
	}
	cmd.Flags().StringVar(&req.Template, "template", "", "only the tasks of the template `NAME`")
	c.projectFlag(cmd, &req.Project, "only the tasks of the project `NAME`")
	cmd.Flags().IntVar(&req.Limit, "limit", 100, "show at most `N` tasks")
	return cmd
}

func (c *cli) taskShow() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show a task's parameters and results", Args: takes(1, 1), ValidArgsFunction: c.completeTasks,
		RunE: func(_ *cobra.Command, args []string) error {
			t, err := call(c, ops.TaskShow, ops.TaskRequest{ID: args[0], Limit: 1})
			if err != nil {
				return err
			}
			if c.output == "table" {
				facts := []string{
					"task", t.ID, "template", t.Template + ": " + whatRuns(t.Task), "project", t.Project,
					"by", t.Author + " at " + moment(t.Time), "Salt's job", t.JID,
				}
				for _, r := range t.Params {
					facts = append(facts, "parameter", r.Name+" = "+cmp.Or(r.Damaged, brief(r.Value)))
				}
				for _, d := range t.DefaultValues {
					used := "(changed or removed since)"
					if d.Value != nil {
						used = brief(*d.Value)
					}
					facts = append(facts, "saved default", d.Name+" = "+used)
				}
				c.facts(facts...)
				c.say("")
			}
			return c.follow(t.Task, wait)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "follow it to its end, and exit as task run does")
	return cmd
}

func (c *cli) taskRemove() *cobra.Command {
	var req ops.TaskRemoval
	cmd := named(c, &cobra.Command{Use: "rm ID", Short: "Remove a task with its parameters and results"}, ops.TaskRemove, &req, &req.Name, c.completeTasks)
	cmd.Flags().BoolVar(&req.Force, "force", false, "remove it even if it has not ended")
	return writer(cmd, &req.Write)
}
