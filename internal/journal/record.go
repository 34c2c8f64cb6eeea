package journal

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// A record is the stored form of a call, running or finished.
type record struct {
	ID             string       `json:"id"`
	Time           time.Time    `json:"time"`
	Command        tree.Text    `json:"command"`
	Dir            tree.Text    `json:"dir,omitzero"`
	Job            bool         `json:"job,omitzero"`
	Interrupted    bool         `json:"interrupted,omitzero"`
	Undoes         string       `json:"undoes,omitzero"`
	Overlaps       []string     `json:"overlaps,omitzero"`
	Paths          []tree.Text  `json:"paths,omitzero"` // if set, all that the call writes
	Deltas         []tree.Delta `json:"writes,omitzero"`
	Reverted       []tree.Delta `json:"put_back,omitzero"`
	NotReverted    []tree.Text  `json:"not_put_back,omitzero"`
	RestoredGitDir string       `json:"rescued,omitzero"`
	Left           []tree.Text  `json:"unrestorable,omitzero"` // beyond what Deltas show

	RemovesRepository bool `json:"removes_repository,omitzero"`
}

// claims returns a test for whether a delta is one of the writes that r announced.
func (r *record) claims() func(tree.Delta) bool {
	named, above := map[string]bool{}, map[string]bool{}
	for _, p := range r.Paths {
		named[string(p)] = true
		for parent := range tree.Parents(string(p)) {
			above[parent] = true
		}
	}
	return func(d tree.Delta) bool {
		p := string(d.Path)
		if named[p] || above[p] && d.After.Kind == tree.Dir {
			return true
		}
		for parent := range tree.Parents(p) {
			if named[parent] && parent != "." {
				return true
			}
		}
		return false
	}
}

// merge adds later deltas. A path keeps its first state and takes its last.
func (r *record) merge(deltas []tree.Delta) {
	known := r.byPath()
	for _, d := range deltas {
		if old, ok := known[string(d.Path)]; ok {
			d.Before = old.Before
		}
		known[string(d.Path)] = d
	}
	r.Deltas = nil
	for _, d := range known {
		if !d.Before.Same(d.After) {
			r.Deltas = append(r.Deltas, d)
		}
	}
	slices.SortFunc(r.Deltas, func(a, b tree.Delta) int { return tree.Compare(a.Path, b.Path) })
}

func (r *record) byPath() map[string]tree.Delta {
	known := make(map[string]tree.Delta, len(r.Deltas))
	for _, d := range r.Deltas {
		known[string(d.Path)] = d
	}
	return known
}

// split returns, of the deltas, the writes that a user is told of, and the paths
// whose former state is lost.
func (r *record) split() (writes []tree.Delta, lost []string) {
	known := r.byPath()
	for _, d := range r.Deltas {
		p, before, after := string(d.Path), d.Before, d.After
		if inWholeRepository(known, p) {
			continue
		}
		switch {
		case before.Kind == tree.Absent:
			if after.Skip == tree.Kept || after.Skip == tree.Large || after.Skip == tree.Unreadable {
				writes = append(writes, d)
			}
		case before.Skip == tree.Kept || before.SameContent(after):
			writes = append(writes, d)
		case before.Skip == tree.Git:
			// Git adds and drops directories for submodules and work trees as it goes.
			if dir, name := tree.Split(p); name == ".git" || path.Base(dir) == ".git" && name != "worktrees" {
				writes, lost = append(writes, d), append(lost, p)
			}
		case before.Kind == after.Kind && before.Skip != tree.Large:
			if before.Skip != tree.Cache || !strings.Contains(path.Base(p), "cache") || before.Inode != after.Inode {
				lost = append(lost, p)
			}
		default:
			writes, lost = append(writes, d), append(lost, p)
		}
	}
	return writes, lost
}

// inWholeRepository reports whether p is inside a git directory that came or went as a whole.
func inWholeRepository(known map[string]tree.Delta, p string) bool {
	for parent := range tree.Parents(p) {
		d := known[parent]
		if d.After.Skip == tree.Git && d.Before.Kind == tree.Absent || d.Before.Skip == tree.Git && d.After.Kind != tree.Dir {
			return true
		}
	}
	return false
}

func (r *record) change() Change {
	writes, lost := r.split()
	for _, m := range r.moves() {
		lost = slices.DeleteFunc(lost, func(p string) bool { return p == m.To })
	}
	lost = append(lost, stringsOf(r.Left)...)
	slices.Sort(lost)
	return Change{
		ID: r.ID, Time: r.Time, Command: string(r.Command), Dir: string(r.Dir),
		Writes: writesOf(writes), Reverted: writesOf(r.Reverted), Unrestorable: slices.Compact(lost),
		Overlaps: r.Overlaps, Interrupted: r.Interrupted, Job: r.Job, Undoes: r.Undoes,
		NotReverted: stringsOf(r.NotReverted), RestoredGitDir: r.RestoredGitDir,
	}
}

func stringsOf(texts []tree.Text) (list []string) {
	for _, t := range texts {
		list = append(list, string(t))
	}
	return list
}

// moves finds what is not kept but was only renamed, and how to rename it back.
func (r *record) moves() (moves []tree.Move) {
	arrived, known := map[uint64]tree.Delta{}, r.byPath()
	for _, d := range r.Deltas {
		if d.After.Kind != tree.Absent && d.Before.Inode != d.After.Inode {
			arrived[d.After.Inode] = d
		}
	}
	for _, d := range r.Deltas {
		was := d.Before
		to, ok := arrived[was.Inode]
		// Inode numbers are reused at once; a rename also keeps the time.
		if ok && was.Skip != tree.Kept && to.After.Kind == was.Kind && to.After.Mtime == was.Mtime && !inWholeRepository(known, string(d.Path)) {
			moves = append(moves, tree.Move{From: string(to.Path), To: string(d.Path)})
			delete(arrived, was.Inode)
		}
	}
	return moves
}

func writesOf(deltas []tree.Delta) (writes []Write) {
	for _, d := range deltas {
		writes = append(writes, writeOf(d))
	}
	return writes
}

func writeOf(d tree.Delta) Write {
	w := Write{Path: string(d.Path), Op: Modify, IsDir: d.After.Kind == tree.Dir}
	switch {
	case d.Before.Kind == tree.Absent:
		w.Op = Create
	case d.After.Kind == tree.Absent:
		w.Op, w.IsDir = Delete, d.Before.Kind == tree.Dir
	}
	return w
}
