package journal

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc"
)

var (
	// ErrNotFound means that no change has the given ID.
	ErrNotFound = errors.New("no such change")
	// ErrNothingToUndo means that there is no change left to undo, or that the
	// one named is undone already.
	ErrNothingToUndo = errors.New("nothing to undo")
	// ErrUnrestorable means that none of a change could be reverted. It counts as
	// undone, so that the next undo takes the change before it.
	ErrUnrestorable = errors.New("none of it can be restored")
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
	return fmt.Sprintf("%s is too large to journal: %s; choose a smaller root, add directories to "+
		"shell.journal.exclude, raise %s, or set shell.journal.enabled to false", e.Root, problem, e.Setting)
}

// storeError says that the journal's own directory could not be used: the disk is
// full, it is not writable, or a newer sinkguard wrote it.
type storeError struct {
	Dir string
	Err error
}

func (e *storeError) Error() string {
	if diskFull(e.Err) {
		return fmt.Sprintf("the disk that holds the journal (%s) is full: free some space, or move state_dir. "+
			"Its directory files holds removed large files, which only undo needs", e.Dir)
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
	// GitMoved says that the change's repository has other refs than it left, or has been pruned.
	GitMoved bool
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
	var causes []string
	if e.GitMoved {
		causes = append(causes, "git has moved on since "+e.ID)
	}
	if len(names) > 0 {
		causes = append(causes, fmt.Sprintf("files have changed since %s: %s", e.ID, strings.Join(names, ", ")))
	}
	return strings.Join(causes, ", and ")
}

// BusyError says that an undo changed nothing, because a process has one of its
// files open for writing.
type BusyError struct {
	Path string
	// Process has the PID 0 if it belongs to another user or container.
	Process proc.Process
}

func (e *BusyError) Error() string {
	if e.Process.PID == 0 {
		return fmt.Sprintf("another process has %q open for writing", e.Path)
	}
	return fmt.Sprintf("%s (process %d) has %q open for writing", e.Process.Name, e.Process.PID, e.Path)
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
