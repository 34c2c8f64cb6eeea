package mirror

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	// writeCap is how much of one write is kept, or half of the mirror's size if that is less.
	writeCap = 16 << 20
	// precharge is counted for each write as it begins, so that a small one needs
	// the lock only once. Pruning corrects the count.
	precharge = 512
	// chargeEvery is how much a long write may leave uncounted.
	chargeEvery = 256 << 10
)

// An entry is one write on its way into the mirror.
type entry struct {
	*Recorder
	file      *os.File
	limit     int64
	kept      int64 // bytes appended
	size      int64 // bytes offered
	uncounted int64 // bytes not yet counted towards the mirror's size
}

// begin starts an entry, with the separator line for an overwrite. Call it before
// touching the real file: it fails unless the mirror can take more bytes.
func (r *Recorder) begin(path string, overwrite bool) (*entry, error) {
	name, _ := workspace.Rel(r.root, path)
	if !filepath.IsLocal(name) || filepath.Clean(name) == "." {
		return nil, fmt.Errorf("mirror: %q is not a file within the workspace", path)
	}
	e := &entry{Recorder: r, limit: min(writeCap, r.mirror.maxSize/2), uncounted: -precharge}
	if r.uncapped {
		e.limit = math.MaxInt64
	}
	err := r.mirror.update(func(s *store) (err error) {
		if err := s.probe(); err != nil {
			return err
		}
		if e.file, err = s.place(name); err != nil {
			return err
		}
		if s.used, s.writing = s.used+precharge, e.file; overwrite {
			return e.mark("overwrite ts=%s record_id=%s", time.Now().UTC().Format(time.RFC3339), r.id)
		}
		return nil
	})
	if err != nil {
		_ = e.file.Close() // it may be nil
	}
	return e, err
}

// add appends the n bytes of src that start at offset, and reads none past the cap.
// If src has become shorter, the entry counts as cut.
func (e *entry) add(src io.ReaderAt, offset, n int64) error {
	if n <= 0 {
		return nil
	}
	kept, err := io.Copy(e.file, io.NewSectionReader(src, offset, min(n, e.limit-e.kept)))
	e.size, e.kept, e.uncounted = e.size+n, e.kept+kept, e.uncounted+kept
	if err != nil {
		e.limit = e.kept // what is kept must stay a prefix of the write
	}
	return errors.Join(e.mirror.failed(err), e.count(chargeEvery))
}

// end closes the entry, and marks it if it was cut.
func (e *entry) end() (err error) {
	if e.kept < e.size {
		err = e.mark("cut record_id=%s kept=%d size=%d", e.id, e.kept, e.size)
	}
	return errors.Join(e.count(1), e.mirror.failed(errors.Join(err, e.file.Close())))
}

// count adds the uncounted bytes to the mirror's size, if there are at least so many.
func (e *entry) count(least int64) error {
	if e.uncounted < least {
		return nil
	}
	return e.mirror.update(func(s *store) error {
		s.used, s.writing, e.uncounted = s.used+e.uncounted, e.file, 0
		return nil
	})
}

// mark appends one of the mirror's own lines.
func (e *entry) mark(format string, args ...any) error {
	n, err := appendLine(e.file, "--- sinkguard:"+fmt.Sprintf(format, args...)+" ---\n")
	e.uncounted += int64(n)
	return err
}
