package journal

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Change is what one call, or one undo, did to the workspace. Its command and paths may hold
// any bytes: escape them for a terminal. Its JSON form is a part of "sinkguard log --json".
type Change struct {
	ID           string    `json:"change_id,omitempty"`
	Time         time.Time `json:"-"` // when the call began
	Command, Dir string    `json:"-"` // as in the [Call]
	// Writes are in order of path. Of git's files they have only hooks and config,
	// or the git directory itself if that came or went.
	Writes []Write `json:"writes"`
	// Git are the writes to refs, HEAD and the index, or else to the rest of a git directory.
	Git []Write `json:"git,omitempty"`
	// Uncertain says that some of the writes may be the user's.
	Uncertain bool `json:"uncertain,omitempty"`
	// Partial are paths that an undo reverted only as far back as another's write.
	Partial []string `json:"partial,omitempty"`
	// Reverted are writes to protected paths that were reverted after the call. Only format 1 has them.
	Reverted []Write `json:"put_back,omitempty"`
	// NotReverted are the protected paths among the Writes of an uncertain change.
	NotReverted []string `json:"not_put_back,omitempty"`
	// RestoredGitDir is what was restored of the root's repository after the call
	// removed it: ".git", ".git/refs" or ".git/objects".
	RestoredGitDir string `json:"rescued,omitempty"`
	// Unrestorable are paths that were removed or touched, and whose content is
	// not kept. For an undo, they are what it had to leave as it was.
	Unrestorable []string `json:"unrestorable,omitempty"`
	// Overlaps are the IDs of calls that ran meanwhile. One that changed nothing has no Change.
	Overlaps    []string `json:"overlaps,omitempty"`
	Interrupted bool     `json:"interrupted,omitempty"` // the call's process died
	Job         bool     `json:"background,omitempty"`
	Undoes      string   `json:"undoes,omitempty"`
	UndoneBy    string   `json:"undone_by,omitempty"` // empty again once that undo is undone

	// Only the result of [Journal.Undo] has these: the command of the change that it took,
	// and those of unfinished calls that have written since that change.
	UndoneCommand string   `json:"-"`
	Running       []string `json:"-"`
}

// Write is a change to one path.
type Write struct {
	Path  string `json:"path"` // from the root, with slashes
	Op    Op     `json:"op"`
	IsDir bool   `json:"folder,omitempty"` // it is a directory now, or was one when deleted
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
	return Change{
		ID: r.ID, Time: r.Time, Command: string(r.Command), Dir: string(r.Dir),
		Writes: j.writes(parts.writes), Git: j.writes(gitSummary(parts.git)), Reverted: j.writes(runs(r.Reverted)),
		Overlaps: r.Overlaps, Interrupted: r.Interrupted, Uncertain: r.Uncertain, Job: r.Job, Undoes: r.Undoes,
		NotReverted: j.shownAll(r.NotReverted), RestoredGitDir: r.RestoredGitDir, Partial: j.shownAll(r.Partial),
		Unrestorable: j.shownAll(append(parts.lost, r.Left...)),
	}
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

// shownAll returns paths as users know them, in order and once each.
func (j *Journal) shownAll(paths []tree.Text) (list []string) {
	for _, path := range paths {
		list = append(list, j.shown(path))
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// Changes returns the changes that are kept, in the order in which they ended.
// One whose record is damaged is left out.
func (j *Journal) Changes() (changes []Change, err error) {
	stored := &Journal{dir: j.dir} // records do not change, so calls need not wait while they are read
	if err := j.withStore(nil, func() error { stored.history = slices.Clone(j.history); return nil }); err != nil {
		return nil, err
	}
	undone := undoneBy(stored.history)
	err = stored.eachChange(func(_ summary, r *record) bool {
		c := j.change(r)
		c.UndoneBy = undone[c.ID]
		changes = append(changes, c)
		return true
	})
	slices.Reverse(changes)
	return changes, err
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
