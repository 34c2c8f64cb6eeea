package mirror

import (
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

// A ledger is the set of names that the mirror created. A directory's ends in a
// slash. On disk it is a log of +"name" and -"name" lines, so a process reads
// only what others have added since it last looked.
type ledger struct {
	owns       map[string]bool
	generation uint64
	offset     int64 // how much of the file has been read
}

func (l *ledger) apply(line string) {
	switch name, err := strconv.Unquote(strings.TrimSpace(line[min(1, len(line)):])); {
	case err != nil: // cut short by a crash, before the name was used
	case line[0] == '+':
		l.owns[name] = true
	case line[0] == '-':
		delete(l.owns, name)
	}
}

func (s *store) readLedger() (err error) {
	if s.log, err = s.openFile(ledgerName, os.O_CREATE|os.O_APPEND); err != nil {
		return err
	}
	l, end := &s.ledger, size(s.log.Stat())
	if l.owns == nil || l.generation != s.generation || end < l.offset {
		*l = ledger{owns: map[string]bool{}, generation: s.generation}
	}
	added, err := io.ReadAll(io.NewSectionReader(s.log, l.offset, end-l.offset))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(added)) {
		l.apply(line)
	}
	l.offset += int64(len(added))
	return nil
}

// create records a name before it calls do to make it, so that a crash orphans nothing.
func (s *store) create(name string, do func() error) error {
	if err := s.note("+", name); err != nil {
		return err
	}
	s.used += blockSize
	err := do()
	if err != nil {
		_ = s.note("-", name)
	}
	return err
}

func (s *store) note(sign, name string) error {
	line := sign + strconv.Quote(name) + "\n"
	_, err := appendLine(s.log, line)
	if err == nil {
		s.ledger.apply(line)
	}
	return err
}

// appendLine appends a line to file, after a newline if the file ends mid-line.
func appendLine(file *os.File, line string) (int, error) {
	var last [1]byte
	if n, _ := file.ReadAt(last[:], size(file.Stat())-1); n == 1 && last[0] != '\n' {
		line = "\n" + line
	}
	return file.WriteString(line)
}

// rewriteLedger replaces the file with the names now in memory.
func (s *store) rewriteLedger() error {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(s.ledger.owns)) {
		text = append(strconv.AppendQuote(append(text, '+'), name), '\n')
	}
	// From here on every process, this one too, reads the ledger from its start.
	s.generation = rand.Uint64()
	if err := s.save(); err != nil {
		return err
	}
	return atomicfile.Write(ledgerName, text, atomicfile.Options{Root: s.root, Sync: true})
}
