package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"pillard/daemon/ops"
	"pillard/saltbridge/budget"
	"pillard/saltbridge/pyjson"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
	"pillard/saltbridge/yaml"
)

func outputs() []string { return []string{"table", "json", "yaml"} }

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
	fmt.Fprintln(c.out, wire.Printable(fmt.Sprintf(format, args...)))
}

// note prints remarks beside a result, after what has been said so far.
func (c *cli) note(notes ...string) {
	if buffered, ok := c.out.(*bufio.Writer); ok {
		_ = buffered.Flush() // print reports a failure
	}
	for _, note := range notes {
		fmt.Fprintln(c.errOut, "note:", wire.Printable(note))
	}
}

// table prints rows in columns. Cells are printed with %v.
func (c *cli) table(rows ...[]any) {
	w := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = wire.Printable(fmt.Sprint(cell))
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

// brief returns a value for one cell: as JSON, so that "0644" and 644 differ, but for a bare mask.
func brief(v ops.Value) string {
	const width = 60
	if v.V == value.Mask {
		return value.Mask
	}
	text := v.String()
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
	if isTerminal(c.errOut) && wire.Unmarshal(note, &p) == nil {
		fmt.Fprint(c.errOut, "\r\x1b[K")
		if p.Done < p.Total {
			fmt.Fprintf(c.errOut, "%d of %d", p.Done, p.Total)
		}
	}
	return nil
}

func (c *cli) showChange(change ops.Change) {
	if change.Plan == nil {
		c.say("%s", change.Summary)
	} else {
		c.say("dry run, nothing was changed: %s", change.Summary)
		c.showPlan(*change.Plan)
	}
	c.note(change.Notes...)
}
