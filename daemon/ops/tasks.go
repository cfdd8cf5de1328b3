package ops

import (
	"time"

	"pillard/daemon/model"
)

// The operations on templates and tasks.
const (
	TemplateCreate Op[TemplateRequest, Change] = "template.create"
	TemplateUpdate Op[TemplateRequest, Change] = "template.update"
	TemplateRemove Op[Removal, Change]         = "template.rm"
	TemplateForget Op[ForgetRequest, Change]   = "template.forget"
	TemplateList   Op[None, []*model.Template] = "template.list"
	TemplateShow   Op[Named, TemplateView]     = "template.show"

	// TaskRun returns as soon as the task is stored. TaskShow follows it.
	TaskRun    Op[RunRequest, Started]       = "task.run"
	TaskShow   Op[TaskRequest, TaskView]     = "task.show"
	TaskList   Op[TaskListRequest, TaskPage] = "task.list"
	TaskRemove Op[TaskRemoval, Change]       = "task.rm"
)

// A TemplateRequest makes or changes a template. What is nil stays as it is.
type TemplateRequest struct {
	Write
	Name        string    `json:"name"`
	State       *string   `json:"state,omitempty"`
	Saltenv     *string   `json:"saltenv,omitempty"`
	Projects    *[]string `json:"projects,omitempty"`
	Params      *[]string `json:"params,omitempty"`
	Description *string   `json:"description,omitempty"`
}

// A ForgetRequest removes saved defaults of a template: those within Keys, or all.
type ForgetRequest struct {
	Write
	Name    string   `json:"name"`
	Project string   `json:"project,omitempty"`
	Keys    []string `json:"keys,omitempty"`
}

// A TemplateView is a template with what the caller may see and do of it.
type TemplateView struct {
	*model.Template
	// Runnable names the projects in which the caller may run it.
	Runnable []string   `json:"runnable"`
	Defaults []Defaults `json:"defaults"`
}

// Defaults are a template's saved values for one project, or for the minions of none.
type Defaults struct {
	Project string   `json:"project"`
	Values  []Record `json:"values"`
}

// A RunRequest makes a task for Minions, or for all known minions of Project.
// With both, the project says whose saved defaults apply.
type RunRequest struct {
	Template string   `json:"template"`
	Minions  []string `json:"minions,omitempty"`
	Project  string   `json:"project,omitempty"`
	// Params has the weakest first.
	Params []Param `json:"params,omitempty"`
	Test   bool    `json:"test,omitempty"`
	// Save makes the parameters the template's defaults. It needs the right to write. A test run saves nothing.
	Save bool `json:"save,omitempty"`
	// OnlyOutside refuses to save for a minion of a project, whose defaults a run without Project would replace.
	OnlyOutside bool `json:"only_outside,omitempty"`
	// Timeout replaces the config's.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// A Param is one parameter or, with File in place of Name, a file of them.
type Param struct {
	Name string `json:"name,omitempty"`
	File string `json:"file,omitempty"`
	Text Input  `json:"text"`
	// Format is as in a SetRequest or, for a file, an ImportRequest.
	Format    string `json:"format,omitempty"`
	Secret    bool   `json:"secret,omitempty"`
	Ephemeral bool   `json:"ephemeral,omitempty"`
	// Ambient says that it was not given for this run, so it is left out if the template takes no such key.
	Ambient bool `json:"ambient,omitempty"`
}

// Started is a new task.
type Started struct {
	*model.Task
	Notes []string `json:"notes,omitempty"`
}

// A TaskRequest asks for a task, and a run of its results in the order of their arrival.
type TaskRequest struct {
	ID string `json:"id"`
	// After is how many results to skip.
	After int `json:"after,omitempty"`
	Limit int `json:"limit,omitempty"`
	// FailedFirst puts the results that did not succeed first, and OnlyFailed leaves out the others.
	FailedFirst bool `json:"failed_first,omitempty"`
	OnlyFailed  bool `json:"only_failed,omitempty"`
	// Minion asks for its result alone.
	Minion string `json:"minion,omitempty"`
	// AllMinions asks for MinionIDs.
	AllMinions bool `json:"all_minions,omitempty"`
	// Wait holds the answer for some seconds, unless there is a result to give or the task has ended.
	Wait bool `json:"wait,omitempty"`
}

// A TaskView is a task with its parameters, masked. More results are at hand
// while After + len(Results) is below Done.
type TaskView struct {
	*model.Task
	Params  []Record        `json:"params"`
	Results []*model.Result `json:"results"`
	// Waiting names minions that have no result yet, up to Limit.
	Waiting []string `json:"waiting"`
	// DefaultValues has an entry for each of the task's Defaults.
	DefaultValues []UsedDefault `json:"default_values,omitempty"`
	MinionIDs     []string      `json:"minion_ids,omitempty"`
}

// A UsedDefault is a saved default that a task was given. Value is nil if it has been changed or removed since.
type UsedDefault struct {
	Address
	Value *Value `json:"value,omitempty"`
}

// A TaskListRequest asks for one page of the tasks that the caller may see. Empty fields don't filter.
type TaskListRequest struct {
	Window
	// Failed leaves out the tasks in which no minion has failed, or failed to answer.
	Failed   bool   `json:"failed,omitempty"`
	Template string `json:"template,omitempty"`
	Project  string `json:"project,omitempty"`
	// From is the Next of the page before.
	From  string `json:"from,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// A TaskPage has the newest task first.
type TaskPage struct {
	Tasks []*model.Task `json:"tasks"`
	Total int           `json:"total,omitempty"`
	Next  string        `json:"next,omitempty"`
}

// A TaskRemoval removes the task whose ID is Name, with its parameters and results.
type TaskRemoval struct {
	Removal
	// Force removes one that has not ended. That does not stop a state that has begun.
	Force bool `json:"force,omitempty"`
}
