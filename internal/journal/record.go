package journal

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A record is the stored form of a call, running or finished. Its fields are as in
// [Call] and [Change]. Times that are numbers count nanoseconds.
type record struct {
	ID          string    `json:"id"`
	Time        time.Time `json:"time"`
	Command     tree.Text `json:"command"`
	Dir         tree.Text `json:"dir,omitzero"`
	Job         bool      `json:"job,omitzero"`
	Watched     bool      `json:"watched,omitzero"`
	Uncertain   bool      `json:"uncertain,omitzero"`
	Interrupted bool      `json:"interrupted,omitzero"`
	Undoes      string    `json:"undoes,omitzero"`
	Overlaps    []string  `json:"overlaps,omitzero"`

	Edits []edit `json:"writes,omitzero"` // oldest first
	Wrote int64  `json:"wrote,omitzero"`  // when it last wrote
	Refs  string `json:"refs,omitzero"`   // see refsDigest
	// Synced is when the whole tree was first scanned for the call, if that was after it began.
	Synced int64 `json:"synced,omitzero"`

	Secrets []edit `json:"secrets,omitzero"` // only Before is set

	Reverted       []edit      `json:"put_back,omitzero"`
	NotReverted    []tree.Text `json:"not_put_back,omitzero"`
	RestoredGitDir string      `json:"rescued,omitzero"`
	Left           []tree.Text `json:"unrestorable,omitzero"` // beyond what Edits show
	Partial        []tree.Text `json:"partial,omitzero"`

	running
}

// running is what a record holds only while it is pending.
type running struct {
	Owner             string      `json:"owner,omitzero"` // see Journal.ownerID
	Paths             []tree.Text `json:"paths,omitzero"` // sorted
	Scope             []tree.Text `json:"scope,omitzero"`
	RemovesRepository bool        `json:"removes_repository,omitzero"`
	Scanned           int64       `json:"scanned,omitzero"` // Edits cover the claims that were closed before this
	Shared            []tree.Text `json:"shared,omitzero"`  // see [Journal.noteShared]
}

// texts converts between strings and their stored form.
func texts[To, From ~string](list []From) (converted []To) {
	for _, s := range list {
		converted = append(converted, To(s))
	}
	return converted
}

// An edit is a stretch in which a call alone changed a path. If someone else changed
// it in between, the path has several. One that changes nothing gives the state of a
// file that belongs with another: see [Journal.companions].
type edit struct {
	tree.Delta
	At int64 `json:"at,omitzero"` // when a scan last found it
	// Joint says that another call has the same edit, since both were writing.
	Joint bool `json:"joint,omitzero"`
}

// add appends later edits, and extends those that they continue.
func (r *record) add(edits []edit) {
	last := make(map[tree.Text]int, len(r.Edits))
	for i, e := range r.Edits {
		last[e.Path] = i
	}
	for _, e := range edits {
		i, known := last[e.Path]
		if !known {
			r.Edits, last[e.Path] = append(r.Edits, e), len(r.Edits)
			continue
		}
		switch old := &r.Edits[i]; {
		case e.Before.Same(e.After):
		case old.After.Same(e.After) &&
			(old.Before.Same(e.Before) || e.After.Kind == tree.File && old.After.SameFile(e.After)):
			// A kill kept the index from being saved, so this was found twice.
		case old.After.Same(e.Before) && !old.Joint && !e.Joint:
			if old.After, old.At = e.After, e.At; old.Before.Same(old.After) {
				old.Path = ""
			}
		default:
			r.Edits = append(r.Edits, e)
		}
	}
	r.Edits = slices.DeleteFunc(r.Edits, func(e edit) bool { return e.Path == "" })
}

// runs joins the edits that continue each other, and drops those that come to
// nothing. The result is in order of path, then of time.
func runs(edits []edit) (deltas []tree.Delta) {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b edit) int { return tree.Compare(a.Path, b.Path) })
	for i, e := range edits {
		samePath := i > 0 && edits[i-1].Path == e.Path
		switch {
		case samePath && e.Joint && edits[i-1].At == e.At:
		case samePath && deltas[len(deltas)-1].After.Same(e.Before):
			deltas[len(deltas)-1].After = e.After
		default:
			deltas = append(deltas, e.Delta)
		}
	}
	return slices.DeleteFunc(deltas, func(d tree.Delta) bool { return d.Before.Same(d.After) })
}

