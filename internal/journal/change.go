package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

// Change is what one call, or one undo, did to the workspace. Its command and
// paths may hold any bytes: escape them for a terminal.
type Change struct {
	ID           string    // names the change for [Journal.Undo] and [Journal.Diff]
	Time         time.Time // when the call began
	Command, Dir string    // as in the [Call]
	// Writes are in order of path.
	Writes []Write
	// Reverted are the writes that End reverted.
	Reverted []Write
	// NotReverted are the protected paths among the Writes of an interrupted call.
	// They stay as they are, since the user may have changed them afterwards.
	NotReverted []string
	// RestoredGitDir is what was reverted of the root's repository after the call removed
	// it: ".git", ".git/refs" or ".git/objects". If a new repository had taken its
	// place, it is the directory in there that holds the old one.
	RestoredGitDir string
	// Unrestorable are paths that were removed or touched, and whose content is
	// not kept. For an undo, they include what it had to leave as it was.
	Unrestorable []string
	// Overlaps are the IDs of calls that ran meanwhile, and may have made some
	// of Writes. One that changed nothing has no Change.
	Overlaps []string
	// Interrupted says that the call did not end in order. Writes then holds
	// all that changed until the journal was next used.
	Interrupted bool
	// Job says that the call ran in the background.
	Job bool
	// Undoes and UndoneBy are IDs. UndoneBy is empty again once that undo is undone.
	Undoes, UndoneBy string
}

// Write is a change to one path.
type Write struct {
	Path  string // from the root, with slashes
	Op    Op
	IsDir bool // it is a directory now, or was one when deleted
}

// Op is the kind of a write.
type Op string

// The kinds of write. Modify covers content, mode, owner and type.
const (
	Create Op = "create"
	Modify Op = "modify"
	Delete Op = "delete"
)

// Changes returns the changes that are kept, in the order in which they ended.
// One whose record is damaged is left out.
func (j *Journal) Changes() ([]Change, error) {
	var history []summary
	if err := j.reading(func(s *store) error { history = slices.Clone(s.history); return nil }); err != nil {
		return nil, err
	}
	var changes []Change
	undone := undoneBy(history)
	for _, h := range history {
		r, err := j.read("changes", h.ID)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return nil, j.failed(err)
		}
		c := r.change()
		c.UndoneBy = undone[c.ID]
		changes = append(changes, c)
	}
	return changes, nil
}

// Change returns the change with the given ID, or ErrNotFound.
func (j *Journal) Change(id string) (*Change, error) {
	r, undone, err := j.lookup(id)
	if err != nil {
		return nil, err
	}
	c := r.change()
	c.UndoneBy = undone
	return &c, nil
}

func (j *Journal) lookup(id string) (r *record, undone string, err error) {
	err = j.reading(func(s *store) (err error) {
		if s.find(id) >= 0 {
			undone = undoneBy(s.history)[id]
			r, err = s.read("changes", id)
		}
		return s.failed(err)
	})
	if err == nil && r == nil {
		err = fmt.Errorf("%w: %q", ErrNotFound, id)
	}
	return r, undone, err
}

// reading runs work if there is a store, after completing interrupted calls.
func (j *Journal) reading(work func(*store) error) error {
	if !j.exists() {
		return nil
	}
	return j.lockedWithReserve(func(s *store) error {
		if _, err := s.recover(); err != nil {
			return err
		}
		return work(s)
	})
}

// undoneBy maps each change to the undo that still holds against it.
func undoneBy(history []summary) map[string]string {
	by := map[string]string{}
	for _, h := range slices.Backward(history) {
		if h.Undoes != "" && !h.Partial && by[h.ID] == "" && by[h.Undoes] == "" {
			by[h.Undoes] = h.ID
		}
	}
	return by
}
