// Package blobs keeps file contents once each, under their SHA-256, in a few
// large pack files. Callers hold the store's lock, unless they only read.
//
// N.pack holds contents end to end. catalog is an appendlog of rows: a SHA-256,
// then pack, offset and size as little-endian 64-bit numbers.
package blobs

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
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

var errDamaged = errors.New("the stored copy is missing or damaged")

type place struct{ pack, offset, size int64 }

// Store is a directory of packs and the catalog of what is where in them.
type Store struct {
	dir     string
	catalog appendlog.File
	places  map[Hash]place
	size    int64
	end     place    // where the next content goes
	file    *os.File // that pack, while it is being written
	rows    []byte   // not yet in the catalog
	buf     [128 << 10]byte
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

func (s *Store) reset() { s.places, s.size, s.end = map[Hash]place{}, 0, place{} }

func (s *Store) note(h Hash, p place) {
	s.places[h] = p
	s.size += p.size
	if p.pack > s.end.pack || p.pack == s.end.pack && p.offset+p.size > s.end.offset {
		s.end = place{pack: p.pack, offset: p.offset + p.size}
	}
}

// enter notes a content, and adds its row to those for the catalog.
func (s *Store) enter(h Hash, p place) {
	s.note(h, p)
	s.rows = append(s.rows, h[:]...)
	for _, n := range []int64{p.pack, p.offset, p.size} {
		s.rows = binary.LittleEndian.AppendUint64(s.rows, uint64(n))
	}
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
// are safe after Flush. After an error, call Discard and drop the Store.
func (s *Store) Put(src io.ReaderAt, size int64, keep bool) (Hash, error) {
	h, _, err := s.hash(io.Discard, io.NewSectionReader(src, 0, size))
	if err != nil || !keep || s.Cost(h) > 0 {
		return h, err
	}
	return s.add(io.NewSectionReader(src, 0, size)) // hashed anew: the file may be changing
}

func (s *Store) hash(dst io.Writer, src io.Reader) (Hash, int64, error) {
	sum := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(sum, dst), src, s.buf[:])
	return Hash(sum.Sum(nil)), n, err
}

func (s *Store) add(src io.Reader) (h Hash, err error) {
	p := s.end
	if p.offset >= packSize {
		p, err = place{pack: p.pack + 1}, s.closePack(true)
	}
	if err == nil && s.file == nil {
		s.file, err = os.OpenFile(s.path(p.pack), os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err == nil {
		h, p.size, err = s.hash(io.NewOffsetWriter(s.file, p.offset), src)
	}
	if err == nil {
		s.enter(h, p)
	}
	return h, err
}

func (s *Store) closePack(durable bool) (err error) {
	if s.file == nil {
		return nil
	} else if durable {
		err = s.file.Sync()
	}
	err, s.file = errors.Join(err, s.file.Close()), nil
	return err
}

// Flush enters what Put stored in the catalog.
func (s *Store) Flush() error {
	rows := s.rows
	s.rows = nil
	// A large batch, such as the first copy, is relied on for long: make it durable.
	if err := s.closePack(len(rows) > 1000*rowSize); err != nil || rows == nil {
		return err
	}
	return s.catalog.Append(rows)
}

// Discard gives back the space of whatever the catalog does not know of.
func (s *Store) Discard() {
	_ = s.closePack(false)
	saved, used := New(s.dir), map[int64]bool{}
	if saved.Refresh() != nil {
		return
	}
	for _, p := range saved.places {
		used[p.pack] = true
	}
	files, _ := os.ReadDir(s.dir)
	for _, f := range files {
		var pack int64
		if _, err := fmt.Sscanf(f.Name(), "%d.pack", &pack); err == nil && !used[pack] {
			_ = os.Remove(s.path(pack))
		}
	}
	_ = os.Truncate(s.path(saved.end.pack), saved.end.offset)
}

// Copy writes a content to dst and checks it against its hash.
func (s *Store) Copy(dst io.Writer, h Hash) error {
	p, ok := s.places[h]
	return s.read(p, func(src io.Reader) error {
		got, _, err := s.hash(dst, src)
		if err == nil && (!ok || got != h) {
			return errDamaged
		}
		return err
	})
}

func (s *Store) read(p place, use func(io.Reader) error) error {
	f, err := os.Open(s.path(p.pack))
	if err != nil {
		return errors.Join(errDamaged, err)
	}
	return errors.Join(use(io.NewSectionReader(f, p.offset, p.size)), f.Close())
}

// Retain drops every content that is not live. What is live in the same packs
// moves to new ones first, so that a kill at any point loses nothing.
func (s *Store) Retain(live map[Hash]bool) error {
	stale, places := map[int64]bool{}, s.places
	for h, p := range places {
		stale[p.pack] = stale[p.pack] || !live[h]
	}
	if !slices.Contains(slices.Collect(maps.Values(stale)), true) {
		return nil
	}
	s.places, s.size, s.end = map[Hash]place{}, 0, place{pack: s.end.pack + 1}
	for h, p := range places {
		if !stale[p.pack] {
			s.enter(h, p)
		} else if live[h] {
			if err := s.read(p, func(src io.Reader) error { _, err := s.add(src); return err }); err != nil {
				return err
			}
		}
	}
	if err := s.closePack(true); err != nil {
		return err
	}
	err := s.catalog.Rewrite(s.rows)
	s.rows = nil
	s.Discard()
	return err
}
