package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Change is what one call, or one undo, did to the workspace. Its command and
// paths may hold any bytes: escape them for a terminal.
type Change struct {
	ID           string    // names the change for [Journal.Undo] and [Journal.Diff]
	Time         time.Time // when the call began
	Command, Dir string    // as in the [Call]
	// Writes are in order of path. Of git's files they have only hooks and config,
	// or the git directory itself if that came or went.
	Writes []Write
	// Git are the writes to refs, HEAD and the index, or else to the rest of a git directory.
	Git []Write
	// Uncertain says that some of the writes may be the user's.
	Uncertain bool
	// Reverted are writes to protected paths that were reverted after the call. Only
	// format 1 has them.
	Reverted []Write
	// NotReverted are the protected paths among the Writes of an uncertain change.
	NotReverted []string
	// RestoredGitDir is what was restored of the root's repository after the call
	// removed it: ".git", ".git/refs" or ".git/objects".
	RestoredGitDir string
	// Unrestorable are paths that were removed or touched, and whose content is
	// not kept. For an undo, they are what it had to leave as it was.
	Unrestorable []string
	// Partial are paths that an undo reverted only as far back as another's write.
	Partial []string
	// Running are the commands of unfinished calls that have written since the change
	// that an undo took. Only the result of [Journal.Undo] has them.
	Running []string
	// Overlaps are the IDs of calls that ran meanwhile. One that changed nothing has no Change.
	Overlaps []string
	// Interrupted says that the call's process died.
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

// change describes a record.
func (j *Journal) change(r *record) Change {
	parts := r.split()
	c := Change{
		ID: r.ID, Time: r.Time, Command: string(r.Command), Dir: string(r.Dir),
		Writes: j.writes(parts.writes), Git: j.writes(gitSummary(parts.git)), Reverted: j.writes(runs(r.Reverted)),
		Overlaps: r.Overlaps, Interrupted: r.Interrupted, Uncertain: r.Uncertain, Job: r.Job, Undoes: r.Undoes,
		NotReverted: j.shownAll(r.NotReverted), RestoredGitDir: r.RestoredGitDir, Partial: j.shownAll(r.Partial),
		Unrestorable: j.shownAll(append(parts.lost, r.Left...)),
	}
	slices.Sort(c.Unrestorable)
	c.Unrestorable = slices.Compact(c.Unrestorable)
	return c
}

func (j *Journal) writes(deltas []tree.Delta) (writes []Write) {
	for _, d := range deltas {
		w := Write{Path: j.shown(d.Path), Op: Modify, IsDir: d.After.Kind == tree.Dir}
		switch {
		case d.Before.Kind == tree.Absent:
			w.Op = Create
		case d.After.Kind == tree.Absent:
			w.Op, w.IsDir = Delete, d.Before.Kind == tree.Dir
		}
		writes = append(writes, w)
	}
	return writes
}

// shown returns a path as users know it, which differs in a linked git directory.
func (j *Journal) shown(path tree.Text) string {
	if tree.Within(tree.LinkedGit, string(path)) {
		if rel, err := filepath.Rel(j.root.Dir, j.root.Abs(string(path))); err == nil {
			return rel
		}
	}
	return string(path)
}

func (j *Journal) shownAll(paths []tree.Text) (list []string) {
	for _, path := range paths {
		list = append(list, j.shown(path))
	}
	return list
}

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
		c := j.change(r)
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
	c := j.change(r)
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
