package web

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (v *visit) showMinions() error {
	req := ops.MinionsRequest{Project: v.Form.Get("project"), Search: v.word("q"), Window: v.window(pageRows), Limit: pageRows, States: v.lines("state")}
	found, err := ask(v, ops.Minions, req)
	projects, projectsErr := ask(v, ops.ProjectList, ops.None{})
	if err := cmp.Or(err, projectsErr); err != nil {
		return err
	}
	v.paginate(pageRows, found.Total)
	return v.render("minions", "Minions", struct {
		ops.MinionPage
		States   []string
		Projects []*model.Project
	}{found, ops.MinionStates(), projects})
}

// suggestions are the known minions that a field offers. page.js asks for more as someone types.
type suggestions struct {
	Project string
	IDs     []string
}

// KnownMinions returns the first suggestions, from one project unless that is empty.
func (v *visit) KnownMinions(project string) (suggestions, error) { return v.suggest(project, "") }

func (v *visit) suggest(project, search string) (suggestions, error) {
	const most = 100
	found, err := ask(v, ops.MinionIDs, ops.MinionIDsRequest{Project: project, Search: search, Limit: most})
	return suggestions{project, found.IDs}, err
}

func (v *visit) sendSuggestions() error {
	found, err := v.suggest(v.Form.Get("project"), v.word("q"))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(v.w).Encode(found.IDs) // a browser that has gone needs no answer
	return nil
}

// minionIDs reads a list with line breaks, commas or spaces between its IDs. A line that is a known minion's ID stays whole.
func (v *visit) minionIDs(key string) (ids []string) {
	for _, line := range v.lines(key) {
		parts := strings.FieldsFunc(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(parts) > 1 {
			// If this fails, so does the request that the list is for.
			if known, _ := v.suggest("", line); slices.Contains(known.IDs, line) {
				parts = []string{line}
			}
		}
		ids = append(ids, parts...)
	}
	return ids
}
