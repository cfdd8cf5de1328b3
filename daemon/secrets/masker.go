package secrets

import (
	"crypto/sha256"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A masker knows every secret that may turn up in a job's result: the stored
// ones, and, by their fingerprints in the store, those that were replaced or
// that live elsewhere. It fingerprints each secret once, so a write costs in
// proportion to itself. It is safe for concurrent use.
type masker struct {
	store *store.Store
	// limit is the most bytes that the fingerprints of one kind may take in the store.
	limit int
	// wake says that there is something to save, or that the set was rebuilt.
	wake chan struct{}

	// reading guards the next three fields. It is taken before mu.
	reading sync.Mutex
	set     *redact.Set
	// records and fingerprints say how much of each table is in set.
	records      progress
	fingerprints map[model.FingerprintKind]*progress

	// mu guards the rest. Pillar requests take it, so it is never held for long.
	mu    sync.Mutex
	known map[identity]state
	// unread holds the notes that are not in set yet, and unsaved those that are not in the store.
	unread, unsaved []*note
	// rebuilt says that secrets were forgotten since wasRebuilt was last called.
	rebuilt bool
}

type progress struct {
	serial uint64
	rows   int
}

// An identity is one secret under one name, which may be empty.
type identity struct {
	digest [16]byte
	name   string
}

func identify(name string, secret value.Secret) identity {
	data, _, _ := wire.Revealed(secret) // What can't be encoded is never sent.
	sum := sha256.Sum256(data)
	return identity{[16]byte(sum[:]), name}
}

// A state is the ways in which a secret is known, as a set of bits.
type state byte

const (
	noted state = 1 << iota
	// inStore says that a record or a fingerprint has it, and retired that a fingerprint of that kind does.
	inStore
	retired
)

// A note is a secret that the store does not hold.
type note struct {
	identity
	secret value.Secret
	// ofRecord says that the name is a record's.
	ofRecord bool
}

func newMasker(s *store.Store) *masker {
	m := &masker{store: s, limit: fingerprintBytes, wake: make(chan struct{}, 1)}
	m.reset()
	m.rebuilt = false
	return m
}

// reset leaves only the notes that have yet to be saved. It needs reading.
func (m *masker) reset() {
	m.set, m.records = redact.New(), progress{}
	m.fingerprints = map[model.FingerprintKind]*progress{model.Retired: {}, model.Fetched: {}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known, m.unread = map[identity]state{}, nil
	for _, n := range m.unsaved {
		m.mark(n.identity, noted)
		m.unread = append(m.unread, n)
	}
	m.rebuilt = true
}

func (m *masker) wasRebuilt() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.rebuilt
	m.rebuilt = false
	return was
}

// mark needs mu. What is known under a name is known without one too.
func (m *masker) mark(id identity, s state) {
	m.known[id] |= s
	m.known[identity{digest: id.digest}] |= s
}

// note learns a secret that the store may not hold. A search for leaks looks for it if it has a name.
func (m *masker) note(name string, ofRecord bool, secret value.Secret) {
	id := identify(name, secret)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known[id] == 0 {
		n := &note{id, secret, ofRecord}
		m.mark(id, noted)
		m.unread, m.unsaved = append(m.unread, n), append(m.unsaved, n)
		m.signal()
	}
}

func (m *masker) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// current returns a set with every secret that was stored or noted before the call.
func (m *masker) current() *redact.Set {
	m.reading.Lock()
	defer m.reading.Unlock()
	view := m.store.Last()
	for !m.readFingerprints(view) {
		m.reset()
		m.signal()
	}
	for row := range store.Records().Since(view, m.records.serial) {
		if r := secretRecord(row); r != nil && !r.Elsewhere() {
			m.add(identify("", value.Conceal(r.Value.V)), value.Conceal(r.Value.V))
		}
	}
	m.records.serial = store.Records().Stats(view).Serial

	m.mu.Lock()
	unread := m.unread
	m.unread = nil
	m.mu.Unlock()
	for _, n := range unread {
		m.set.Add(redact.FingerprintOf(n.secret))
	}
	return m.set
}

// add puts a stored secret in the set, unless another row has.
func (m *masker) add(id identity, secret value.Secret) {
	m.mu.Lock()
	had := m.known[id]&inStore != 0
	m.mark(id, inStore)
	m.mu.Unlock()
	if !had {
		m.set.Add(redact.FingerprintOf(secret))
	}
}

// readFingerprints adds the new ones to the set. It reports false if some have gone, which a set can't follow.
func (m *masker) readFingerprints(view *store.View) bool {
	for kind, read := range m.fingerprints {
		table, s := store.Fingerprints(kind), inStore
		if kind == model.Retired {
			s |= retired
		}
		for row := range table.Since(view, read.serial) {
			read.rows++
			// pillarctl check reports a damaged row.
			if f, err := row.Open(); err == nil {
				m.set.Add(f.Patterns)
				m.mu.Lock()
				m.mark(identity{f.Digest, f.Name}, s)
				m.mu.Unlock()
			}
		}
		if read.serial = table.Stats(view).Serial; read.rows != table.Stats(view).Rows {
			return false
		}
	}
	return true
}

// secretRecord returns nil for a record that is plain or damaged.
func secretRecord(row store.Row[model.Record]) *model.Record {
	if !row.Secret() {
		return nil
	}
	r, _ := row.Open()
	return r
}
