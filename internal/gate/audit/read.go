package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/text"
)

// maxLine is above the longest record: a command of which every byte is escaped.
const maxLine = 8 * maxCommand

// Read yields the records in stateDir, oldest first, while other processes may
// be writing. A log that does not exist is empty. An error ends the sequence.
//
// Lines that are not records, as a crash leaves them, are skipped; warn is told
// of them once for each file.
func Read(stateDir string, warn func(message string)) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := new(Cursor).Scan(stateDir, func(path string, lines iter.Seq2[int, []byte]) bool {
			var first string
			skipped := 0
			for number, line := range lines {
				record, problem := Parse(line)
				if problem != "" && len(bytes.TrimSpace(line)) > 0 {
					if skipped++; skipped == 1 {
						first = fmt.Sprintf("%s: skipped line %d (%s)", path, number, problem)
					}
				}
				if record != nil && !yield(*record, nil) {
					return false
				}
			}
			if skipped > 1 {
				warn(fmt.Sprintf("%s, and %d more", first, skipped-1))
			} else if skipped == 1 {
				warn(first)
			}
			return true
		})
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// Parse decodes a line. It may return both a record and a problem: a process that
// cannot know of another's torn record appends its own to the same line.
func Parse(line []byte) (record *Record, problem string) {
	record = new(Record)
	err := json.Unmarshal(text.TrimBOM(line), record)
	switch {
	case record.Version > Version:
		return nil, fmt.Sprintf("format version %d; upgrade sinkguard", record.Version)
	case err == nil && record.Version == Version:
		return record, ""
	}
	record = nil
	// Within a JSON string these quotes would be escaped, so no command can forge them.
	if start := bytes.LastIndex(line, []byte(`{"time":"`)); start > 0 {
		record, _ = Parse(line[start:])
	}
	return record, "not a whole record"
}

// A Cursor reads the lines of a log, each once, as it grows and rotates. The zero value is at the start.
type Cursor struct{ files []*position }

type position struct {
	file   *os.File
	info   fs.FileInfo
	offset int64
	err    error
}

// Scan visits the files of stateDir's log, oldest first, until visit returns false. Of each
// it gives the lines that no earlier Scan did, numbered and valid until the next. A last line
// that lacks its line end may still be growing, so a later Scan gives it again.
func (c *Cursor) Scan(stateDir string, visit func(path string, lines iter.Seq2[int, []byte]) bool) error {
	// The newest file is opened first, so that a rotation from now on hides nothing.
	newest, openErr := c.open(filepath.Join(stateDir, FileName))
	parts, err := rotatedParts(stateDir)
	err = errors.Join(openErr, err)
	var files []*position
	for _, p := range parts {
		f, openErr := c.open(p.in(stateDir))
		if err = errors.Join(err, openErr); f != nil && newest != nil && os.SameFile(f.info, newest.info) {
			_ = f.file.Close()
			break
		}
		files = append(files, f)
	}
	c.files = slices.DeleteFunc(append(files, newest), func(f *position) bool { return f == nil })
	more := true
	for _, f := range c.files {
		more = more && err == nil && visit(f.file.Name(), f.lines)
		err = errors.Join(err, f.err, f.file.Close())
	}
	if err != nil {
		return fmt.Errorf("read audit log: %w", err)
	}
	return nil
}

// open returns a file at the position that c has reached in it, or nil if path is gone or is a device.
func (c *Cursor) open(path string) (*position, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p := &position{file: file}
	if p.info, err = file.Stat(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	for _, known := range c.files {
		// A new file may get the inode of one that rotation removed.
		if os.SameFile(known.info, p.info) && known.offset <= p.info.Size() {
			p.offset = known.offset
		}
	}
	return p, nil
}

// lines yields the lines from p on, and moves p past the whole ones.
func (p *position) lines(yield func(int, []byte) bool) {
	size := p.info.Size() - p.offset
	rest := bufio.NewReaderSize(io.NewSectionReader(p.file, p.offset, size), 64<<10)
	in := bufio.NewReaderSize(text.NewReader(rest), int(min(2*size, maxLine))) // UTF-16 may grow as UTF-8
	for number := 1; ; number++ {
		line, err := in.ReadSlice('\n')
		atEnd := errors.Is(err, io.EOF)
		switch {
		case err == nil || errors.Is(err, bufio.ErrBufferFull): // too long a line comes in pieces
			p.offset += int64(len(line))
		case !atEnd:
			p.err = err
			return
		case jsontext.Value(line).IsValid(): // it is whole, and only an editor has left its line end off
			p.offset, line = p.offset+int64(len(line)), append(line, '\n')
		}
		if len(line) == 0 || !yield(number, line) || atEnd {
			return
		}
	}
}
