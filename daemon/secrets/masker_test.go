package secrets

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

type maskerRig struct {
	*masker
	t testing.TB
}

func newMaskerRig(t testing.TB) maskerRig {
	t.Helper()
	dir := t.TempDir()
	s, err := store.Open(filepath.Join(dir, "state"), filepath.Join(dir, "key"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return maskerRig{newMasker(s), t}
}

// write stores secrets under the names 0, 1 and so on, in one transaction.
func (r maskerRig) write(secrets ...string) {
	r.t.Helper()
	if err := r.store.Update(r.t.Context(), func(tx *store.Tx) error {
		for i, secret := range secrets {
			record := &model.Record{Address: model.Address{Target: model.OnMinion("web1"), Name: fmt.Sprint(i)}}
			record.Value.V = value.Conceal(secret)
			store.Records().Put(tx, record, record.Key()...)
		}
		r.retire(tx, nil)
		return nil
	}); err != nil {
		r.t.Fatal(err)
	}
}

func (r maskerRig) save() {
	r.t.Helper()
	if err := r.masker.save(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func masks(m *masker, text string) bool {
	_, found := m.current().Mask([]byte(text))
	return found
}

func TestAFloodOfFetchedSecretsIsBoundedAndPushesOutNoRetiredOne(t *testing.T) {
	r := newMaskerRig(t)
	r.limit = 4000
	r.write("the-old-password")
	r.write("the-new-password")
	for i := range 50 {
		r.note("", false, value.Conceal(fmt.Sprintf("dynamic-%03d", i)))
		r.save()
	}
	if size := store.Fingerprints(model.Fetched).Stats(r.store.Last()).Bytes; size > 2*r.limit || !r.wasRebuilt() {
		t.Errorf("the fingerprints take %d bytes", size)
	}
	for _, m := range []*masker{r.masker, newMasker(r.store)} {
		for text, want := range map[string]bool{"the-old-password": true, "the-new-password": true, "dynamic-049": true, "dynamic-000": false} {
			if masks(m, text) != want {
				t.Errorf("masking %s is not %v", text, want)
			}
		}
	}
}

func TestASecretGetsOneFingerprintAndOnlyIfTheStoreLacksIt(t *testing.T) {
	r := newMaskerRig(t)
	for _, secret := range []string{"first-one", "second-one", "first-one", "second-one", "second-one"} {
		r.write(secret)
		r.note("", false, value.Conceal(secret))
		r.note("a reference", true, value.Conceal("fetched-one"))
		r.note("", false, value.Conceal("fetched-one"))
		r.save()
	}
	for kind, want := range map[model.FingerprintKind]int{model.Retired: 2, model.Fetched: 1} {
		rows, err := store.Fingerprints(kind).All(r.store.Last())
		if err != nil || len(rows) != want {
			t.Errorf("there are %d %s fingerprints: %v", len(rows), kind, err)
		}
		for _, row := range rows {
			if strings.Contains(string(row.Patterns), "-one") {
				t.Errorf("a %s secret can be read", kind)
			}
		}
	}
}

// tlsKey has the size and the shape of a 2048-bit RSA key.
func tlsKey() string {
	der := make([]byte, 1218)
	_, _ = rand.Read(der)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func rigWithKeys(b *testing.B, count int) maskerRig {
	b.Helper()
	r, keys := newMaskerRig(b), make([]string, count)
	for i := range keys {
		keys[i] = tlsKey()
	}
	r.write(keys...)
	return r
}

// BenchmarkRotateThenMask is one rotation, with its commit, and the next job's wait.
func BenchmarkRotateThenMask(b *testing.B) {
	for _, count := range []int{50, 5000} {
		b.Run(fmt.Sprint(count, "_keys"), func(b *testing.B) {
			r := rigWithKeys(b, count)
			r.current()
			for b.Loop() {
				key := tlsKey()
				if r.write(key); !masks(r.masker, key) {
					b.Fatal("the new key is not masked")
				}
			}
		})
	}
}

// BenchmarkStartWith5000Keys is the work after a start, and the memory that the masker then holds.
func BenchmarkStartWith5000Keys(b *testing.B) {
	r := rigWithKeys(b, 5000)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var m *masker
	for b.Loop() {
		m = newMasker(r.store)
		m.current()
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(m)
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/(1<<20), "MiB-held")
}
