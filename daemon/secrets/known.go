package secrets

import (
	"context"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A named secret is one whose value is at hand.
type named struct {
	name   string
	secret value.Secret
}

// Known returns every secret that may turn up in a job's result.
func (k *Keeper) Known(c *gate.Call) (*redact.Set, error) {
	select {
	case <-k.recalled:
		return k.masker.current(), nil
	case <-c.Ctx.Done():
		return nil, c.Ctx.Err()
	}
}

// KeepSaving saves the fingerprints of secrets as they are noted, until ctx ends. Whenever
// fingerprints have been dropped it calls forgot, after which all that is sent must be noted again.
func (k *Keeper) KeepSaving(ctx context.Context, g *gate.Gate, forgot func()) {
	// A source that is down must not hold up the master's jobs.
	const patience, retryEvery = 2 * time.Second, 2 * time.Second
	var recalls sync.WaitGroup
	defer recalls.Wait()
	recalled := sync.OnceFunc(func() { close(k.recalled) })
	recall := func() {
		defer recalled()
		g.Background(ctx, "recall secrets", func(c *gate.Call) error {
			c.LookLast()
			if k.Keys(c) != nil {
				k.gpgSecrets(c, nil)
			}
			defer time.AfterFunc(patience, recalled).Stop()
			records, _ := secretRecords(c.View)
			k.currentValues(c, slices.DeleteFunc(records, func(r *model.Record) bool { return !r.Elsewhere() || r.PerMinion() }))
			return nil
		})
	}
	recalls.Go(recall)
	// The ticks also keep up with the store, so that a job seldom has to.
	ticker := time.NewTicker(retryEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		k.Save(ctx, g)
		if k.masker.wasRebuilt() {
			forgot()
			recalls.Go(recall)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-k.masker.wake:
		}
	}
}

// Save stores the fingerprints that have yet to be saved. It must not run beside KeepSaving.
func (k *Keeper) Save(ctx context.Context, g *gate.Gate) {
	g.Background(ctx, "save the fingerprints of secrets", func(*gate.Call) error { return k.masker.save(ctx) })
}

// currentValues returns records' values, the records that it has none for, and
// what went wrong. It mints no credential.
func (k *Keeper) currentValues(c *gate.Call, records []*model.Record) (secrets []named, missing []*model.Record, problems []string) {
	const atOnce = 16
	got := make([]struct {
		value value.Value
		err   error
	}, len(records))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, r := range records {
		if got[i].value = k.AtHand(r); r.Ref != "" && !k.refs.Mints(r.Ref) {
			group.Go(func() error {
				got[i].value, got[i].err = k.Fetch(c, r)
				return nil
			})
		}
	}
	_ = group.Wait()
	for i, r := range records {
		if got[i].err != nil {
			problems = append(problems, got[i].err.Error())
		}
		if got[i].err != nil || got[i].value == nil {
			missing = append(missing, r)
			continue
		}
		secret := value.Conceal(got[i].value)
		if secrets = append(secrets, named{r.String(), secret}); r.Elsewhere() {
			k.masker.note(r.String(), true, secret)
		}
	}
	return secrets, missing, problems
}

// In such a file a message is a document, and each value in it a secret.
var decryptsFirst = regexp.MustCompile(`^#!.*gpg.*\|.*(yaml|json)`)

// gpgSecrets decrypts the messages in the roots and in more files, and names the places of those that it can't.
func (k *Keeper) gpgSecrets(c *gate.Call, more map[string]ops.Input) (secrets []named, undecided []string) {
	keys, read := k.Keys(c), map[string]bool{}
	decrypt := func(path, text string) {
		read[path] = true
		line, counted := 1, 0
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
			k.masker.note("", false, value.Conceal(plain))
			secrets = append(secrets, named{"the GPG message at " + place, value.Conceal(plain)})
		}
	}
	k.walk(func(root fs.FS, name, path string) {
		if info, err := fs.Stat(root, name); err == nil && info.Size() <= int64(k.config.Limits.FileBytes) && c.Ctx.Err() == nil {
			data, _ := fs.ReadFile(root, name) // What can't be read reaches no minion.
			decrypt(path, string(data))
		}
	})
	for _, path := range slices.Sorted(maps.Keys(more)) {
		if !read[path] {
			decrypt(path, string(more[path]))
		}
	}
	return secrets, undecided
}

// NoteSent learns the secrets at paths of a pillar, before the master gets them.
func (k *Keeper) NoteSent(c *gate.Call, pillar *value.Dict, paths []wire.Path) {
	for _, path := range paths {
		secret, ok := path.In(pillar).(value.Secret)
		if !ok {
			continue
		}
		// Under decrypt_pillar a secret leaves as ciphertext, and Salt decrypts it.
		// Decrypting it here has the keys note the plaintext.
		_, plaintexts, err := gpg.Render(k.Keys(c), value.DeepCopy(secret.Reveal()))
		if err == nil && len(plaintexts) == 0 {
			k.masker.note("", false, secret)
		}
	}
}
