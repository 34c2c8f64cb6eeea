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
	line = strings.TrimSpace(line)
	if line == "" {
		return
	}
	name, err := strconv.Unquote(line[1:])
	switch {
	case err != nil: // cut short by a crash, before the name was used
	case line[0] == '+':
		l.owns[name] = true
	case line[0] == '-':
		delete(l.owns, name)
	}
}

func (s *store) readLedger() error {
	file, err := s.openFile(ledgerName, os.O_RDONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	l := s.ledger
	if l.owns == nil || l.generation != s.generation || info.Size() < l.offset {
		*l = ledger{owns: map[string]bool{}, generation: s.generation}
	}
	added, err := io.ReadAll(io.NewSectionReader(file, l.offset, info.Size()-l.offset))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(added)) {
		l.apply(line)
	}
	l.offset += int64(len(added))
	return nil
}

// claim records a name before it is created, so that a crash orphans nothing.
func (s *store) claim(name string) error {
	s.used += blockSize
	return s.note("+" + strconv.Quote(name) + "\n")
}

func (s *store) release(name string) error {
	return s.note("-" + strconv.Quote(name) + "\n")
}

func (s *store) note(line string) error {
	file, err := s.openFile(ledgerName, os.O_RDWR|os.O_APPEND)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := appendLines(file, line); err != nil {
		return err
	}
	s.ledger.apply(line)
	return nil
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
