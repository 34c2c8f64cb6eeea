// Package blobs keeps file contents once each, under their SHA-256, in a few
// large pack files. Callers hold the store's lock.
//
// N.pack holds contents end to end. catalog is an appendlog of rows: a SHA-256,
// then pack, offset and size as little-endian 64-bit numbers.
package blobs

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
)

const (
	packSize = 32 << 20
	rowSize  = sha256.Size + 3*8
)

// Hash names a content.
type Hash [sha256.Size]byte

// MarshalText writes the hash in hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	copy(h[:], b)
	return err
}

// errDamaged means that a content is missing or no longer matches its hash.
var errDamaged = errors.New("the stored copy is missing or damaged")

type place struct{ pack, offset, size int64 }

// Store is a directory of packs and the catalog of what is where in them.
type Store struct {
	dir     string
	catalog appendlog.File
	places  map[Hash]place
	size    int64
	last    place // the last content of the newest pack

	file *os.File
	out  *bufio.Writer
	rows []byte // not yet in the catalog
	buf  []byte
}

// New returns the store in dir. Call Refresh before anything else.
func New(dir string) *Store {
	return &Store{dir: dir, catalog: appendlog.File{Path: filepath.Join(dir, "catalog")}}
}

// Refresh learns what other processes have stored.
func (s *Store) Refresh() error {
	return s.catalog.Follow(s.reset, func(rows []byte) error {
		if len(rows)%rowSize != 0 {
			return errDamaged
		}
		for row := range slices.Chunk(rows, rowSize) {
			field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(row[sha256.Size+8*i:])) }
			s.note(Hash(row), place{field(0), field(1), field(2)})
		}
		return nil
	})
}

func (s *Store) reset() { s.places, s.size, s.last = map[Hash]place{}, 0, place{} }

func (s *Store) note(h Hash, p place) {
	s.places[h] = p
	s.size += p.size
	if p.pack > s.last.pack || p.pack == s.last.pack && p.offset+p.size > s.last.offset+s.last.size {
		s.last = p
	}
}

func appendRow(b []byte, h Hash, p place) []byte {
	b = append(b, h[:]...)
	for _, n := range []int64{p.pack, p.offset, p.size} {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	return b
}

func (s *Store) path(pack int64) string { return filepath.Join(s.dir, fmt.Sprintf("%08d.pack", pack)) }

// Size returns the bytes in the packs and the catalog.
func (s *Store) Size() int64 { return s.size + s.catalog.Size() }

// Cost returns the bytes that a content takes in the store, or 0 if it is not there.
func (s *Store) Cost(h Hash) int64 {
	if p, ok := s.places[h]; ok {
		return p.size + rowSize
	}
	return 0
}

// Put hashes up to size bytes of src and, if keep is set, stores them. They
// are safe after Flush. After an error the Store must be closed and dropped.
func (s *Store) Put(src io.ReaderAt, size int64, keep bool) (Hash, error) {
	h, _, err := s.hash(io.Discard, io.NewSectionReader(src, 0, size))
	if err != nil || !keep || s.Cost(h) > 0 {
		return h, err
	}
	return s.add(io.NewSectionReader(src, 0, size)) // hashed anew: the file may be changing
}

func (s *Store) hash(dst io.Writer, src io.Reader) (Hash, int64, error) {
	if s.buf == nil {
		s.buf = make([]byte, 128<<10)
	}
	sum := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(sum, dst), src, s.buf)
	return Hash(sum.Sum(nil)), n, err
}

func (s *Store) add(src io.Reader) (Hash, error) {
	p := place{pack: s.last.pack, offset: s.last.offset + s.last.size}
	if p.offset >= packSize {
		if err := s.closePack(true); err != nil {
			return Hash{}, err
		}
		p = place{pack: p.pack + 1}
	}
	if s.file == nil {
		f, err := os.OpenFile(s.path(p.pack), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return Hash{}, err
		}
		s.file, s.out = f, bufio.NewWriterSize(io.NewOffsetWriter(f, p.offset), 64<<10)
	}
	h, n, err := s.hash(s.out, src)
	if err != nil {
		return h, err
	}
	p.size = n
	s.note(h, p)
	s.rows = appendRow(s.rows, h, p)
	return h, nil
}

func (s *Store) closePack(durable bool) error {
	if s.file == nil {
		return nil
	}
	err := s.out.Flush()
	if err == nil && durable {
		err = s.file.Sync()
	}
	err = errors.Join(err, s.file.Close())
	s.file, s.out = nil, nil
	return err
}

// Flush enters what Put stored in the catalog.
func (s *Store) Flush() error {
	// A large batch, such as the first copy, is relied on for long: make it durable.
	if err := s.closePack(len(s.rows) > 1000*rowSize); err != nil || s.rows == nil {
		return err
	}
	rows := s.rows
	s.rows = nil
	return s.catalog.Append(rows)
}

// Close gives back the space of whatever was stored and not flushed.
func (s *Store) Close() {
	_ = s.closePack(false)
	if saved := New(s.dir); saved.Refresh() == nil {
		saved.trim()
	}
}

// trim removes what the catalog does not know of.
func (s *Store) trim() {
	used := map[int64]bool{}
	for _, p := range s.places {
		used[p.pack] = true
	}
	files, _ := os.ReadDir(s.dir)
	for _, f := range files {
		var pack int64
		if _, err := fmt.Sscanf(f.Name(), "%d.pack", &pack); err == nil && !used[pack] {
			_ = os.Remove(s.path(pack))
		}
	}
	_ = os.Truncate(s.path(s.last.pack), s.last.offset+s.last.size)
}

// Copy writes a content to dst and checks it against its hash.
func (s *Store) Copy(dst io.Writer, h Hash) error {
	p, ok := s.places[h]
	f, err := os.Open(s.path(p.pack))
	if err != nil {
		return errors.Join(errDamaged, err)
	}
	defer func() { _ = f.Close() }()
	got, _, err := s.hash(dst, io.NewSectionReader(f, p.offset, p.size))
	if err == nil && (!ok || got != h) {
		return errDamaged
	}
	return err
}

// Read returns a content.
func (s *Store) Read(h Hash) ([]byte, error) {
	var b bytes.Buffer
	err := s.Copy(&b, h)
	return b.Bytes(), err
}

// Retain drops every content that is not live. What is live in the same packs
// moves to new ones first, so that a kill at any point loses nothing.
func (s *Store) Retain(live map[Hash]bool) error {
	stale := map[int64][]Hash{}
	for h, p := range s.places {
		if !live[h] {
			stale[p.pack] = nil
			delete(s.places, h)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	for h, p := range s.places {
		if hashes, ok := stale[p.pack]; ok {
			stale[p.pack] = append(hashes, h)
		}
	}
	s.last.size = packSize // start a new pack
	for pack, hashes := range stale {
		if err := s.move(pack, hashes); err != nil {
			return err
		}
	}
	if err := s.closePack(true); err != nil {
		return err
	}
	places, rows := s.places, []byte(nil)
	s.reset()
	s.rows = nil
	for h, p := range places {
		s.note(h, p)
		rows = appendRow(rows, h, p)
	}
	if err := s.catalog.Rewrite(rows); err != nil {
		return err
	}
	s.trim()
	return nil
}

func (s *Store) move(pack int64, hashes []Hash) error {
	f, err := os.Open(s.path(pack))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	for _, h := range hashes {
		p := s.places[h]
		delete(s.places, h)
		if _, err := s.add(io.NewSectionReader(f, p.offset, p.size)); err != nil {
			return err
		}
	}
	return nil
}
