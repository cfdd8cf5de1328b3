package secrets

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

// fingerprintBytes is room for about 100,000 passwords or 10,000 TLS keys. Size decides and not
// age, because a minion's file holds an old secret until a state replaces it, however late.
const fingerprintBytes = 32 << 20

// retire adds to a write the fingerprints of the stored secrets that it erases, and of those
// that it brings and that will go without a call: ephemeral ones and tasks' parameters.
// So no crash can come between.
func (m *masker) retire(tx *store.Tx, ephemeral func(id string) value.Value) {
	var notes []*note
	add := func(name string, v value.Value) {
		n := &note{identify(name, value.Conceal(v)), value.Conceal(v), name != ""}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.known[n.identity]&retired == 0 {
			notes = append(notes, n)
		}
	}
	for key := range store.Records().Written(tx) {
		old, now := secretAt(tx.Before, key), secretAt(tx.View, key)
		if old != nil && !old.Elsewhere() && (now == nil || !value.Identical(value.Revealed(old.Value.V), value.Revealed(now.Value.V))) {
			add("", old.Value.V)
		}
		if now != nil && now.Ephemeral != nil {
			if v := ephemeral(now.Ephemeral.ID); v != nil {
				add(now.String(), v)
			}
		} else if now != nil && now.Target.Kind == model.KindTask && !now.Elsewhere() {
			add("", now.Value.V)
		}
	}
	m.put(tx, model.Retired, fingerprintsOf(notes))
}

func secretAt(view *store.View, key []string) *model.Record {
	if row, ok := store.Records().Find(view, key...); ok {
		return secretRecord(row)
	}
	return nil
}

func fingerprintsOf(notes []*note) (rows []*model.Fingerprint) {
	seen := map[identity]bool{}
	for _, n := range notes {
		if !seen[n.identity] {
			seen[n.identity] = true
			rows = append(rows, &model.Fingerprint{Digest: n.digest, Name: n.name, OfRecord: n.ofRecord, Patterns: redact.FingerprintOf(n.secret)})
		}
	}
	return rows
}

// put stores fingerprints. Past the limit the oldest quarter goes, so the set is seldom rebuilt.
func (m *masker) put(tx *store.Tx, kind model.FingerprintKind, rows []*model.Fingerprint) {
	if len(rows) == 0 {
		return
	}
	table := store.Fingerprints(kind)
	if size := table.Stats(tx.View).Bytes; size > m.limit {
		var oldest []string
		for row := range table.Scan(tx.View) {
			if oldest, size = append(oldest, row.Last()), size-row.Size(); size <= m.limit*3/4 {
				break
			}
		}
		for _, key := range oldest {
			table.Delete(tx, key)
		}
	}
	for _, row := range rows {
		// A key can be read without the key file, so it must not depend on the secret.
		table.Put(tx, row, fmt.Sprintf("%016x%.8s", time.Now().UnixNano(), rand.Text()))
	}
}

// save stores the fingerprints of what was noted. Only one call may run at a time.
func (m *masker) save(ctx context.Context) error {
	// This shows which of the notes the store has already.
	m.current()
	m.mu.Lock()
	count := len(m.unsaved)
	notes := slices.DeleteFunc(slices.Clone(m.unsaved), func(n *note) bool { return m.known[n.identity]&inStore != 0 })
	m.mu.Unlock()
	if rows := fingerprintsOf(notes); len(rows) > 0 {
		if err := m.store.Update(ctx, func(tx *store.Tx) error {
			m.put(tx, model.Fetched, rows)
			return nil
		}); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsaved = slices.Delete(m.unsaved, 0, count)
	return nil
}

// named lists the fingerprints that have a name, saved or not.
func (m *masker) named() []*model.Fingerprint {
	m.mu.Lock()
	unsaved := slices.Clone(m.unsaved)
	m.mu.Unlock()
	all, view := fingerprintsOf(unsaved), m.store.Last()
	for _, kind := range model.FingerprintKinds() {
		for row := range store.Fingerprints(kind).Scan(view) {
			if f, err := row.Open(); err == nil {
				all = append(all, f)
			}
		}
	}
	return slices.DeleteFunc(all, func(f *model.Fingerprint) bool { return f.Name == "" })
}
