package ops

import (
	"slices"

	"pillard/daemon/model"
	"pillard/saltbridge/wire"
)

// The operations on a minion's whole pillar.
const (
	// Pillar is the shim's call. Its result is a msgpack map with secrets in clear.
	Pillar Op[PillarRequest, wire.Raw] = "pillar"
	// PillarRoots gives the roots that Pillar would render for such a request, if any.
	PillarRoots Op[PillarRequest, []Root]       = "pillar.roots"
	Render      Op[MinionRequest, Value]        = "render"
	Explain     Op[ExplainRequest, Explanation] = "explain"
	// PlanRoots compares the configured tree with another.
	PlanRoots Op[PlanRequest, Plan] = "plan"
)

// A PillarRequest is what the master knows of one request. docs/dev/protocol.md describes it.
type PillarRequest struct {
	Minion  string `json:"minion"`
	Grains  Input  `json:"grains"`
	Pillar  Input  `json:"pillar"`
	Options Input  `json:"options"`
	Env     string `json:"env"`
	Task    string `json:"task"`
	// OneOff says that the request has a pillar= argument, and so does not show the minion's usual pillar.
	OneOff bool `json:"one_off,omitempty"`
	// Purpose says who asks, and why. It is empty from a shim that can't tell.
	Purpose string `json:"purpose,omitempty"`
	// Steps are what to do, in a row, over Pillar. Without any, they are the roots and then the stored values.
	Steps []Step `json:"steps,omitempty"`
	// SaltRoots are the directories of the master's own pillar_roots. Renders says that it counts on the daemon having some.
	SaltRoots []string `json:"salt_roots,omitempty"`
	Renders   bool     `json:"renders,omitempty"`
	// TakenOver says that the master wants its own Roots rendered, and no others.
	TakenOver bool   `json:"taken_over,omitempty"`
	Roots     []Root `json:"roots,omitempty"`
	// Continues says that an earlier call has rendered files for the same compile.
	Continues bool `json:"continues,omitempty"`
	// Errors says that the compile has errors already.
	Errors bool `json:"errors,omitempty"`
	// Plain says why the shim runs as a plain external pillar, if it must.
	Plain string `json:"plain,omitempty"`
}

// The purposes of a PillarRequest.
const (
	// PurposeRefresh is that of a minion that will keep the pillar.
	PurposeRefresh = "refresh"
	// PurposeJob is that of any other request of a minion's own.
	PurposeJob = "job"
	// PurposeTrial is that of the engine, which only looks for errors.
	PurposeTrial = "trial"
	// PurposeInspect is that of anything else on the master: a runner, an orchestration or salt-ssh.
	PurposeInspect = "inspect"
)

// A Step adds one kind of data to the pillar so far.
type Step struct {
	Kind string `json:"kind"`
	// Entry is the ID of a git step's entry in ext_pillar.
	Entry string `json:"entry,omitempty"`
	// Pin is equal for the git steps of one compile that takes several calls. They all get the same commits.
	Pin string `json:"pin,omitempty"`
}

// The kinds of Step, in the order in which they may come. With ext_pillar_first, git is compiled before the roots all the same.
const (
	StepRoots  = "roots"
	StepGit    = "git"
	StepValues = "values"
	// StepReferences only fills in salt['pillard.ref'], as StepValues does too.
	StepReferences = "references"
)

// Has reports whether the request has a step of a kind.
func (r *PillarRequest) Has(kind string) bool {
	return len(r.Steps) == 0 || slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Kind == kind })
}

// A MinionRequest asks about one minion, as it last presented itself.
type MinionRequest struct {
	Minion string `json:"minion"`
	// Env replaces the minion's pillarenv.
	Env string `json:"env,omitempty"`
	// Grains, a YAML or JSON map, replaces its grains. It is for admins.
	Grains *string `json:"grains,omitempty"`
}

// An ExplainRequest asks where values came from.
type ExplainRequest struct {
	MinionRequest
	// Key narrows the answer to one name.
	Key string `json:"key,omitempty"`
}

// An Explanation tells how a minion's pillar came about.
type Explanation struct {
	Minion   string       `json:"minion"`
	Env      string       `json:"env,omitempty"`
	Projects []string     `json:"projects"`
	Targets  []Target     `json:"top"`
	Keys     []Provenance `json:"keys"`
	// Errors are what the minion would get in _errors.
	Errors []string `json:"errors,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// A Target is one entry of a top file.
type Target struct {
	Env     string `json:"env"`
	Target  string `json:"target"`
	Matcher string `json:"matcher"`
	Matched bool   `json:"matched"`
	// Why says, for a target that does not match, what each of its tests finds.
	Why string   `json:"why,omitempty"`
	SLS []string `json:"sls"`
}

// A Provenance tells how one key got its value.
type Provenance struct {
	Key   string   `json:"key"`
	Path  []string `json:"path"`
	Value Value    `json:"value"`
	// Candidates has the winner first.
	Candidates []Candidate `json:"offers"`
	// Links are the references that the value is made from.
	Links []ReferenceLink `json:"references,omitempty"`
}

// A Candidate is one layer's value for a key.
type Candidate struct {
	Value Value  `json:"value"`
	Rank  int    `json:"rank"`
	Layer string `json:"layer"`
	// Source says in a few words where the value is: a file and line, or a target.
	Source string `json:"source"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	// Record is the stored record, if the value is in one.
	Record  *Address     `json:"record,omitempty"`
	Version int          `json:"version,omitempty"`
	Written *model.Stamp `json:"written,omitempty"`
	// Lost says why the value is not used. It is empty if it is.
	Lost string `json:"lost,omitempty"`
}

// A PlanRequest names directories to try in place of the configured ones.
type PlanRequest struct {
	// Roots maps an environment to absolute paths. The empty name is base, or the only environment.
	Roots map[string][]string `json:"roots"`
}

// A Plan says what a change would do to the known minions that the caller may see.
type Plan struct {
	// Changed groups the minions that would change alike.
	Changed []Effect `json:"changed"`
	// Unplanned groups the minions for which the change touches what only Salt can compute.
	// What else changes for them is in Changed.
	Unplanned []Unplanned `json:"unplanned"`
	Unchanged int         `json:"unchanged"`
	// Assumed lists what only Salt can compute, and counts as unchanged because its inputs have not changed.
	Assumed []string `json:"assumed,omitempty"`
}

// An Effect is what would happen to some minions.
type Effect struct {
	Minions []string     `json:"minions"`
	Keys    []Difference `json:"keys,omitempty"`
	// Errors are what they would get in _errors, and Fixed what they no longer would.
	Errors []string `json:"errors,omitempty"`
	Fixed  []string `json:"mended,omitempty"`
}

// A Difference is one key's change. Before is nil for a new key, and After for one that goes.
type Difference struct {
	Key    string `json:"key"`
	Before *Value `json:"before,omitempty"`
	After  *Value `json:"after,omitempty"`
}

// Unplanned minions may or may not change.
type Unplanned struct {
	Minions []string `json:"minions"`
	Reason  string   `json:"reason"`
}

// Remarks is a note for people, ahead of a result that has no room for it.
type Remarks struct {
	Notes []string `json:"notes"`
}
