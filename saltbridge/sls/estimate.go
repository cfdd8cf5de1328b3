package sls

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/value"
)

// This file serves Request.Estimate, which does without Salt as far as it can.

// An Unknown is a part of a pillar that only Salt can compute, and that Result.Pillar lacks.
type Unknown struct {
	// Problem says where and why. Its File is empty for the whole tree.
	Problem
	// Key is the one key that is unknown. If it is empty, all of the file is.
	Key []string
	// Digest is equal for two trees only if the part has the same source and inputs in both.
	Digest [sha256.Size]byte
	// Source is the SLS file that it belongs to, if any, and References says that this may use pillard.ref.
	Source     string
	References bool
}

func (u Unknown) String() string {
	if u.Key != nil {
		u.Cause = "only Salt can compute " + strings.Join(u.Key, ":")
	}
	return u.Problem.String()
}

// estimateFile is render's second try at a file on which Go stopped.
func (c *compile) estimateFile(j job, first *rendering) (*rendering, *piece, error) {
	if first.stopped.mistake || first.stopped.all || j.sls == "" {
		return first, nil, nil
	}
	j.estimate = true
	r, p, err := c.withoutSalt(j)
	switch {
	case err != nil:
		return nil, nil, err
	case r.stopped == nil && r.guessed:
		c.note(HandBack{File: first.stopped.file, Line: first.stopped.line, Reason: first.stopped.reason})
	case r.stopped != nil && !r.stopped.mistake && first.stopped.asks:
		// The first stop names the function.
		return first, nil, nil
	}
	return r, p, nil
}

// reportMistake gives the error that Salt would.
func (c *compile) reportMistake(j job, s *stop) {
	message := fmt.Sprintf("Rendering SLS '%s' failed. Please see master log for details.", j.sls)
	if j.sls == "" {
		message = "Rendering Primary Top file failed"
	}
	c.report(message, Problem{s.file, s.line, s.reason})
}

// unknownCall stands for the result of a function or a filter of Salt's.
func (a *attempt) unknownCall(name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	in := inputs(nil).text(name).values(args).value(kwargs.Clone())
	if a.c.files.mentionsRoot(string(in)) {
		// The call may read the tree.
		return nil, errMustAsk
	}
	a.guessed = true
	return &jinja.Unknown{ID: in.digest()}, nil
}

// unknownFunction stands for a function that Salt may or may not have.
func (a *attempt) unknownFunction(name string) *jinja.Unknown {
	a.guessed = true
	return &jinja.Unknown{ID: sha256.Sum256([]byte(name)), Call: func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		return a.unknownCall(name, args, kwargs)
	}}
}

func (f *files) mentionsRoot(text string) bool {
	for _, roots := range f.roots {
		if slices.ContainsFunc(roots, func(r root) bool { return strings.Contains(text, strings.TrimRight(r.path, "/")) }) {
			return true
		}
	}
	return false
}

func isUnknown(v value.Value) bool {
	text, _ := value.Revealed(v).(string)
	return strings.Contains(text, jinja.UnknownMark)
}

func holdsUnknown(v value.Value) (found bool) {
	children(v, func(key value.Value, child *value.Value) { found = found || isUnknown(key) || holdsUnknown(*child) })
	return found || isUnknown(v)
}

var errUnknownKeys = errors.New("only Salt knows which keys or includes the file has")

// takeUnknown removes the entries whose values are unknown, and lists them. Were a placeholder
// left in their place, it would hide a change to what other files merge into the same key.
func takeUnknown(d *value.Dict, at []string) (taken []Unknown, err error) {
	for _, e := range slices.Clone(d.Entries()) {
		name, _ := value.Str(e.Key)
		key := append(slices.Clip(at), name)
		inner, isDict := e.Value.(*value.Dict)
		switch {
		case isUnknown(e.Key), at == nil && name == "include" && holdsUnknown(e.Value):
			return nil, errUnknownKeys
		case isDict:
			more, err := takeUnknown(inner, key)
			if err != nil {
				return nil, err
			}
			taken = append(taken, more...)
		case holdsUnknown(e.Value):
			d.Delete(e.Key)
			taken = append(taken, Unknown{Key: key, Digest: inputs(nil).value(e.Value).digest()})
		}
	}
	return taken, nil
}

// unknownAsValuesOnly reports whether each unknown in a text is part of a value,
// so that it has no bearing on whether the text is YAML.
func unknownAsValuesOnly(text string) bool {
	for line := range strings.Lines(text) {
		if before, _, found := strings.Cut(line, jinja.UnknownMark); found && !strings.Contains(before, ": ") && !strings.Contains(before, "- ") {
			return false
		}
	}
	return true
}

// ciphertextKeys give a digest of a message that keys, which may be nil, can't decrypt.
// So its value is a secret that changes when its ciphertext does.
type ciphertextKeys struct{ keys Keys }

const ciphertextMark = "pillard_encrypted_"

func (k ciphertextKeys) Decrypt(message string) (string, bool) {
	if k.keys != nil {
		if plain, ok := k.keys.Decrypt(message); ok {
			return plain, true
		}
	}
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(message), "")))
	return ciphertextMark + hex.EncodeToString(sum[:]), true
}

