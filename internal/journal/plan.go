package journal

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// A plan works out how to revert a record, from the index alone.
type plan struct {
	*Journal
	target *record
	parts  parts
	// edits are those of the target and of the changes that wrote while it did, by path, newest first.
	edits         map[string][]knownEdit
	overlapsInGit bool
	later         []*record // the calls that ended after the target began, and are not undone
	// attempted are the states in which an interrupted undo left paths.
	attempted map[string]tree.Entry
	resumed   bool

	want      map[string]tree.Entry
	moves     []tree.Move
	conflicts map[string]bool
	gitMoved  bool
	left      []tree.Text      // what cannot be reverted
	partial   map[string]reach // what is not reverted all the way
	// groups maps files that are reverted together or not at all to a common key.
	groups     map[string]string
	leftGroups map[string]bool
	// keepUncopied says that the call destroyed something that has no copy. A large
	// file that it created may hold the same data, as after gzip, and so stays.
	keepUncopied bool
}

type knownEdit struct {
	edit
	own      bool
	undoneAt int64 // when its change was undone, if it is
}

func (j *Journal) newPlan(r *record) *plan {
	p := &plan{
		Journal: j, target: r, parts: r.split(), edits: map[string][]knownEdit{}, attempted: map[string]tree.Entry{},
		want: map[string]tree.Entry{}, conflicts: map[string]bool{}, partial: map[string]reach{},
		groups: map[string]string{}, leftGroups: map[string]bool{},
	}
	p.include(r, 0)
	return p
}

// include adds the edits of the target, and after that of a change that overlapped it.
func (p *plan) include(r *record, undoneAt int64) {
	for _, e := range slices.Backward(r.Edits) {
		path := string(e.Path)
		p.edits[path] = append(p.edits[path], knownEdit{e, r == p.target, undoneAt})
		slices.SortStableFunc(p.edits[path], func(a, b knownEdit) int { return cmp.Compare(b.At, a.At) })
	}
	p.overlapsInGit = p.overlapsInGit || r != p.target && r.Refs != ""
}

// resume takes up from an undo that was interrupted.
func (p *plan) resume(attempt *record) {
	p.resumed = true
	for path, d := range byPath(runs(attempt.Edits)) {
		p.attempted[path] = d.After
		_, written := p.parts.all[path]
		if !written && d.Before.Kind == tree.Dir && d.After.Mode == d.Before.Mode|0o700 && d.After.Same(p.now(path)) {
			p.want[path] = d.Before // it was made writable for the undo
		}
	}
}

func (p *plan) now(path string) tree.Entry { return p.index.Get(path) }

// oldest returns the target's first edit of a path, or nil.
func (p *plan) oldest(path string) *edit {
	for _, e := range slices.Backward(p.edits[path]) {
		if e.own {
			return &e.edit
		}
	}
	return nil
}

// alike is like Same, but also takes a large file's restored copy for the file, and
// ignores what a directory holds.
func alike(a, b tree.Entry) bool {
	return a.Same(b) || a.Mode == b.Mode && (a.Kind == tree.Dir || a.Skip == tree.Large && b.Skip == tree.Large) &&
		a.Holds(b)
}

// reach says how far back a path can be taken.
type reach int

const (
	nowhere     reach = iota // it has changed since
	toUserEdit               // the user changed it between two of the target's edits
	toOtherEdit              // an overlapping change did, and its undo will go further
	toStart
)

