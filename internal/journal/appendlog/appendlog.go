// Package appendlog is an append-only file of checksummed frames, which several
// processes follow in memory. Callers hold the store's lock.
//
// A file is 8 random bytes, which change when it is rewritten, then frames: a
// 32-bit length, a CRC-32 and the payload. Numbers are little-endian.
package appendlog

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

const (
	idSize    = 8
	frameHead = 8
)

// File remembers how much of a log has been read.
type File struct {
	Path string
	// Handle, if set, is the file, kept open by its only writer. Append then takes one system call.
	Handle *os.File
	id     [idSize]byte // changes whenever the file is rewritten
	end    int64
}

// Follow passes each frame that is new since the last call to apply, after
// calling reset if the file was rewritten. It stops at a torn frame, which the
// next Append replaces.
func (l *File) Follow(reset func(), apply func([]byte) error) error {
	var id [idSize]byte
	f, err := os.Open(l.Path)
	if err == nil {
		defer func() { _ = f.Close() }()
		_, err = io.ReadFull(f, id[:])
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		l.end = 0
		reset()
		return nil
	} else if err != nil {
		return err
	}
	if id != l.id || l.end == 0 {
		l.id, l.end = id, idSize
		reset()
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	data := make([]byte, max(info.Size()-l.end, 0))
	if _, err := f.ReadAt(data, l.end); err != nil {
		return err
	}
	for len(data) > frameHead {
		end := frameHead + int64(binary.LittleEndian.Uint32(data))
		if end == frameHead || end > int64(len(data)) ||
			crc32.ChecksumIEEE(data[frameHead:end]) != binary.LittleEndian.Uint32(data[4:]) {
			break
		}
		if err := apply(data[frameHead:end]); err != nil {
			return &fs.PathError{Op: "read", Path: l.Path, Err: err}
		}
		data, l.end = data[end:], l.end+end
	}
	return nil
}

// Size returns the bytes read or written so far.
func (l *File) Size() int64 { return l.end }

// Append adds one frame, whole or not at all. Follow must have come first, unless the log is empty.
func (l *File) Append(payload []byte) (err error) {
	f := l.Handle
	if f == nil && l.end == 0 {
		return l.Rewrite(payload)
	} else if f == nil {
		if f, err = os.OpenFile(l.Path, os.O_WRONLY, 0); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, f.Close()) }()
	}
	var head []byte
	if l.end == 0 {
		l.id = newID()
		head = l.id[:]
	}
	n, err := f.WriteAt(frame(head, payload), l.end)
	if err == nil {
		l.end += int64(n)
	}
	return err
}

// Rewrite replaces the whole log.
func (l *File) Rewrite(payloads ...[]byte) error {
	id := newID()
	data := id[:]
	for _, payload := range payloads {
		data = frame(data, payload)
	}
	if err := atomicfile.Write(l.Path, data, atomicfile.Options{Sync: true}); err != nil {
		return err
	}
	l.id, l.end = id, int64(len(data))
	return nil
}

// Restart empties a log that has a Handle.
func (l *File) Restart() error {
	l.end = 0
	return l.Handle.Truncate(0)
}

func newID() (id [idSize]byte) {
	_, _ = rand.Read(id[:])
	return id
}

func frame(b, payload []byte) []byte {
	if len(payload) == 0 {
		return b
	}
	b = binary.LittleEndian.AppendUint32(b, uint32(len(payload)))
	b = binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(payload))
	return append(b, payload...)
}
