package mirror

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"
)

const (
	// precharge is counted for each write as it begins, so that a small one needs
	// the lock only once. Pruning corrects the count.
	precharge = 512
	// chargeEvery bounds what a killed process can leave uncounted.
	chargeEvery = 256 << 10
	// againWithin is how long the checks made by Begin are trusted.
	againWithin = 100 * time.Millisecond
)

// An Entry is one write on its way into the mirror. It is safe for concurrent use.
type Entry struct {
	mirror   *Mirror
	recordID string
	began    time.Time

	mu        sync.Mutex
	file      *os.File
	limit     int64
	kept      int64 // bytes appended
	size      int64 // bytes offered
	uncounted int64 // bytes not yet counted towards the mirror's size
	closed    bool
}

// Uncap lifts the cap, for a write that was confirmed as oversize. Call it
// before writing.
func (e *Entry) Uncap() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.limit = math.MaxInt64
}

// Write appends p. Bytes past the cap are counted and reported as written.
func (e *Entry) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.size += int64(len(p))
	if n, err := e.keep(p[:min(int64(len(p)), e.limit-e.kept)]); err != nil {
		return n, err
	}
	return len(p), nil
}

// CopyFrom appends the size bytes of r that start at offset, and reads none
// past the cap. If r has become shorter, the entry is marked as cut.
func (e *Entry) CopyFrom(r io.ReaderAt, offset, size int64) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if size <= 0 {
		return nil
	}
	e.size += size
	rest := io.NewSectionReader(r, offset, size)
	_, err := io.Copy(writerFunc(e.keep), io.LimitReader(rest, min(size, e.limit-e.kept)))
	return err
}

// Again readies the entry for an append that follows at once, as in a loop, and
// so spares it the cost of [Mirror.Begin]. It reports false if the entry is
// closed, cut, large or no longer fresh.
func (e *Entry) Again() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || e.kept < e.size || e.kept > blockSize || time.Since(e.began) > againWithin {
		return false
	}
	e.kept, e.size = 0, 0
	return true
}

// Close ends the entry, and marks it if it was cut. A second call does nothing.
func (e *Entry) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil
	}
	e.closed = true
	var err error
	if e.kept < e.size {
		err = e.mirror.failed(e.mark(fmt.Sprintf("cut record_id=%s kept=%d size=%d", e.recordID, e.kept, e.size)))
	}
	return errors.Join(err, e.count(), e.mirror.failed(e.file.Close()))
}

func (e *Entry) keep(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := e.file.Write(p)
	e.kept += int64(n)
	e.uncounted += int64(n)
	if err != nil {
		e.limit = e.kept // what is kept must stay a prefix of the write
		return n, e.mirror.failed(err)
	}
	if e.uncounted >= chargeEvery {
		return n, e.count()
	}
	return n, nil
}

func (e *Entry) count() error {
	if e.uncounted <= 0 {
		return nil
	}
	n := e.uncounted
	e.uncounted = 0
	return e.mirror.charge(e.file, n)
}

// mark appends one of the mirror's own lines.
func (e *Entry) mark(text string) error {
	n, err := appendLines(e.file, "--- sinkguard:"+text+" ---\n")
	e.uncounted += int64(n)
	return err
}

// appendLines appends text to file, after a newline if the file ends mid-line.
func appendLines(file *os.File, text string) (int, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size() > 0 {
		var last [1]byte
		if _, err := file.ReadAt(last[:], info.Size()-1); err != nil {
			return 0, err
		}
		if last[0] != '\n' {
			text = "\n" + text
		}
	}
	return file.WriteString(text)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
