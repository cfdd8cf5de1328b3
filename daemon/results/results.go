// Package results makes what a minion returned for a task fit to store: with known
// secrets masked, and cut to size. Masking comes first, since half a secret would not be found.
package results

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/daemon/resolve"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
	"pillard/saltbridge/yaml"
)

// A minion chooses what it returns, and the store is held in memory.
const (
	// The results of one task share this part of results_bytes, within these bounds for each.
	taskShare      = 4
	minResultBytes = 1 << 10
	maxResultBytes = 256 << 10
	maxTextBytes   = 16 << 10
	// What one step or message counts for, beside its text.
	entryBytes = 64
)

// Room is the size of each result of a task, when those of all tasks may take up total.
func Room(total, minions int) int {
	return min(max(total/taskShare/minions, minResultBytes), maxResultBytes)
}

// Of returns a result of about room bytes at most. Its changes may nest to depth.
func Of(r ops.Return, secrets *redact.Set, room, depth int) *model.Result {
	return (&editor{secrets: secrets, room: room, depth: depth}).result(r)
}

// Text masks and cuts one message.
func Text(raw []byte, secrets *redact.Set) string {
	return (&editor{secrets: secrets, room: maxTextBytes}).text(raw)
}

// An editor has the room that is left for one result.
type editor struct {
	secrets     *redact.Set
	depth, room int
}

func (e *editor) result(r ops.Return) *model.Result {
	result := &model.Result{Minion: r.Minion, Status: r.Status, Time: time.Now()}
	if r.Status != model.Succeeded && r.Status != model.NoAnswer {
		result.Status = model.Failed
	}
	for i := 0; i < len(r.Messages) && e.room > 0; i++ {
		result.Messages, e.room = append(result.Messages, e.text(r.Messages[i])), e.room-entryBytes
	}
	// The steps that failed get their room first, then those that changed something.
	steps := make([]*model.Step, len(r.Steps))
	for _, wanted := range []func(ops.ReturnedStep) bool{
		func(s ops.ReturnedStep) bool { return s.Result != nil && !*s.Result },
		func(s ops.ReturnedStep) bool { return s.Result == nil || len(s.Changes) > 0 },
		func(ops.ReturnedStep) bool { return true },
	} {
		for i, s := range r.Steps {
			if steps[i] == nil && e.room > 0 && wanted(s) {
				steps[i] = e.step(s)
			}
		}
	}
	for _, step := range slices.DeleteFunc(steps, func(s *model.Step) bool { return s == nil }) {
		result.Steps = append(result.Steps, *step)
	}
	if left := len(r.Steps) - len(result.Steps); left > 0 {
		result.Messages = append(result.Messages, fmt.Sprintf("%d more steps are left out for their size; Salt's job cache has them", left))
	}
	return result
}

func (e *editor) step(s ops.ReturnedStep) *model.Step {
	e.room -= entryBytes
	return &model.Step{
		ID: e.text(s.ID), Function: e.text(s.Function), Name: e.text(s.Name), Result: s.Result,
		Comment: e.text(s.Comment), Changes: e.changes(s.Changes), Milliseconds: s.Milliseconds,
	}
}

func (e *editor) text(raw []byte) string {
	masked, _ := e.secrets.Mask(raw)
	return e.cut(string(masked))
}

func (e *editor) cut(text string) string {
	if most := min(max(e.room, minResultBytes/4), maxTextBytes); len(text) > most {
		text = text[:most] + " (cut short)"
	}
	e.room -= len(text)
	return strings.ToValidUTF8(text, "\uFFFD")
}

// changes masks values before they are printed, since YAML may fold or escape them.
func (e *editor) changes(packed []byte) string {
	if len(packed) == 0 {
		return ""
	}
	var v value.Value
	masked, err := e.secrets.MaskPacked(packed)
	if masked != nil {
		packed = masked
	}
	if err == nil {
		v, err = wire.Decode(packed, e.depth)
	}
	if err != nil {
		return "(changes that pillard can't read)"
	}
	return e.cut(strings.TrimSuffix(printChanges(v), "\n"))
}

// printChanges is YAML, but for a diff and the like, which YAML would quote on one line.
func printChanges(v value.Value) string {
	d, ok := v.(*value.Dict)
	if !ok {
		return yaml.Print(v)
	}
	var out strings.Builder
	for key, item := range d.All() {
		if text, _ := item.(string); strings.Contains(text, "\n") {
			fmt.Fprintf(&out, "%s:\n  %s\n", resolve.KeyText(key), strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  "))
		} else {
			out.WriteString(yaml.Print(value.DictOf(key, item)))
		}
	}
	return out.String()
}
