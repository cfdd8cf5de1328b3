package redact

import (
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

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
	noted   *simplelru.LRU[digest, sized]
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
	const entry = 256
	data, _, _ := wire.Revealed(s.Value) // What can't be encoded is never sent.
	return sha256.Sum256(data), sized{s, entry + len(data)}
}

// NewMemory has room for that many bytes of secrets beside those that are pinned.
func NewMemory(room int) *Memory {
	m := &Memory{room: room, changed: true}
	m.noted, _ = simplelru.NewLRU(math.MaxInt, func(_ digest, gone sized) { m.room += gone.size })
	return m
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
	m.noted.Add(id, entry)
	for m.room -= entry.size; m.room < 0 && m.noted.Len() > 1; {
		m.noted.RemoveOldest()
	}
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
	secrets := make([]Secret, 0, len(m.pinned)+m.noted.Len())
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
