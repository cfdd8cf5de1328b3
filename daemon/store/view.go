package store

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/tidwall/btree"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

// A row's key is its table's name and its parts, each ended by this byte, which no part holds.
const partEnd = "\x00"

func joinKey(table string, parts []string) string {
	key := append(make([]byte, 0, 128), table+partEnd...)
	for _, part := range parts {
		// Put refuses a part with a NUL byte, and a look-up must not read it as two parts.
		key = append(append(key, strings.ReplaceAll(part, partEnd, "\xff\xff")...), partEnd...)
	}
	return string(key)
}

func splitKey(key string) []string { return strings.Split(strings.TrimSuffix(key, partEnd), partEnd) }

func tableOf(key string) string {
	table, _, _ := strings.Cut(key, partEnd)
	return table
}

// A row is one encrypted entry. Its data is the secret flag (one byte), then the envelope.
type row struct {
	key  string
	data []byte
	// serial is unique to this content while the process lives.
	serial uint64
	opened atomic.Value
}

func (r *row) secret() bool { return len(r.data) > 0 && r.data[0] != 0 }

func (r *row) sealed() []byte { return r.data[min(1, len(r.data)):] }

func label(key string, secret bool) envelope.Label {
	return envelope.NewLabel(append(splitKey(key), strconv.FormatBool(secret))...)
}

func rowData(secret bool, sealed []byte) []byte {
	if secret {
		return slices.Concat([]byte{1}, sealed)
	}
	return slices.Concat([]byte{0}, sealed)
}

// Stats describe one table in a View.
type Stats struct {
	Rows, Bytes int
	// Serial differs between two views if the table does.
	Serial uint64
	added  *addition
}

// A View is the whole store at one moment. It never changes, and reading it takes no lock.
type View struct {
	rows   *btree.Map[string, *row]
	tables map[string]Stats
	keys   *envelope.Keyring
	// kek encrypts new rows.
	kek     envelope.KeyID
	serials *atomic.Uint64
	sums    checksums
}

// fork returns a copy to change. Calls on one view must not overlap.
func (v *View) fork() *View {
	next := *v
	next.rows, next.tables = v.rows.Copy(), maps.Clone(v.tables)
	return &next
}

// set stores or, for nil data, removes a row, and returns the row that it replaced.
func (v *View) set(key string, data []byte) *row {
	table := tableOf(key)
	stats := v.tables[table]
	stats.Serial = v.serials.Add(1)
	var old *row
	if data == nil {
		old, _ = v.rows.Delete(key)
	} else {
		r := &row{key: key, data: data, serial: stats.Serial}
		old, _ = v.rows.Set(key, r)
		v.sums.toggle(key, data)
		stats.Rows++
		stats.Bytes += len(key) + len(data)
		if table == markers().name {
			v.kek = envelope.SealedBy(r.sealed())
		}
	}
	if old != nil {
		v.sums.toggle(key, old.data)
		stats.Rows--
		stats.Bytes -= len(key) + len(old.data)
	}
	if old == nil && data != nil {
		stats.added = stats.added.then(key, stats.Serial)
	}
	v.tables[table] = stats
	return old
}

// scan yields the rows whose keys have a prefix, from the key from on.
func (v *View) scan(prefix, from string) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		v.rows.Ascend(max(prefix, from), func(key string, r *row) bool {
			return strings.HasPrefix(key, prefix) && yield(r)
		})
	}
}

func (v *View) open(r *row) ([]byte, error) {
	plain, err := v.keys.Open(label(r.key, r.secret()), r.sealed())
	if err != nil {
		return nil, damaged(r, err)
	}
	return plain, nil
}

func damaged(r *row, cause error) error {
	return errs.Errorf(errs.Damaged, "the stored %s can't be opened: %v", describe(r.key), cause).
		WithTerminalHint("run pillarctl check; then remove it and write it again, or restore a backup")
}

func describe(key string) string {
	parts := splitKey(key)
	return fmt.Sprintf("%s %q", parts[0], strings.Join(slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" }), "/"))
}

// asChanges returns every row, as a write to an empty store.
func (v *View) asChanges() Changes {
	rows := make(Changes, v.Len())
	for r := range v.scan("", "") {
		rows[r.key] = r.data
	}
	return rows
}

// KeyID returns the key that encrypts new rows.
func (v *View) KeyID() envelope.KeyID { return v.kek }

func emptyView(keys *envelope.Keyring) *View {
	return &View{
		rows: new(btree.Map[string, *row]), tables: map[string]Stats{},
		keys: keys, kek: keys.Newest(), serials: new(atomic.Uint64),
	}
}
