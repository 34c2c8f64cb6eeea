package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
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
		if err := r.readAll(stateDir); err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, fmt.Errorf("read audit log: %w", err))
		}
	}
}

var errStopped = errors.New("the caller wants no more records")

type reader struct {
	yield func(Record) bool
	warn  func(string)
}

func (r reader) readAll(dir string) error {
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
		if !caughtUp {
			err = r.readFile(file)
		}
		_ = file.Close()
		if err != nil {
			return err
		}
		if caughtUp {
			break
		}
	}
	return r.readFile(newest)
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

func (r reader) readFile(file *os.File) error {
	if file == nil {
		return nil
	}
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