// trace follows a path back from its present state: through the target's edits, and
// through those that the undo of an overlapping change had to leave beneath them.
func (p *plan) trace(path string) (tree.Entry, reach) {
	now, oldest := p.now(path), p.oldest(path)
	state, at, stop := now, int64(math.MaxInt64), nowhere
	for _, e := range p.edits[path] {
		if e.At >= at || !alike(state, e.After) {
			continue
		}
		if e.own || e.undoneAt > at {
			state, at, stop = e.Before, e.At, toUserEdit
		} else if e.undoneAt == 0 && !e.Before.Same(e.After) {
			stop = toOtherEdit
			break
		}
	}
	if oldest == nil || at <= oldest.At || alike(state, oldest.Before) {
		return state, toStart
	}
	for _, e := range p.edits[path] {
		switch {
		case stop != nowhere || e.undoneAt == 0 || !alike(now, e.Before):
		case e.At <= oldest.At: // the undo of a change with the same edit has gone past it
			return now, toStart
		case p.target.Wrote == 0: // in format 1, overlapping changes list each other's writes
			return oldest.Before, toStart
		}
	}
	return state, stop
}

func (p *plan) revertAll(force bool) {
	p.left = slices.Concat(p.parts.lost, p.target.Left)
	p.keepUncopied = len(p.left) > 0 && !force
	moved := map[string]bool{}
	isAt := func(now, was tree.Entry) bool {
		return now.Kind == was.Kind && now.Inode == was.Inode || was.Kind == tree.File && now.Holds(was)
	}
	for _, m := range p.parts.moves {
		to, d := p.now(m.To), p.parts.all[m.To]
		switch {
		case to.Kind == d.Before.Kind && to.Inode == d.Before.Inode:
			moved[m.To] = true
		case isAt(p.now(m.From), d.Before) && (to.Kind == tree.Absent || alike(to, d.After)):
			p.moves, moved[m.From], moved[m.To] = append(p.moves, m), true, true
		default:
			p.conflicts[m.From] = true
		}
	}
	for _, d := range slices.Concat(p.parts.writes, p.parts.git) {
		if !covers(moved, string(d.Path)) {
			p.revert(d)
		}
	}
	for _, m := range p.moves {
		if was := p.parts.all[m.From].Before; was.Kind != tree.Absent && restorable(was) {
			p.want[m.From] = was // the rename replaced it
		}
	}
	p.revertDatabases()
	p.complete()
	p.revertGit()
	maps.DeleteFunc(p.conflicts, func(_ string, conflict bool) bool { return !conflict })
}

// covers reports whether paths has path or a directory above it.
func covers(paths map[string]bool, path string) bool {
	for ; len(paths) > 0 && path != ""; path, _ = tree.Split(path) {
		if paths[path] {
			return true
		}
	}
	return false
}

func (p *plan) revert(d tree.Delta) {
	path, now := string(d.Path), p.now(string(d.Path))
	want, reach := p.trace(path)
	attempt, attempted := p.attempted[path]
	switch attempted = attempted && attempt.Same(now); {
	case reach == toUserEdit || reach == toOtherEdit:
		p.partial[path] = reach
	case reach == toStart:
	case alike(now, d.Before), attempted && now.Kind != tree.Absent && now.Kind != tree.Dir:
		return
	default:
		want, p.conflicts[path] = d.Before, !attempted && (restorable(d.Before) || d.Before.SameContent(now))
	}
	if p.keepUncopied && want.Kind == tree.Absent && now.Skip == tree.Large {
		p.leave(path)
	} else if !want.Same(now) {
		p.set(path, want)
	}
}

func (p *plan) set(path string, want tree.Entry) {
	if p.want[path] = want; !restorable(want) && !want.SameContent(p.now(path)) {
		p.leave(path)
	}
}

// leave gives up on a path, and on all that belongs with it.
func (p *plan) leave(path string) {
	delete(p.want, path)
	p.moves = slices.DeleteFunc(p.moves, func(m tree.Move) bool { return m.To == path })
	p.left = append(p.left, tree.Text(path))
}

