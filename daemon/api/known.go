package api

import (
	"context"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"pillard/daemon/formats"
	"pillard/daemon/model"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// known is every secret that may turn up in a job's result.
type known struct {
	all *redact.Memory
	// inFiles is the part that came from the pillar roots.
	inFiles *redact.Memory
	// recalled is closed once what minions may have got before this start is known again.
	recalled chan struct{}

	mu sync.Mutex
	// pinned is the serial of the records that all has been told of.
	pinned uint64
}

func newKnown() *known {
	const room = 16 << 20
	return &known{all: redact.NewMemory(room), inFiles: redact.NewMemory(room), recalled: make(chan struct{})}
}

// knownSecrets holds what is stored, what was sent since the start, and what
// the references and the GPG messages in the roots give.
func (c *call) knownSecrets() (*redact.Set, error) {
	select {
	case <-c.known.recalled:
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
	c.pinStored(c.store.Last())
	return c.known.all.Set(), nil
}

// pinStored learns the secrets of a view, unless it has those of a later one.
func (a *API) pinStored(view *store.View) {
	a.known.mu.Lock()
	defer a.known.mu.Unlock()
	if store.Records().Stats(view).Serial <= a.known.pinned {
		return
	}
	records, _ := secretRecords(view)
	secrets := make([]redact.Secret, 0, len(records))
	for _, r := range records {
		if v := a.atHand(r); v != nil {
			secrets = append(secrets, redact.Secret{Value: value.Conceal(v)})
		}
	}
	a.known.all.Pin(secrets)
	a.known.pinned = store.Records().Stats(view).Serial
}

// recall finds the secrets that minions may hold from before this start.
func (a *API) recall(ctx context.Context, atStart *store.View) {
	// A source that is down must not hold up the master's jobs.
	const patience = 2 * time.Second
	c := &call{API: a, ctx: ctx, op: "recall"}
	var err error
	defer c.contain(&err)
	done := sync.OnceFunc(func() { close(a.known.recalled) })
	defer done()
	c.pinStored(atStart)
	c.lookLast()
	if c.keys() != nil {
		c.gpgSecrets()
	}
	defer time.AfterFunc(patience, done).Stop()
	records, _ := secretRecords(c.view)
	c.currentValues(records)
}

// currentValues returns records' values, and why it lacks any. It mints no credential.
func (c *call) currentValues(records []*model.Record) (secrets []redact.Secret, problems []string) {
	const atOnce = 16
	got := make([]fetched, len(records))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, r := range records {
		if got[i].value = c.atHand(r); r.Ref == "" || c.refs.Mints(r.Ref) {
			continue
		}
		group.Go(func() error {
			defer c.contain(&got[i].err)
			if got[i].value, got[i].err = c.valueOf(r); got[i].err == nil {
				c.known.all.Note(redact.Secret{Value: value.Conceal(got[i].value)})
			}
			return nil
		})
	}
	_ = group.Wait()
	for i, f := range got {
		if f.err != nil {
			problems = append(problems, f.err.Error())
		} else if f.value != nil {
			secrets = append(secrets, redact.Secret{Name: records[i].String(), Value: value.Conceal(f.value)})
		}
	}
	return secrets, problems
}

// In such a file a message is a document, and each value in it a secret.
var decryptsFirst = regexp.MustCompile(`^#!.*gpg.*\|.*(yaml|json)`)

// gpgSecrets decrypts the messages in the roots, and names the places of those that it can't.
func (c *call) gpgSecrets() (secrets []redact.Secret, undecided []string) {
	if c.files() == nil {
		return nil, nil
	}
	keys := c.keys()
	c.tree.Walk(func(root fs.FS, name, path string) {
		if info, err := fs.Stat(root, name); err != nil || info.Size() > int64(c.config.Limits.FileBytes) || c.ctx.Err() != nil {
			return
		}
		data, _ := fs.ReadFile(root, name) // What can't be read reaches no minion.
		text, line, counted := string(data), 1, 0
		for from, to := range gpg.Messages(text) {
			line, counted = line+strings.Count(text[counted:from], "\n"), from
			place := fileAndLine(path, line)
			plain, plaintexts, err := gpg.Render(keys, text[from:to])
			if err != nil {
				undecided = append(undecided, place)
				continue
			}
			if decryptsFirst.MatchString(text) {
				document, _ := formats.Value([]byte(plaintexts[0]), formats.YAML) // A part of one has only its text.
				plain = value.NewList(plain, document)
			}
			secret := redact.Secret{Name: "the GPG message at " + place, Value: value.Conceal(plain)}
			c.known.all.Note(secret)
			secrets = append(secrets, secret)
		}
	})
	return secrets, undecided
}

// noteSent learns the secrets at paths of a pillar, before the master gets them.
func (c *call) noteSent(pillar *value.Dict, base *sls.Result, paths []wire.Path, names []string) {
	for i, path := range paths {
		secret, ok := path.In(pillar).(value.Secret)
		if !ok {
			continue
		}
		c.known.all.Note(redact.Secret{Value: secret})
		// Under decrypt_pillar a secret leaves as ciphertext, and Salt decrypts it.
		// Decrypting it here has c.keys note the plaintext.
		if _, plaintexts, err := gpg.Render(c.keys(), value.DeepCopy(secret.Reveal())); err != nil || len(plaintexts) > 0 {
			continue
		}
		if inBase, ok := path.In(base.Pillar).(value.Secret); ok && inBase == secret {
			c.known.inFiles.Note(redact.Secret{Name: names[i] + " in the pillar files", Value: secret})
		}
	}
}
