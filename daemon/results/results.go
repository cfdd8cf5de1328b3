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

// textRoom is the most that the next text may take.
func (e *editor) textRoom() int { return min(max(e.room, minResultBytes/4), maxTextBytes) }

func (e *editor) cut(text string) string {
	text = shorten(text, e.textRoom())
	e.room -= len(text)
	return text
}

// shorten leaves out the middle, since a command's error is most often at its end.
func shorten(text string, most int) string {
	const markBytes = 32
	if keep := max(most-markBytes, 0) / 2; len(text) > max(most, markBytes) {
		text = fmt.Sprintf("%s (%d bytes left out) %s", text[:keep], len(text)-2*keep, text[len(text)-keep:])
	}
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
	return e.cut(strings.TrimSuffix(e.printChanges(v), "\n"))
}

// printChanges is YAML, but for a diff and the like, which YAML would quote on one line.
// Each key gets its share of the room, so that a long stdout can't push out stderr.
func (e *editor) printChanges(v value.Value) string {
	d, ok := v.(*value.Dict)
	if !ok {
		return yaml.Print(v)
	}
	var parts []string
	var sizes []int
	for key, item := range d.All() {
		part := yaml.Print(value.DictOf(key, item))
		if text, _ := item.(string); strings.Contains(text, "\n") {
			part = fmt.Sprintf("%s:\n  %s\n", resolve.KeyText(key), strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  "))
		}
		parts, sizes = append(parts, part), append(sizes, len(part))
	}
	// What the short parts leave over goes to the long ones.
	slices.Sort(sizes)
	room := e.textRoom()
	for len(sizes) > 1 && sizes[0] <= room/len(sizes) {
		room, sizes = room-sizes[0], sizes[1:]
	}
	for i, part := range parts {
		parts[i] = shorten(part, max(room/len(sizes), minResultBytes/8))
	}
	return strings.Join(parts, "")
}