// leaveGroups gives up on the groups of which a member is left.
func (p *plan) leaveGroups() {
	for _, path := range p.left {
		if group, ok := p.groups[string(path)]; ok {
			p.leftGroups[group] = true
		}
	}
	isLeft := func(path string) bool { return p.leftGroups[p.groups[path]] }
	p.moves = slices.DeleteFunc(p.moves, func(m tree.Move) bool { return isLeft(m.From) || isLeft(m.To) })
	p.left = slices.DeleteFunc(p.left, func(path tree.Text) bool { return isLeft(string(path)) })
	for path := range p.groups {
		if isLeft(path) && (p.oldest(path) != nil || p.now(path).Kind != tree.Absent) {
			delete(p.want, path)
			delete(p.partial, path)
			p.left = append(p.left, tree.Text(cmp.Or(tree.GitDir(path), path)))
		}
	}
}

// complete deals with what stands in the way of the wanted states.
func (p *plan) complete() {
	leaving := p.movingAway()
	for _, m := range p.moves {
		p.needDirs(m.To)
	}
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		if p.want[path].Kind != tree.Absent {
			p.needDirs(path)
		} else {
			p.removeLeftoverDirs(path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		if want := p.want[path]; want.Kind != tree.Dir && p.now(path).Kind == tree.Dir {
			p.empty(path, want.Kind != tree.Absent, leaving)
		}
	}
}

// needDirs sees to it that everything above path is a directory.
func (p *plan) needDirs(path string) {
	for parent := range tree.Parents(path) {
		if p.want[parent].Kind == tree.Dir || p.now(parent).Kind == tree.Dir {
			return
		}
		dir, conflict := p.now("."), true
		for _, e := range p.edits[parent] {
			if e.Before.Kind == tree.Dir { // if an overlapping change removed it, that is no conflict
				dir, conflict = e.Before, e.own || p.now(parent).Kind != tree.Absent
			}
		}
		p.want[parent], p.conflicts[parent] = dir, conflict
	}
}

// removeLeftoverDirs removes the directories above path that an overlapping change
// created, and whose undo had to leave them for the target's files.
func (p *plan) removeLeftoverDirs(path string) {
	for parent := range tree.Parents(path) {
		if _, planned := p.want[parent]; planned || !slices.ContainsFunc(p.edits[parent], func(e knownEdit) bool {
			return e.undoneAt != 0 && e.Before.Kind == tree.Absent && e.After.Same(p.now(parent))
		}) {
			return
		}
		p.want[parent] = tree.Entry{}
	}
}

// empty plans for what is in a directory that is to go. Caches go with it, and so do
// the objects that undone changes have left in a new repository. Other people's files
// keep it in place, and are a conflict if its name is needed.
func (p *plan) empty(dir string, needed bool, leaving map[string]bool) {
	if p.keepUncopied && p.now(dir).Skip == tree.Cache {
		p.leave(dir)
	}
	for name := range p.index.Names(dir) {
		path := dir + "/" + name
		if _, planned := p.want[path]; leaving[path] || planned && !needed {
			continue
		} else if !planned && p.now(path).Skip == tree.Cache && !p.keepUncopied {
			p.want[path] = tree.Entry{}
		} else if objects := tree.ObjectsDir(path); !planned && objects != "" && p.parts.cameOrWent(objects) {
			p.want[path], p.groups[path] = tree.Entry{}, gitGroup
			p.empty(path, false, leaving)
		} else if !planned && needed {
			p.conflicts[path], p.want[path] = true, tree.Entry{}
		}
		if needed {
			p.empty(path, true, leaving)
		}
	}
}

func (p *plan) movingAway() map[string]bool {
	sources := map[string]bool{}
	for _, m := range p.moves {
		sources[m.From] = true
	}
	return sources
}

func (p *plan) restore(id string) *tree.Restore {
	r := &tree.Restore{Root: p.root, Store: p.blobs, Saved: p.path("files"), Temp: tempName(id), Moves: p.moves}
	leaving := p.movingAway()
	for path, want := range p.want {
		step := tree.Delta{Path: tree.Text(path), After: want}
		if !covers(leaving, path) {
			step.Before = p.now(path)
		}
		r.Steps = append(r.Steps, step)
	}
	return r
}
