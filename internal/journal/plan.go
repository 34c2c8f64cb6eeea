package journal

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// A plan works out how to revert a record, from the index alone.
type plan struct {
	*store
	target *record
	deltas map[string]tree.Delta
	// halfway are paths that an interrupted undo left between their two states.
	halfway map[string]tree.Entry
	// passed and midway are paths that the undo of an overlapping change has taken
	// to their state before the target began, or to one while it ran.
	passed, midway map[string]bool

	want            map[string]tree.Entry
	moves           []tree.Move
	conflicts, left []string
	// keepUncopied says that the call destroyed something that is not kept. What it
	// created and is not kept may be the only copy, as after gzip.
	keepUncopied bool
}

func (s *store) newPlan(r *record) *plan {
	return &plan{
		store: s, target: r, deltas: r.byPath(), want: map[string]tree.Entry{},
		halfway: map[string]tree.Entry{}, passed: map[string]bool{}, midway: map[string]bool{},
	}
}

func (p *plan) now(path string) tree.Entry { return p.index.Get(path) }

func (p *plan) leave(path string) {
	delete(p.want, path)
	p.left = append(p.left, path)
}

// resume takes up from an undo that was interrupted.
func (p *plan) resume(attempt *record) {
	for _, d := range attempt.Deltas {
		path := string(d.Path)
		if d.After.Kind == tree.Absent || d.After.Kind == tree.Dir {
			p.halfway[path] = d.After
		}
		_, written := p.deltas[path]
		if !written && d.Before.Kind == tree.Dir && d.After.Mode == d.Before.Mode|0o700 && d.After.Same(p.now(path)) {
			p.want[path] = d.Before // it was made writable for the undo
		}
	}
}

// follow takes up from the undo of a change that overlapped the target, and so
// may hold some of the same writes.
func (p *plan) follow(other *record) {
	reverted := p.midway
	if other.Time.Before(p.target.Time) {
		reverted = p.passed
	}
	for _, d := range other.Deltas {
		if path := string(d.Path); d.Before.Same(p.now(path)) {
			reverted[path] = true
		}
	}
}

func (p *plan) revertAll(force bool) {
	writes, _ := p.target.split()
	p.left = p.target.change().Unrestorable
	p.keepUncopied = len(p.left) > 0 && !force
	var moved []string
	for _, m := range p.target.moves() {
		from, to, was := p.now(m.From), p.now(m.To), p.deltas[m.To].Before
		switch {
		case to.Kind == was.Kind && to.Inode == was.Inode:
			moved = append(moved, m.To)
		case from.Kind == was.Kind && from.Inode == was.Inode && (to.Kind == tree.Absent || to.Same(p.deltas[m.To].After)):
			p.moves, moved = append(p.moves, m), append(moved, m.From, m.To)
		default:
			p.conflicts = append(p.conflicts, m.From)
		}
	}
	for _, d := range writes {
		if !slices.ContainsFunc(moved, func(m string) bool { return strings.HasPrefix(string(d.Path)+"/", m+"/") }) {
			p.revert(d)
		}
	}
	for _, m := range p.moves {
		if was := p.deltas[m.From].Before; was.Kind != tree.Absent && was.Skip == tree.Kept {
			p.want[m.From] = was // the rename replaced it
		}
	}
	p.complete()
}

func (p *plan) revert(d tree.Delta) {
	path, now := string(d.Path), p.now(string(d.Path))
	if now.Same(d.Before) || p.passed[path] {
		return
	}
	if d.Before.Skip != tree.Kept && !d.Before.SameContent(now) {
		p.leave(path)
		return
	}
	// A directory's content is judged path by path, whether or not it is kept now.
	sameDir := now.Kind == tree.Dir && d.After.Kind == tree.Dir && now.Mode == d.After.Mode
	if half, ok := p.halfway[path]; !now.Same(d.After) && !sameDir && !p.midway[path] && (!ok || !half.Same(now)) {
		p.conflicts = append(p.conflicts, path)
	}
	if p.keepUncopied && d.Before.Kind == tree.Absent && now.Kind == tree.File && now.Skip != tree.Kept {
		p.leave(path)
		return
	}
	p.want[path] = d.Before
}

// complete deals with what stands in the way of the wanted states.
func (p *plan) complete() {
	for _, m := range p.moves {
		p.needDirs(m.To)
	}
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		want := p.want[path]
		if want.Kind != tree.Absent {
			p.needDirs(path)
		}
		if want.Kind != tree.Dir && p.now(path).Kind == tree.Dir {
			p.empty(path, want.Kind != tree.Absent)
		}
	}
}

// needDirs sees to it that everything above path is a directory.
func (p *plan) needDirs(path string) {
	for parent := range tree.Parents(path) {
		if p.want[parent].Kind == tree.Dir || p.now(parent).Kind == tree.Dir {
			return
		}
		p.conflicts = append(p.conflicts, parent)
		dir := p.now(".")
		if was := p.deltas[parent].Before; was.Kind == tree.Dir {
			dir = was
		}
		p.want[parent] = dir
	}
}

// empty plans for what is in a directory that is to go. Caches go with it. Other
// people's files keep it in place, and are a conflict if its name is needed.
func (p *plan) empty(dir string, needed bool) {
	if p.keepUncopied && p.now(dir).Skip == tree.Cache {
		p.leave(dir)
	}
	for path, e := range p.index.Beneath(dir) {
		if _, planned := p.want[path]; planned || p.movesAway(path) {
			continue
		}
		if e.Skip == tree.Cache && !p.keepUncopied {
			p.want[path] = tree.Entry{}
		} else if needed {
			p.conflicts = append(p.conflicts, path)
			if e.Skip == tree.Kept && !strings.Contains(path, "/.git/") {
				p.want[path] = tree.Entry{}
			}
		}
	}
}

func (p *plan) movesAway(path string) bool {
	return slices.ContainsFunc(p.moves, func(m tree.Move) bool { return strings.HasPrefix(path+"/", m.From+"/") })
}

func (p *plan) restore(id string) *tree.Restore {
	r := &tree.Restore{Root: p.config.Root, Store: p.blobs, Temp: tempName(id), Moves: p.moves}
	for path, want := range p.want {
		step := tree.Delta{Path: tree.Text(path), After: want}
		if !p.movesAway(path) {
			step.Before = p.now(path)
		}
		r.Steps = append(r.Steps, step)
	}
	return r
}
