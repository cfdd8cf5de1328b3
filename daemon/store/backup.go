package store

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"time"

	"pillard/daemon/envelope"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// A backup is one line with its format, then frames, each a 4-byte length and its bytes.
// The first frame is the recovery copy of the keys, or empty. Each other frame is an encrypted
// piece, whose label holds the SHA-256 of all before it. The last piece is marked as such.
// So no byte can be changed, added or left out, and names are encrypted as well as values.

// BackupFormat is the version of a backup.
const BackupFormat = 1

const pieceBytes = 256 << 10

type piece struct {
	Made time.Time `json:"made"`
	// Format is the store's, which says what the rows mean.
	Format int `json:"format"`
	// Rows has each row's key, then its data.
	Rows [][]byte `json:"rows"`
	Last bool     `json:"last"`
}

func pieceLabel(before []byte) envelope.Label { return envelope.NewLabel("", "backup", string(before)) }

// WriteBackup writes all of v, with one Write for each piece. It blocks no other work.
func (s *Store) WriteBackup(w io.Writer, v *View) error {
	escrow, err := s.escrow.Load().seal(v.keys)
	if err != nil {
		return err
	}
	sum := sha256.New()
	w = io.MultiWriter(sum, w)
	if _, err := w.Write(appendFrame(fmt.Appendf(nil, "%s%d\n", ops.BackupMagic, BackupFormat), escrow)); err != nil {
		return err
	}
	next, size := piece{Made: time.Now(), Format: Format}, 0
	flush := func() error {
		plain, err := wire.Marshal(next)
		if err == nil {
			_, err = w.Write(appendFrame(nil, v.keys.Seal(v.kek, pieceLabel(sum.Sum(nil)), plain)))
		}
		next.Rows, size = next.Rows[:0], 0
		return err
	}
	for r := range v.scan("", "") {
		if size += len(r.key) + len(r.data); size > pieceBytes && len(next.Rows) > 0 {
			if err := flush(); err != nil {
				return err
			}
			size = len(r.key) + len(r.data)
		}
		next.Rows = append(next.Rows, []byte(r.key), r.data)
	}
	next.Last = true
	return flush()
}

func appendFrame(to, frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(to, uint32(len(frame))), frame...)
}

// A BackupReader has read the part of a backup that needs no key.
type BackupReader struct {
	// Escrow is the recovery copy of the keys, if the backup has one.
	Escrow []byte

	name string
	in   *bufio.Reader
	// sum covers what has been read.
	sum hash.Hash
}

// NewBackupReader begins to read the backup that messages call name.
func NewBackupReader(name string, r io.Reader) (*BackupReader, error) {
	b := &BackupReader{name: name, in: bufio.NewReader(r), sum: sha256.New()}
	line, err := b.in.ReadSlice('\n')
	if err != nil && err != io.EOF && err != bufio.ErrBufferFull { //nolint:errorlint // bufio returns these as they are.
		return nil, err
	}
	_, _ = b.sum.Write(line)
	number, isBackup := strings.CutPrefix(string(line), ops.BackupMagic)
	format, _ := strconv.Atoi(strings.TrimSuffix(number, "\n"))
	switch {
	case !isBackup:
		return nil, errs.Errorf(errs.Invalid, "%s is not a pillard backup", name).
			WithTerminalHint("name a file that pillarctl backup wrote, and unpack it first if it was compressed")
	case format > BackupFormat:
		return nil, b.newer(format, BackupFormat)
	case format != BackupFormat:
		return nil, b.damaged("its first line was changed")
	}
	b.Escrow, err = b.frame()
	return b, err
}

func (b *BackupReader) newer(has, reads int) error {
	return errs.Errorf(errs.Invalid, "the backup %s has format %d, from a newer pillard; this one reads format %d", b.name, has, reads).
		WithHint("restore it with the newer pillard")
}

func (b *BackupReader) damaged(cause string) error {
	return errs.Errorf(errs.Damaged, "the backup %s is damaged: %s", b.name, cause).WithHint("nothing was changed; use another copy of it")
}

// frame allocates as the bytes arrive, since the length may be damaged.
func (b *BackupReader) frame() ([]byte, error) {
	var (
		size  uint32
		frame bytes.Buffer
	)
	in := io.TeeReader(b.in, b.sum)
	err := binary.Read(in, binary.BigEndian, &size)
	if err == nil {
		_, err = io.CopyN(&frame, in, int64(size))
	}
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // io returns these as they are.
		return nil, b.damaged("it is cut short")
	}
	return frame.Bytes(), err
}

// A Backup is the content of a backup that was read to its end.
type Backup struct {
	Made time.Time
	// View has the rows wrapped by the newest key, so that a restore never undoes a rotation.
	View *View
	// Damaged names the rows that were already damaged when the backup was made.
	Damaged []string
}

// Read reads the rest, and opens every row.
func (b *BackupReader) Read(keys *envelope.Keyring) (*Backup, error) {
	backup := &Backup{View: emptyView(keys)}
	for p := (&piece{}); !p.Last; {
		var err error
		if p, err = b.piece(keys); err != nil {
			return nil, err
		}
		backup.Made = p.Made
		for i := 0; i+1 < len(p.Rows); i += 2 {
			r := &row{key: string(p.Rows[i]), data: append([]byte{}, p.Rows[i+1]...)}
			if sealed, err := keys.Rewrap(keys.Newest(), label(r.key, r.secret()), r.sealed()); err == nil {
				r.data = rowData(r.secret(), sealed)
			}
			backup.View.set(r.key, r.data)
		}
	}
	if _, err := b.in.ReadByte(); err == nil {
		return nil, b.damaged("it goes on past its end")
	}
	if !backup.View.hasMarker() {
		return nil, b.damaged("its first row does not open")
	}
	backup.Damaged = backup.View.Damaged()
	return backup, nil
}

func (b *BackupReader) piece(keys *envelope.Keyring) (*piece, error) {
	label := pieceLabel(b.sum.Sum(nil))
	sealed, err := b.frame()
	if err != nil {
		return nil, err
	}
	if id := envelope.SealedBy(sealed); !keys.Has(id) {
		return nil, errs.Errorf(errs.Invalid, "the backup %s needs key %s, which the key file lacks", b.name, id).
			WithTerminalHint("put back the key file of the store that it was made of, or use --recovery-key; if it is that file, the backup is damaged")
	}
	var p piece
	plain, err := keys.Open(label, sealed)
	if err != nil || wire.Unmarshal(plain, &p) != nil {
		return nil, b.damaged("it was changed after it was written")
	}
	if p.Format > Format {
		return nil, b.newer(p.Format, Format)
	}
	return &p, nil
}

// Amend adds to the backup, in memory.
func (b *Backup) Amend(change func(*Tx)) error {
	tx := &Tx{View: b.View.fork(), Before: b.View, changes: Changes{}}
	change(tx)
	b.View = tx.View
	return tx.err
}
