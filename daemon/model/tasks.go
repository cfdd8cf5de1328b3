package model

import (
	"strings"
	"time"
)

// A Template names a state that may be run.
type Template struct {
	Stamp
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	State       string `json:"state"`
	// Saltenv is where the state is found, if not where the minion looks anyway.
	Saltenv string `json:"saltenv,omitempty"`
	// Projects are those whose teams may run it.
	Projects []string `json:"projects,omitempty"`
	// Params, if there are any, are the only keys that a run may set.
	Params []string `json:"params,omitempty"`
}

// SavedFor is the target of a template's defaults for one project's minions,
// or for the minions of no project.
func SavedFor(template, project string) Target {
	return Target{KindTemplate, strings.TrimSuffix(template+"/"+project, "/")}
}

// Saved is the reverse of SavedFor.
func (t Target) Saved() (template, project string) {
	template, project, _ = strings.Cut(t.ID, "/")
	return template, project
}

// InTask is the target of a task's parameters.
func InTask(id string) Target { return Target{KindTask, id} }

// The statuses of a Task and, from Succeeded on, of a Result.
const (
	Queued    = "queued"
	Running   = "running"
	Succeeded = "succeeded"
	Failed    = "failed"
	// NoAnswer is for a Result alone. The state may or may not have run.
	NoAnswer = "no answer"
)

// A Task is one run of a template. Its Stamp says who asked for it, and when.
type Task struct {
	Stamp
	// ID sorts by time, and can't be guessed.
	ID       string `json:"id"`
	Template string `json:"template"`
	State    string `json:"state"`
	Saltenv  string `json:"saltenv,omitempty"`
	Test     bool   `json:"test"`
	// Project is the one whose teams see the task. Without one, only admins do.
	Project string `json:"project,omitempty"`

	Status   string    `json:"status"`
	Deadline time.Time `json:"deadline"`
	Ended    time.Time `json:"ended,omitzero"`
	// Origin is the daemon that was asked to run the task.
	Origin string `json:"origin,omitempty"`
	// Daemon is the one whose engine started the task, as Salt's job JID.
	Daemon string `json:"daemon,omitempty"`
	JID    string `json:"jid,omitempty"`

	// FirstMinions names the first few of its minions. WholeProject says that it was asked for all of its project's.
	FirstMinions []string `json:"first_minions,omitempty"`
	WholeProject bool     `json:"whole_project,omitempty"`
	// Defaults are the saved defaults that applied when it was made.
	Defaults []Address `json:"defaults,omitempty"`
	// Overridden says, for each parameter or default that lost to a higher layer then, to which and where.
	Overridden map[string][]string `json:"overridden,omitempty"`

	// These count minions.
	Minions   int `json:"minions"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	NoAnswer  int `json:"no_answer"`
}

// Open reports whether t has yet to end.
func (t *Task) Open() bool { return t.Status == Queued || t.Status == Running }

// Done is the number of minions that have a result.
func (t *Task) Done() int { return t.Succeeded + t.Failed + t.NoAnswer }

// A TaskGrant lets one minion have a task's parameters, until it has a result.
type TaskGrant struct {
	// Project is the one whose saved defaults the minion gets.
	Project string `json:"project,omitempty"`
}

// A Result is what one minion made of a task, with known secrets masked.
type Result struct {
	Minion string    `json:"minion"`
	Status string    `json:"status"`
	Time   time.Time `json:"time"`
	// Messages say why there are no steps, or why some are cut short.
	Messages []string `json:"messages,omitempty"`
	Steps    []Step   `json:"steps,omitempty"`
}

// A Step is one of Salt's states, as it ran.
type Step struct {
	ID       string `json:"id"`
	Function string `json:"function"`
	Name     string `json:"name"`
	// Result is nil where a test run would make a change.
	Result  *bool  `json:"result"`
	Comment string `json:"comment"`
	// Changes is text for people, or empty.
	Changes      string  `json:"changes,omitempty"`
	Milliseconds float64 `json:"milliseconds"`
}

// A Digest stands for a pillar. Zero is none.
type Digest uint64

// A MinionState says which pillar a minion holds in its memory.
type MinionState struct {
	// Held is that pillar, if it is known, and Since when the minion took it.
	Held  Digest    `json:"held,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Env   string    `json:"env,omitempty"`
	// Values is the minion's stored values, as they were when it last needed no refresh for them.
	Values Digest `json:"values,omitempty"`
	// Sets names those that the files of that pillar refer to, whose values count towards Values too.
	Sets []string `json:"sets,omitempty"`
	// Asked is when a daemon last told it to refresh, and AskedFor which pillar that was to bring.
	Asked    time.Time `json:"asked,omitzero"`
	AskedFor Digest    `json:"asked_for,omitempty"`
	// AcceptedBy names the daemons whose masters have accepted its key.
	AcceptedBy []string `json:"accepted_by,omitempty"`
}
