package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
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
		r := reader{yield: func(record Record) bool { return yield(record, nil) }, warn: warn}
		if err := eachFile(stateDir, r.readFile); err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, fmt.Errorf("read audit log: %w", err))
		}
	}
}

var errStopped = errors.New("the caller wants no more records")

type reader struct {
	yield func(Record) bool
	warn  func(string)
}

// eachFile visits the log's files, oldest first, until visit returns an error.
func eachFile(dir string, visit func(*os.File, fs.FileInfo) error) error {
	// The newest file is opened first, so that a rotation from now on hides nothing.
	newest, newestInfo, err := openPart(filepath.Join(dir, FileName))
	if err != nil {
		return err
	}
	defer func() { _ = newest.Close() }()
	parts, err := rotatedParts(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, p := range parts {
		file, info, err := openPart(p.path())
		if err != nil {
			return err
		}
		caughtUp := os.SameFile(info, newestInfo)
		if file != nil && !caughtUp {
			err = visit(file, info)
		}
		_ = file.Close()
		if err != nil {
			return err
		}
		if caughtUp {
			break
		}
	}
	if newest == nil {
		return nil
	}
	return visit(newest, newestInfo)
}

// A Cursor reads the lines of a log, each once, as it grows and rotates. The zero
// value is at the start.
type Cursor struct{ files []position }

type position struct {
	file   fs.FileInfo
	offset int64
}

// Scan visits the whole lines in stateDir's log that no earlier Scan did. A line is
// valid until visit returns. It is not decoded, which is most of the cost of [Read].
func (c *Cursor) Scan(stateDir string, visit func(line []byte)) error {
	var files []position
	err := eachFile(stateDir, func(file *os.File, info fs.FileInfo) error {
		at := position{file: info}
		for _, known := range c.files {
			// A new file may get the inode of one that rotation removed.
			if os.SameFile(known.file, info) && known.offset <= info.Size() {
				at.offset = known.offset
			}
		}
		in := bufio.NewScanner(io.NewSectionReader(file, at.offset, math.MaxInt64-at.offset))
		in.Buffer(make([]byte, 64<<10), math.MaxInt32)
		in.Split(func(data []byte, _ bool) (int, []byte, error) {
			line, _, whole := bytes.Cut(data, []byte("\n"))
			if !whole {
				return 0, nil, nil
			}
			at.offset += int64(len(line)) + 1
			return len(line) + 1, line, nil
		})
		for in.Scan() {
			visit(in.Bytes())
		}
		files = append(files, at)
		return in.Err()
	})
	if err != nil {
		return fmt.Errorf("read audit log: %w", err)
	}
	c.files = files
	return nil
}

// Decode returns the record on a line, or nil.
func Decode(line []byte) *Record {
	record, _ := parse(line)
	return record
}

// openPart returns a nil file for a path that is gone, or is a device.
func openPart(path string) (*os.File, fs.FileInfo, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	info, _ := file.Stat() // without it, os.SameFile is false
	return file, info, nil
}

func (r reader) readFile(file *os.File, _ fs.FileInfo) error {
	var first string
	skipped := 0
	defer func() {
		if skipped > 1 {
			first += fmt.Sprintf(", and %d more", skipped-1)
		}
		if skipped > 0 {
			r.warn(first)
		}
	}()
	in := lines.NewReader(file, maxLine)
	for number := 1; ; number++ {
		line, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, lines.ErrTooLong) {
			return err
		}
		if err == nil && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		record, problem := parse(line)
		if problem != "" {
			if skipped++; skipped == 1 {
				first = fmt.Sprintf("%s: skipped line %d (%s)", file.Name(), number, problem)
			}
		}
		if record != nil && !r.yield(*record) {
			return errStopped
		}
	}
}

// parse may return both a record and a problem: a process that cannot know of
// another's torn record appends its own to the same line.
func parse(line []byte) (record *Record, problem string) {
	const torn = "not a whole record"
	record = new(Record)
	err := json.Unmarshal(line, record)
	switch {
	case record.Version > Version:
		return nil, fmt.Sprintf("format version %d; upgrade sinkguard", record.Version)
	case err == nil && record.Version == Version:
		return record, ""
	}
	// Within a JSON string these quotes would be escaped, so no command can forge them.
	if start := bytes.LastIndex(line, []byte(`{"time":"`)); start > 0 {
		record, _ = parse(line[start:])
		return record, torn
	}
	return nil, torn
}
