package verify

import (
	"cmp"
	"fmt"
	"slices"

	"pillard/saltbridge/sls"
)

// A Report is the outcome for all minions.
type Report struct {
	Minions []Minion `json:"minions"`
	// HandBacks and Calls are sorted by the time that they cost.
	HandBacks []HandBack `json:"handed_back"`
	Calls     []Call     `json:"calls"`
	// Reuse is advice, line by line, on having the results of the costliest calls reused.
	Reuse []string `json:"reuse,omitempty"`
	// RequestSpeedUp and CompileSpeedUp are medians over the minions that did not fail.
	RequestSpeedUp float64 `json:"request_speed_up"`
	CompileSpeedUp float64 `json:"compile_speed_up"`
	// Plain says why the master would use pillard as a plain external pillar, which is slower.
	Plain string `json:"plain,omitempty"`
	// UsedKeys says that the keys in the master's gpg_keydir were used in place of imported ones.
	UsedKeys bool `json:"used_gpg_keys"`
}

// A Minion is the outcome for one.
type Minion struct {
	ID string `json:"id"`
	// HasGrains is false if the master has none cached, so that only the ID was given.
	HasGrains bool `json:"has_grains"`
	// Fails says that Salt and pillard both give errors.
	Fails bool `json:"fails"`
	// Keys counts the top-level keys that were compared. A pillar with errors has those of its other files.
	Keys        int          `json:"keys"`
	Differences []Difference `json:"differences"`
	// Varying lists the keys that differ between two runs of Salt alone, too.
	Varying []string `json:"varying"`
	// Stored lists the keys that stored values add or change, for a master that does not get them yet.
	Stored []string `json:"stored,omitempty"`
	// Problems are pillard's errors in full.
	Problems []string `json:"problems,omitempty"`
	Salt     Seconds  `json:"salt"`
	Pillard  Seconds  `json:"pillard"`
}

// A Difference is a key, as in pillar.get, and how it differs.
type Difference struct {
	Key string `json:"key"`
	How string `json:"how"`
}

// Seconds are the two parts of a request.
type Seconds struct {
	SetUp   float64 `json:"set_up"`
	Compile float64 `json:"compile"`
}

// A HandBack is one reason for which Salt had to work, over all minions.
type HandBack struct {
	File    string  `json:"file"`
	Line    int     `json:"line"`
	Reason  string  `json:"reason"`
	Minions int     `json:"minions"`
	Seconds float64 `json:"seconds"`
}

// A Call is one execution function that Salt had to run, over all minions.
type Call struct {
	Function string  `json:"function"`
	Minions  int     `json:"minions"`
	Seconds  float64 `json:"seconds"`
}

// Place is the file, with the line if one is known.
func (h HandBack) Place() string {
	if h.Line == 0 {
		return h.File
	}
	return fmt.Sprintf("%s:%d", h.File, h.Line)
}

// Differing counts the minions whose pillar would change.
func (r *Report) Differing() (n int) {
	for _, m := range r.Minions {
		if len(m.Differences) > 0 {
			n++
		}
	}
	return n
}

// Compared reports whether any minion's pillar was free of errors, and so could be compared whole.
func (r *Report) Compared() bool {
	return slices.ContainsFunc(r.Minions, func(m Minion) bool { return !m.Fails })
}

// ComparedWithoutGrains reports whether a minion whose grains are unknown had keys to compare.
// A file that needs the grains fails for such a minion, which says nothing against the tree.
func (r *Report) ComparedWithoutGrains() bool {
	return slices.ContainsFunc(r.Minions, func(m Minion) bool { return !m.HasGrains && m.Keys > 0 })
}

// add records a minion, with the work that its compile handed back.
func (r *Report) add(m Minion, handBacks []sls.HandBack) {
	r.Minions = append(r.Minions, m)
	counted, called := map[int]bool{}, map[int]bool{}
	for _, h := range handBacks {
		i := find(&r.HandBacks, HandBack{File: h.File, Line: h.Line, Reason: h.Reason}, func(old HandBack) bool { return old.File == h.File && old.Reason == h.Reason })
		if r.HandBacks[i].Seconds += h.Took.Seconds(); !counted[i] {
			counted[i] = true
			r.HandBacks[i].Minions++
		}
		if h.Function != "" {
			i := find(&r.Calls, Call{Function: h.Function}, func(old Call) bool { return old.Function == h.Function })
			if r.Calls[i].Seconds += h.Took.Seconds(); !called[i] {
				called[i] = true
				r.Calls[i].Minions++
			}
		}
	}
}

// find returns the index of the item that matches. If none does, it appends fresh.
func find[T any](items *[]T, fresh T, matches func(T) bool) int {
	if i := slices.IndexFunc(*items, matches); i >= 0 {
		return i
	}
	*items = append(*items, fresh)
	return len(*items) - 1
}

func (r *Report) summarise() {
	const mostToReuse = 5
	slices.SortStableFunc(r.HandBacks, func(a, b HandBack) int { return cmp.Compare(b.Seconds, a.Seconds) })
	slices.SortStableFunc(r.Calls, func(a, b Call) int { return cmp.Compare(b.Seconds, a.Seconds) })
	var costliest []string
	for _, call := range r.Calls[:min(len(r.Calls), mostToReuse)] {
		costliest = append(costliest, call.Function)
	}
	r.Reuse = sls.ReuseAdvice(costliest)
	var request, compile []float64
	for _, m := range r.Minions {
		if !m.Fails && m.Pillard.Compile > 0 {
			request = append(request, (m.Salt.SetUp+m.Salt.Compile)/(m.Pillard.SetUp+m.Pillard.Compile))
			compile = append(compile, m.Salt.Compile/m.Pillard.Compile)
		}
	}
	r.RequestSpeedUp, r.CompileSpeedUp = median(request), median(compile)
}

func median(all []float64) float64 {
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return (all[(len(all)-1)/2] + all[len(all)/2]) / 2
}
