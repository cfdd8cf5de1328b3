package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"pillard/daemon/ops"
	"pillard/saltbridge/budget"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
	"pillard/saltbridge/yaml"
)

func outputs() []string { return []string{"table", "json", "yaml"} }

// extraOutput is the annotation in which a command names one more --output that it takes.
const extraOutput = "output"

// print writes a result as --output asks. For a table it calls human.
func (c *cli) print(result any, human func()) error {
	direct := c.out
	buffered := bufio.NewWriter(direct)
	c.out = buffered
	defer func() { c.out = direct }()
	if c.output == "table" {
		human()
		return buffered.Flush()
	}
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(result); err != nil {
		return err
	}
	if c.output == "json" {
		_, err := text.WriteTo(direct)
		return err
	}
	// A pillar keeps the types that JSON would lose.
	tree, isPillar := result.(ops.Value)
	if !isPillar {
		var err error
		if tree.V, err = pyjson.Load(text.String(), budget.New(context.Background(), budget.Defaults())); err != nil {
			return err
		}
	}
	_, err := io.WriteString(direct, yaml.Print(tree.V))
	return err
}

// say prints one line of a result.
func (c *cli) say(format string, args ...any) {
	fmt.Fprintln(c.out, errs.Printable(fmt.Sprintf(format, args...)))
}

// note prints remarks beside a result, after what has been said so far.
func (c *cli) note(notes ...string) {
	if buffered, ok := c.out.(*bufio.Writer); ok {
		_ = buffered.Flush() // print reports a failure
	}
	for _, note := range notes {
		fmt.Fprintln(c.errOut, "note:", errs.Printable(note))
	}
}

// table prints rows in columns. Cells are printed with %v.
func (c *cli) table(rows ...[]any) {
	w := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = errs.Printable(fmt.Sprint(cell))
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = w.Flush() // print reports a failure
}

// listing prints a row for each item under a heading, or else the note none.
func listing[T any](c *cli, items []T, none string, heading []any, row func(T) []any) {
	if len(items) == 0 {
		c.note(none)
		return
	}
	rows := [][]any{heading}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	c.table(rows...)
}

// facts prints labels and texts, given by turns, and leaves out the empty texts.
func (c *cli) facts(pairs ...string) {
	var rows [][]any
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			rows = append(rows, []any{pair[0], pair[1]})
		}
	}
	c.table(rows...)
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// someOf names the first few of many minions. --output json names all.
func someOf(minions []string) string {
	const few = 8
	if len(minions) <= few {
		return strings.Join(minions, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(minions[:few], ", "), len(minions)-few)
}

// noteSome names the first few distinct items, if there are any.
func (c *cli) noteSome(what string, items []string) {
	const most = 5
	seen := map[string]bool{}
	var first []string
	for _, item := range items {
		if !seen[item] && len(first) < most {
			first = append(first, item)
		}
		seen[item] = true
	}
	if len(seen) > most {
		first = append(first, fmt.Sprintf("and %d more (see --output json)", len(seen)-most))
	}
	if len(first) > 0 {
		c.note(what + ": " + strings.Join(first, "; "))
	}
}

// brief returns a value for one cell: as JSON, so that "0644" and 644 differ, but for a bare mask.
func brief(v ops.Value) string {
	if _, secret := v.V.(value.Secret); secret || v.V == value.Mask {
		return value.Mask
	}
	return shorten(v.String())
}

func shorten(text string) string {
	const width = 60
	if short := fmt.Sprintf("%.*s", width, text); short != text {
		return short + "…"
	}
	return text
}

func age(t time.Time) string { return humanize.Time(t) }

func moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05") }

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (c *cli) showNote(note wire.Raw) error {
	if remarks := (ops.Remarks{}); wire.Unmarshal(note, &remarks) == nil {
		c.note(remarks.Notes...)
	}
	var p ops.Progress
	if wire.Unmarshal(note, &p) == nil {
		c.progress(p.Done < p.Total, "%d of %d", p.Done, p.Total)
	}
	return nil
}

// progress rewrites a terminal's last line while more is to come, and then clears it.
func (c *cli) progress(more bool, format string, args ...any) {
	if !isTerminal(c.errOut) {
		return
	}
	fmt.Fprint(c.errOut, "\r\x1b[K")
	if more {
		fmt.Fprint(c.errOut, errs.Printable(fmt.Sprintf(format, args...)))
	}
}

func (c *cli) showChange(change ops.Change) {
	if change.Plan == nil {
		c.say("%s", change.Summary)
	} else {
		c.say("dry run, nothing was changed: %s", change.Summary)
		if change.Stored != nil {
			c.showEdits(*change.Stored)
		}
		c.showPlan(*change.Plan)
	}
	c.note(change.Notes...)
	for _, command := range change.Commands {
		fmt.Fprintln(c.errOut, "hint: run", errs.Printable(command))
	}
}
