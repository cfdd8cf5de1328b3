package redact

import (
	"crypto/sha256"
	"maps"
	"slices"
	"sync"

	"pillard/saltbridge/memo"
	"pillard/saltbridge/wire"
)

// A Memory follows a changing group of secrets. A secret that was replaced
// lives on in minions' pillars and in diffs, so it stays for as long as there
// is room. A Memory is safe for concurrent use.
type Memory struct {
	// building is held while a Set is made, so that Note need not wait for that.
	building sync.Mutex
	set      *Set

	mu      sync.Mutex
	pinned  map[digest]sized
	noted   *memo.Cache[digest, sized]
	room    int
	changed bool
}

type (
	digest [sha256.Size]byte
	sized  struct {
		Secret
		size int
	}
)

func identify(s Secret) (digest, sized) {
	data, _, _ := wire.Revealed(s.Value) // What can't be encoded is never sent.
	return sha256.Sum256(data), sized{s, len(data)}
}

// NewMemory has room for that many bytes of secrets beside those that are pinned.
func NewMemory(room int) *Memory {
	return &Memory{noted: memo.New[digest, sized](room), room: room, changed: true}
}

// Note adds a secret.
func (m *Memory) Note(s Secret) {
	id, entry := identify(s)
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, pinned := m.pinned[id]; !pinned && m.add(id, entry) {
		m.changed = true
	}
}

func (m *Memory) add(id digest, entry sized) (isNew bool) {
	if _, known := m.noted.Get(id); known {
		return false
	}
	// Even a secret that is larger than the room must be masked.
	m.noted.Put(id, entry, min(entry.size, m.room))
	return true
}

// Pin names the secrets that must never be forgotten. Those pinned before count as noted.
func (m *Memory) Pin(secrets []Secret) {
	pinned := make(map[digest]sized, len(secrets))
	for _, s := range secrets {
		id, entry := identify(s)
		pinned[id] = entry
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range pinned {
		if _, was := m.pinned[id]; !was && !m.noted.Remove(id) {
			m.changed = true
		}
	}
	for id, entry := range m.pinned {
		if _, stays := pinned[id]; !stays {
			m.add(id, entry)
		}
	}
	m.pinned = pinned
}

// Secrets lists all that is pinned or noted.
func (m *Memory) Secrets() []Secret {
	m.mu.Lock()
	defer m.mu.Unlock()
	var secrets []Secret
	for _, entry := range slices.AppendSeq(m.noted.Values(), maps.Values(m.pinned)) {
		secrets = append(secrets, entry.Secret)
	}
	return secrets
}

// Set holds every secret that was pinned or noted before the call.
func (m *Memory) Set() *Set {
	m.building.Lock()
	defer m.building.Unlock()
	m.mu.Lock()
	changed := m.changed
	m.changed = false
	m.mu.Unlock()
	if changed {
		m.set = New(m.Secrets())
	}
	return m.set
}
