// Package sls compiles a minion's pillar from a tree of SLS files exactly as
// Salt does. What only Salt can do is handed back to it, and what was rendered
// is cached under the inputs that it read.
package sls

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/target"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Config is what a Compiler is made with.
type Config struct {
	Limits budget.Limits
	// MemoryBytes bounds everything that is cached between requests.
	MemoryBytes int
	// FitTree raises MemoryBytes if one request's files are too large for it.
	FitTree bool
}

// Keys decrypt GPG messages in process. They are compared with ==.
type Keys = gpg.Keys

// DynamicEnv stands for whichever environment a request names.
const DynamicEnv = "__env__"

// An Env is one entry of pillar_roots. Its name, and a part of its paths, may be DynamicEnv.
type Env struct {
	Name  string
	Paths []string
}

// RootGlob returns the filepath.Glob pattern for the directories that one of an Env's paths may stand for.
func RootGlob(path string) string {
	return strings.NewReplacer(DynamicEnv, "*", "*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`).Replace(path)
}

// A Tree is a view of the pillar roots. Trees are compared with ==.
type Tree interface {
	// Envs lists pillar_roots in the config's order.
	Envs() []Env
	// Open returns the directory at one of the paths of Envs, with __env__ filled in.
	// If it has the method Version(name string) uint64, whose answer differs once
	// that file or directory may have changed, only what changed is read again.
	Open(path string) fs.FS
	// Generation changes whenever a file may have.
	Generation() uint64
}

// Salt does what Go can't. It is the shim that waits for the answer.
type Salt interface {
	Ask(ctx context.Context, op string, args value.Value) (value.Value, error)
}

// A Request asks for one minion's pillar.
type Request struct {
	Minion string
	// Grains, Pillar (the pillar so far) and Options (the master's, and the
	// request's pillarenv and saltenv) are msgpack maps as the shim sends them.
	// Empty means no grains, no pillar and Salt's defaults.
	Grains, Pillar, Options []byte
	// Tree is nil when Salt renders the files itself.
	Tree Tree
	// Git, if set, is compiled after Tree or, with ext_pillar_first, before it.
	Git Git
	// Salt is nil when nothing may be handed back.
	Salt Salt
	// Reuse spares Salt some of its calls.
	Reuse Reuse
	// Keys is nil until keys are imported, and another value whenever they change.
	Keys Keys
	// References are those whose placeholders the pillar so far may hold.
	References []*crossref.Ref
	// Edit, if set, is a change to try out on the files. Salt would not see it.
	Edit *Edit
	// Trace asks for Result.Sources, Result.Matches and Result.Outputs.
	Trace bool
	// Estimate is for a request without Salt. A mistake that Salt is sure to refuse is then an
	// error, a GPG message without its key is a secret, and Result.Unknown lists what is missing.
	Estimate bool
}

// A Result is shared between requests and must not be changed.
type Result struct {
	// Pillar is all that Salt would hold by now, the pillar so far included.
	// With Errors it has the keys of the other files, which Salt sends along with _errors.
	Pillar *value.Dict
	// Aliases lists the places in Pillar that hold one object, through a YAML alias,
	// if Salt has yet to change Pillar in place.
	Aliases [][]wire.Path
	// References are those whose placeholders Pillar holds, for crossref.Fill.
	References []*crossref.Ref
	// Errors are for the minion, and Problems say the same in full for admins.
	Errors   []string
	Problems []Problem
	// ID is equal for two results only if their Pillar and Errors are. It is
	// 0 for a result that may not be cached.
	ID uint64
	// HandBacks lists what Salt was asked, or would have had to be.
	HandBacks []HandBack
	// NeedsSalt says that Pillar is incomplete, because Request.Salt was nil.
	NeedsSalt bool
	// Private says that some values come from what Salt fetched, and are for admins only.
	Private bool

	// Unknown lists what an estimate lacks. If there is any, Order lists the files as they are merged.
	Unknown []Unknown
	Order   []string

	// Sources lists each file's own part of Pillar, in the order of merging.
	Sources []Source
	// Matches lists the top file's targets.
	Matches []Match
	// Outputs lists the files that were read, the top files first.
	Outputs []*Output

	// grainWrites are the templates' changes to the grains, in order.
	grainWrites []value.Entry
}

// A Problem is an error in a file. It never quotes a secret.
type Problem struct {
	File  string
	Line  int
	Cause string
}

func (p Problem) String() string {
	switch {
	case p.File == "":
		return p.Cause
	case p.Line == 0:
		return p.File + ": " + p.Cause
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Cause)
}

// A HandBack is one piece of work that only Salt can do.
type HandBack struct {
	// File is empty for the whole tree, and Line is where Go stopped, or 0.
	File   string
	Line   int
	Reason string
	// Suspect says that Go could not parse or evaluate the file, so it probably has a mistake.
	Suspect bool
	Took    time.Duration
	// Function is the execution function that was called, if that was the work.
	Function string
	// Reused says that an earlier call's result was used, so that Salt did nothing.
	Reused bool
}

// A Source is what one file contributed. Its entries have lines of that file.
type Source struct {
	Env, SLS, File string
	Data           *value.Dict
	Private        bool
}

// A Match is one target of a top file.
type Match struct {
	Env, Target, Matcher string
	Matched              bool
	SLS                  []string
	File                 string
	Line                 int
	// Undecided says that only Salt can tell whether it matches.
	Undecided bool
	// ByGrain says that a minion of any ID matches if it claims the right grains.
	ByGrain bool
	// MissingNodegroups are those that it names and the master lacks.
	MissingNodegroups []string
	// Parsed is nil if Go can't read the target.
	Parsed *target.Target
}

// An Output is what Jinja made of one file. It is shared between results.
type Output struct {
	File string
	// YAML is the text that was parsed. It is empty if it is not YAML, or may hold a secret.
	YAML string
	// Lines[i] is where line i+1 of YAML came from, if Jinja wrote it.
	Lines []jinja.Position
	// Imports are the other files that it read.
	Imports []string
	// PillarKeys are the top-level keys that it looked for in the pillar, in vain.
	PillarKeys []string
	// ReadsMinion says that it depends on the minion's ID, grains or pillar so far.
	ReadsMinion bool
}

// A FileTime is how long a file took when it was last rendered, by Go or by Salt.
type FileTime struct {
	File       string
	Took       time.Duration
	Renders    int
	HandedBack bool
}
