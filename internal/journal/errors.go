package journal

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
)

var (
	// ErrNotFound means that no change has the given ID.
	ErrNotFound = errors.New("no such change")
	// ErrNothingToUndo means that there is no change left to undo, or that the
	// one named is undone already.
	ErrNothingToUndo = errors.New("nothing to undo")
)

// limitError says that the workspace is too large to journal.
type limitError struct {
	Root    string
	Setting string // the config key to raise
	Limit   int64  // its present value
}

const (
	maxFilesKey = "shell.journal.max_files"
	maxSizeKey  = "shell.journal.max_size"
)

func (e *limitError) Error() string {
	problem := fmt.Sprintf("it holds more than %d files", e.Limit)
	if e.Setting == maxSizeKey {
		problem = fmt.Sprintf("its files take more than three quarters of the journal's %d bytes", e.Limit)
	}
	return fmt.Sprintf("%s is too large to journal: %s; choose a smaller root, add directories to shell.journal.exclude, raise %s, or set shell.journal.enabled to false",
		e.Root, problem, e.Setting)
}

// storeError says that the journal's own directory could not be used: the disk is
// full, it is not writable, or a newer sinkguard wrote it.
type storeError struct {
	Dir string
	Err error
}

func (e *storeError) Error() string {
	if diskFull(e.Err) {
		return fmt.Sprintf("the disk that holds the journal (%s) is full: free some space, or move state_dir", e.Dir)
	}
	return fmt.Sprintf("cannot use the journal in %s: %v", e.Dir, e.Err)
}

func (e *storeError) Unwrap() error { return e.Err }

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// ConflictError says that an undo changed nothing, because Paths have changed
// since the call.
type ConflictError struct {
	ID    string
	Paths []string
}

// Error names the first few paths, quoted.
func (e *ConflictError) Error() string {
	const shown = 10
	var names []string
	for _, path := range e.Paths[:min(shown, len(e.Paths))] {
		names = append(names, strconv.Quote(path))
	}
	if more := len(e.Paths) - shown; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("changed since %s: %s", e.ID, strings.Join(names, ", "))
}