// byPath maps each path to the last of its deltas.
func byPath(deltas []tree.Delta) map[string]tree.Delta {
	known := make(map[string]tree.Delta, len(deltas))
	for _, d := range deltas {
		known[string(d.Path)] = d
	}
	return known
}

// parts are a record's edits by kind, with the last run of each path.
type parts struct {
	all    map[string]tree.Delta
	writes []tree.Delta // those that a user is told of one by one
	git    []tree.Delta // those inside git directories that are no writes
	moves  []tree.Move  // how to rename back what has no copy
	lost   []tree.Text  // paths whose former state has no copy
}

func restorable(e tree.Entry) bool { return e.Skip == tree.Kept || e.Saved != "" }

func (r *record) split() parts {
	deltas := runs(r.Edits)
	p := parts{all: byPath(deltas)}
	deltas = slices.DeleteFunc(deltas, func(d tree.Delta) bool {
		return d != p.all[string(d.Path)] || p.inLeftOutGit(d)
	})
	p.moves = findMoves(deltas)
	moved := map[string]bool{}
	for _, m := range p.moves {
		moved[m.To] = true
	}
	for _, d := range deltas {
		name, before, after := string(d.Path), d.Before, d.After
		gitDir, listed := tree.GitDir(name), true
		lost := !restorable(before) && !before.SameContent(after) && !moved[name]
		switch {
		case before.Kind == tree.Absent && p.isNewObject(d):
			continue
		case before.Kind == tree.Absent:
			listed = after.Skip != tree.Cache && after.Skip != tree.Excluded && after.Skip != tree.Git
		case restorable(before) || before.SameContent(after):
		case before.Skip == tree.Git: // git adds and drops directories for submodules and work trees as it goes
			listed = name == gitDir || path.Dir(name) == gitDir && path.Base(name) != "worktrees"
			lost = lost && listed
		case before.Kind == after.Kind && before.Skip != tree.Large && before.Skip != tree.Object:
			scratch := before.Skip == tree.Cache && strings.Contains(path.Base(name), "cache")
			listed, lost = false, lost && (!scratch || before.Inode != after.Inode)
		}
		inner := gitDir != "" && gitDir != name && before.Skip != tree.Git &&
			(p.cameOrWent(gitDir) || !isGitControl(name))
		if inner && listed {
			p.git, name = append(p.git, d), gitDir
		} else if listed {
			p.writes = append(p.writes, d)
		}
		if lost {
			p.lost = append(p.lost, tree.Text(name))
		}
	}
	return p
}

func isGitControl(name string) bool {
	return workspace.IsGitControl(".git" + name[len(tree.GitDir(name)):])
}

func (p parts) has(path string) bool { return p.all[path].Path != "" }

func (p parts) cameOrWent(dir string) bool {
	d := p.all[dir]
	return (d.Before.Kind == tree.Dir) != (d.After.Kind == tree.Dir)
}

// isNewObject reports whether d adds to the objects of a repository that was there
// before. They stay, since git may have come to rely on them.
func (p parts) isNewObject(d tree.Delta) bool {
	objects := tree.ObjectsDir(string(d.Path))
	return objects != "" && !p.cameOrWent(objects) && (d.After.Skip == tree.Object || d.After.Kind == tree.Dir)
}

// inLeftOutGit reports whether d is inside a git directory that came or went, and of
// which format 1 kept only hooks and config.
func (p parts) inLeftOutGit(d tree.Delta) bool {
	for parent := range tree.Parents(string(d.Path)) {
		if dir := p.all[parent]; (dir.Before.Skip == tree.Git || dir.After.Skip == tree.Git) && p.cameOrWent(parent) {
			return true
		}
	}
	return false
}

// findMoves finds what has no copy but was only renamed, and how to rename it back.
func findMoves(deltas []tree.Delta) (moves []tree.Move) {
	arrived := map[uint64]tree.Delta{}
	for _, d := range deltas {
		if d.After.Kind != tree.Absent && d.Before.Inode != d.After.Inode {
			arrived[d.After.Inode] = d
		}
	}
	for _, d := range deltas {
		was := d.Before
		to, ok := arrived[was.Inode]
		// Inode numbers are reused at once; a rename also keeps the time.
		if ok && !restorable(was) && to.After.Kind == was.Kind && to.After.Mtime == was.Mtime {
			moves = append(moves, tree.Move{From: string(to.Path), To: string(d.Path)})
			delete(arrived, was.Inode)
		}
	}
	return moves
}