// Encrypted reports whether v is a secret that an estimate could not decrypt.
func Encrypted(v value.Value) bool {
	text, _ := value.Revealed(v).(string)
	return strings.Contains(text, ciphertextMark)
}

// estimated returns data that was loaded from text, without the keys that are unknown.
func estimated(text string, v value.Value, err error) ([]Unknown, error) {
	d, isDict := v.(*value.Dict)
	doubtful := strings.Contains(text, ciphertextMark) || !unknownAsValuesOnly(text)
	switch {
	case doubtful && (mistake.Is(err) || err == nil && !isDict), err == nil && !isDict && holdsUnknown(v):
		return nil, errUnknownKeys
	case err != nil:
		return nil, err
	}
	return takeUnknown(d, nil)
}

// unknownTree notes work of Salt's that any file may bear on.
func (c *compile) unknownTree(h HandBack) {
	if c.Estimate {
		c.lostTrack = true
		c.result.Unknown = append(c.result.Unknown, Unknown{Problem: Problem{h.File, h.Line, h.Reason}, Digest: c.files.digestOf("*")})
	}
}

// unknownTarget notes a target that only Salt can match, with the files that it would give.
func (c *compile) unknownTarget(env string, t *topTarget, h HandBack) {
	if !c.Estimate {
		return
	}
	in, patterns := inputs(nil).text(env).value(t.expr).text(t.matcher).number(t.order), []string{}
	for _, name := range t.names {
		in, patterns = in.text(name.sls), append(patterns, NamePatterns(name.sls)...)
	}
	c.result.Unknown = append(c.result.Unknown, Unknown{Problem: Problem{h.File, h.Line, h.Reason}, Digest: in.sum(c.files.digestOf(patterns...)).digest()})
}

// unknownFile returns the piece of a file that only Salt can render.
func (c *compile) unknownFile(j job, h HandBack) *piece {
	if !c.Estimate {
		return nil
	}
	if j.sls == "" {
		c.unknownTree(h)
		return nil
	}
	patterns := Mentions(j.file.text)
	if syntax := c.opts.slsSyntax; syntax.BlockStart != "" || syntax.LineStatement != "" {
		patterns = []string{"*"}
	}
	in := inputs(nil).text(j.env).text(j.sls).sum(j.file.sum).value(j.defaults).sum(c.files.digestOf(patterns...))
	if c.visible.grains != c.grains {
		c.needGrain(nil, true)
		in = in.value(c.visible.grains)
	}
	id := in.digest()
	return &piece{id: id, unknown: []Unknown{{Problem: Problem{h.File, h.Line, h.Reason}, Digest: id, References: strings.Contains(j.file.text, "pillard")}}}
}

// listUnknown adds the files' unknown parts to the result.
func (c *compile) listUnknown(tops []*node) {
	if !c.Estimate || !c.result.NeedsSalt {
		return
	}
	c.eachFile(tops, func(e edge) {
		c.result.Order = append(c.result.Order, e.to.file.path)
		for _, u := range e.to.unknown {
			u.Digest = inputs(nil).sum(u.Digest).text(strings.Join(e.key, ":")).digest()
			if u.Source = e.to.file.path; u.Key != nil {
				u.Key, u.File = slices.Concat(e.key, u.Key), u.Source
			}
			c.result.Unknown = append(c.result.Unknown, u)
		}
	})
}

type treeDigestKey struct {
	tree       Tree
	generation uint64
	what       digest
}

// digestOf identifies the files that match patterns, and all that those mention in turn.
func (f *files) digestOf(patterns ...string) digest {
	if len(patterns) == 0 {
		return digest{}
	}
	key := treeDigestKey{f.tree, f.generation, inputs(nil).value(f.resolved()).text(strings.Join(patterns, "\x00")).digest()}
	if known, ok := cached[digest](f.cache, key); ok {
		return known
	}
	var all []TreeFile
	for _, env := range f.envs {
		for _, r := range f.roots[env] {
			all = f.list(all, r, ".", 0)
		}
	}
	var in inputs
	for _, reached := range Reach(all, patterns) {
		in = in.text(reached.Name).sum(sha256.Sum256([]byte(reached.Text())))
	}
	f.cache.Put(key, in.digest(), 0)
	return in.digest()
}

// Links to directories are followed this deep, which ends any loop.
const maxLinks = 2

// list adds the files below dir to all. It leaves out what git keeps.
func (f *files) list(all []TreeFile, r root, dir string, links int) []TreeFile {
	for _, entry := range f.look(r, dir, true).entries {
		name, depth := path.Join(dir, entry.Name()), links
		if entry.Type()&fs.ModeSymlink != 0 {
			depth++
		}
		switch found := f.look(r, name, false); {
		case entry.Name() == ".git":
		case found.mode.IsDir() && depth <= maxLinks:
			all = f.list(all, r, name, depth)
		case found.exists && found.mode.IsRegular():
			all = append(all, TreeFile{Root: r.path, Name: name, Text: func() string { return f.look(r, name, true).text }})
		}
	}
	return all
}
