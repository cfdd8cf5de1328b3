package fleet

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"pillard/daemon/engine"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/sls"
)

const (
	// A list of minions waits this long for Salt's verdict on what looks like a mistake in a file.
	verdictWait = 5 * time.Second
	// At most this many places are put to Salt for one state of the files.
	maxSuspects = 32
)

// mistakes holds Salt's verdicts on the places in the files that Go could not render, and
// took for mistakes. One trial compile settles a place for every minion that reaches it.
type mistakes struct {
	mu sync.Mutex
	// verdicts are for one state of the files and the settings, so a repair drops them.
	files    pillar.Snapshot
	settings store.Serials
	verdicts map[sls.HandBack]*verdict
	// version changes whenever a verdict finds a mistake.
	version atomic.Uint64
}

type verdict struct {
	// done is closed once the trial has ended. errors is set before, and is empty if Salt accepts the file.
	done   chan struct{}
	errors []string
}

// apply returns guess, or a pillar with errors if Salt has confirmed any of its suspects.
func (k *mistakes) apply(guess *expected) *expected {
	if len(guess.suspects) == 0 {
		return guess
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	failed := *guess
	for _, place := range guess.suspects {
		if v := k.verdicts[place]; v != nil && k.files == guess.files && k.settings == guess.settings {
			failed.inFull = append(failed.inFull, v.errors...)
		}
	}
	if len(failed.inFull) == 0 {
		return guess
	}
	failed.digest, failed.whySalt, failed.errors = broken, "", []string{"a pillar file has a mistake"}
	return &failed
}

// open returns the verdict on a place in guess, and reports whether its trial is the caller's to make.
// It returns nil past maxSuspects.
func (k *mistakes) open(guess *expected, place sls.HandBack) (v *verdict, isNew bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.verdicts == nil || k.files != guess.files || k.settings != guess.settings {
		k.files, k.settings, k.verdicts = guess.files, guess.settings, map[sls.HandBack]*verdict{}
	}
	if v = k.verdicts[place]; v != nil || len(k.verdicts) == maxSuspects {
		return v, false
	}
	v = &verdict{done: make(chan struct{})}
	k.verdicts[place] = v
	return v, true
}

// close ends a verdict with what a trial found. Without a trial, the place may be opened again.
func (k *mistakes) close(v *verdict, place sls.HandBack, found *expected) {
	k.mu.Lock()
	defer k.mu.Unlock()
	defer close(v.done)
	if found == nil {
		maps.DeleteFunc(k.verdicts, func(_ sls.HandBack, other *verdict) bool { return other == v })
		return
	}
	for _, problem := range found.problems {
		// The trial's other errors may be its minion's own.
		if problem.File == place.File {
			v.errors = append(v.errors, problem.String())
			k.version.Add(1)
		}
	}
}

// A suspect is a place that looks like a mistake, with one of the minions that reach it.
type suspect struct {
	place sls.HandBack
	m     *member
	guess *expected
}

// askSalt has the engine judge the suspects that have no verdict. It waits for
// them up to verdictWait. A trial that takes longer goes on for a later scan.
func (s *scan) askSalt(suspects []suspect) {
	f := s.fleet
	if !f.engine.Connected() {
		return
	}
	var waiting []*verdict
	for _, one := range suspects {
		v, isNew := f.mistakes.open(one.guess, one.place)
		if v == nil {
			break
		}
		if waiting = append(waiting, v); isNew {
			minion, _ := s.minion(one.m) // it has been read once already
			select {
			case f.trials <- trial{v, one.place, minion}:
			default:
				f.mistakes.close(v, one.place, nil)
			}
		}
	}
	ctx, cancel := context.WithTimeout(s.Ctx, verdictWait)
	defer cancel()
	for _, v := range waiting {
		select {
		case <-v.done:
		case <-ctx.Done():
		}
	}
}

// A trial asks for the verdict on a place, by a compile for one minion.
type trial struct {
	verdict *verdict
	place   sls.HandBack
	minion  *model.Minion
}

func (f *Fleet) keepTrying(l *engine.Link) {
	for {
		select {
		case <-l.Context().Done():
			return
		case t := <-f.trials:
			var found *expected
			f.gate.Background(l.Context(), "have Salt judge a file", func(c *gate.Call) (err error) {
				found, err = f.tryFile(c, l, t.minion)
				return err
			})
			f.mistakes.close(t.verdict, t.place, found)
		}
	}
}

// tryFile has the engine compile a minion's pillar, and returns what the daemon answered it.
func (f *Fleet) tryFile(c *gate.Call, l *engine.Link, minion *model.Minion) (*expected, error) {
	began := time.Now()
	if _, err := f.try(c, l, minion); err != nil {
		return nil, err
	}
	if m := f.learn(c).find(minion.ID); m != nil && m.seen.at.After(began) {
		return m.seen, nil
	}
	return &expected{}, nil
}
