package journal

import (
	"context"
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
	// ErrUnrestorable means that none of a change could be reverted, and that more than caches
	// are lost. It counts as undone, so that the next undo takes the change before it.
	ErrUnrestorable = errors.New("none of it can be restored")
	// ErrBusy means that an undo changed nothing, because a process is writing one of its files.
	ErrBusy = errors.New("open for writing")

	errNoRecord = errors.New("its record is missing or damaged")
)

// storeError says that the journal's own directory could not be used: the disk is
// full, it is not writable, or a newer sinkguard wrote it.
type storeError struct {
	dir string
	err error
}

// failed wraps an error of the store's own files.
func (j *Journal) failed(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return &storeError{j.dir, err}
}

func (e *storeError) Error() string {
	if diskFull(e.err) {
		return fmt.Sprintf("the disk that holds the journal (%s) is full: free some space, or move state_dir. "+
			"Its directory files holds removed large files, which only undo needs", e.dir)
	}
	return fmt.Sprintf("cannot use the journal in %s: %v", e.dir, e.err)
}

func (e *storeError) Unwrap() error { return e.err }

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// ConflictError says that an undo changed nothing, because Paths have changed since the call.
type ConflictError struct {
	ID    string
	Paths []string
	// GitMoved says that the change's repository has other refs than it left, or has been pruned.
	GitMoved bool
}

// Error names the first few paths, quoted.
func (e *ConflictError) Error() string {
	const shown = 10
	var names, causes []string
	for _, path := range e.Paths[:min(shown, len(e.Paths))] {
		names = append(names, strconv.Quote(path))
	}
	if more := len(e.Paths) - shown; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	if e.GitMoved {
		causes = append(causes, "git has moved on since "+e.ID)
	}
	if len(names) > 0 {
		causes = append(causes, fmt.Sprintf("files have changed since %s: %s", e.ID, strings.Join(names, ", ")))
	}
	return strings.Join(causes, ", and ")
}

// UncertainError says that an undo changed nothing, because the change may hold
// the user's own edits, and was not both named and forced.
type UncertainError struct {
	ID string
	// Previous is the change that is next in line, if there is one.
	Previous string
}

func (e *UncertainError) Error() string {
	return fmt.Sprintf("change %s is uncertain: it may hold your own edits", e.ID)
}
