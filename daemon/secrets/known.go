package secrets

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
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

// Known returns what is stored, what was sent since the start, and what
// the references and the GPG messages in the roots give.
func (k *Keeper) Known(c *gate.Call) (*redact.Set, error) {
	select {
	case <-k.known.recalled:
	case <-c.Ctx.Done():
		return nil, c.Ctx.Err()
	}
	k.pinStored(k.store.Last())
	return k.known.all.Set(), nil
}

// pinStored learns the secrets of a view, unless it has those of a later one.
func (k *Keeper) pinStored(view *store.View) {
	k.known.mu.Lock()
	defer k.known.mu.Unlock()
	if store.Records().Stats(view).Serial <= k.known.pinned {
		return
	}
	records, _ := secretRecords(view)
	secrets := make([]redact.Secret, 0, len(records))
	for _, r := range records {
		if v := k.AtHand(r); v != nil {
			secrets = append(secrets, redact.Secret{Value: value.Conceal(v)})
		}
	}
	k.known.all.Pin(secrets)
	k.known.pinned = store.Records().Stats(view).Serial
}

// Recall finds the secrets that minions may hold from before this start.
func (k *Keeper) Recall(c *gate.Call, atStart *store.View) {
	// A source that is down must not hold up the master's jobs.
	const patience = 2 * time.Second
	done := sync.OnceFunc(func() { close(k.known.recalled) })
	defer done()
	k.pinStored(atStart)
	c.LookLast()
	if k.Keys(c) != nil {
		k.gpgSecrets(c)
	}
	defer time.AfterFunc(patience, done).Stop()
	records, _ := secretRecords(c.View)
	k.currentValues(c, records)
}

// currentValues returns records' values, and why it lacks any. It mints no credential.
func (k *Keeper) currentValues(c *gate.Call, records []*model.Record) (secrets []redact.Secret, problems []string) {
	const atOnce = 16
	got := make([]struct {
		value value.Value
		err   error
	}, len(records))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, r := range records {
		if got[i].value = k.AtHand(r); r.Ref == "" || k.refs.Mints(r.Ref) {
			continue
		}
		group.Go(func() error {
			defer c.Contain(&got[i].err)
			if got[i].value, got[i].err = k.Fetch(c, r); got[i].err == nil {
				k.known.all.Note(redact.Secret{Value: value.Conceal(got[i].value)})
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
func (k *Keeper) gpgSecrets(c *gate.Call) (secrets []redact.Secret, undecided []string) {
	keys := k.Keys(c)
	k.walk(func(root fs.FS, name, path string) {
		if info, err := fs.Stat(root, name); err != nil || info.Size() > int64(k.config.Limits.FileBytes) || c.Ctx.Err() != nil {
			return
		}
		data, _ := fs.ReadFile(root, name) // What can't be read reaches no minion.
		text, line, counted := string(data), 1, 0
		for from, to := range gpg.Messages(text) {
			line, counted = line+strings.Count(text[counted:from], "\n"), from
			place := errs.FileAndLine(path, line)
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
			k.known.all.Note(secret)
			secrets = append(secrets, secret)
		}
	})
	return secrets, undecided
}

// NoteSent learns the secrets at paths of a pillar, before the master gets them.
func (k *Keeper) NoteSent(c *gate.Call, pillar *value.Dict, base *sls.Result, paths []wire.Path, names []string) {
	for i, path := range paths {
		secret, ok := path.In(pillar).(value.Secret)
		if !ok {
			continue
		}
		k.known.all.Note(redact.Secret{Value: secret})
		// Under decrypt_pillar a secret leaves as ciphertext, and Salt decrypts it.
		// Decrypting it here has c.keys note the plaintext.
		if _, plaintexts, err := gpg.Render(k.Keys(c), value.DeepCopy(secret.Reveal())); err != nil || len(plaintexts) > 0 {
			continue
		}
		if inBase, ok := path.In(base.Pillar).(value.Secret); ok && inBase == secret {
			k.known.inFiles.Note(redact.Secret{Name: names[i] + " in the pillar files", Value: secret})
		}
	}
}

// LearnStored learns the secrets that other masters have stored. One that they send out
// and then replace may still turn up in a result here.
func (k *Keeper) LearnStored() {
	<-k.known.recalled
	k.pinStored(k.store.Last())
}
