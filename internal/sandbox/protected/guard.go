package protected

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// recheckEvery is how long a Guard trusts what it read of git's config.
const recheckEvery = 5 * time.Millisecond

// Permits are what a person has allowed one call.
type Permits struct {
	// Paths may be changed, with all beneath them.
	Paths []string
	// GitConfig lets it write git's config, and Repository anything in a git directory.
	GitConfig, Repository bool
}

// A Guard judges the file calls of one command by name, so it also covers a file that
// does not exist yet or was just replaced. It is not safe for concurrent use.
//
// Protected names hold at any depth, but whole projects may come and go below the
// root: see [Guard.mayBring] and [Guard.mayTake].
type Guard struct {
	Permits
	// BeforeWrite hears of the changes that the guard makes in a command's place.
	BeforeWrite func(*intercept.File)
	// Own reports whether commands created a file that its name would hide.
	Own func(path string) bool
	// Brought lists the protected files that came with new directories.
	Brought []string

	tracker    *Tracker
	layout     *workspace.Layout
	hidden     []string
	hardLinked func() bool // a hidden file has another name

	targets []workspace.Unit
	checked time.Time
	allowed map[string]bool // the paths of the units that the call was let change
	fresh   map[string]bool // whether a directory was empty when the call first added to it
	moves   []move
}

type move struct{ from, to string }

// Origin returns where path was before the call moved the directories around it.
func (g *Guard) Origin(path string) string {
	for _, m := range slices.Backward(g.moves) {
		if rest, ok := workspace.Rel(m.to, path); ok {
			path = filepath.Join(m.from, rest)
		}
	}
	return path
}

// Guard returns a guard for a call with the given layout. hidden are paths that stay
// hidden whatever their names.
func (t *Tracker) Guard(layout *workspace.Layout, hidden []string, permits Permits) *Guard {
	return &Guard{
		Permits: permits, tracker: t, layout: layout, hidden: hidden,
		hardLinked: sync.OnceValue(func() bool { return slices.ContainsFunc(hidden, hasHardLinks) }),
		allowed:    map[string]bool{}, fresh: map[string]bool{},
	}
}

// A Denial is a change that a Guard refuses.
type Denial struct {
	// Path is the file that was to change.
	Path string
	// Hidden is set for a hidden file, and Outside for one outside the workspace.
	Hidden, Outside bool
	// Needs lists the paths that a person must permit. If it is empty, nobody can.
	Needs []string
	// Change shows the lines that were to be added and removed, if that is known.
	Change string
}

func (d *Denial) Error() string { return d.Path + " is protected" }

// Hides reports whether a call is on a hidden file.
func (g *Guard) Hides(f *intercept.File) bool {
	return g.hides(f.Path) || isHardLink(f) && sameAsAny(f.Path, g.hidden) != ""
}

// Ignores reports whether an open for reading is known to reach no file that is hidden or holds
// secrets, without resolving its path. It knows nothing of the layout's own hidden paths.
func (g *Guard) Ignores(name string, follow bool) bool {
	base := filepath.Base(name)
	sameName := func(path string) bool { return filepath.Base(path) == base }
	if workspace.MayHoldSecrets(base) || slices.ContainsFunc(g.hidden, sameName) || g.hardLinked() {
		return false
	}
	// Commands can make no symlinks where they can only read.
	return !follow || filepath.IsAbs(name) && name == filepath.Clean(name) && !workspace.Within("/proc", name) &&
		g.layout.AccessResolved(name) == workspace.Readable
}

func (g *Guard) hides(path string) bool { return g.access(path) == workspace.Hidden }

func (g *Guard) access(path string) workspace.Access {
	access := g.layout.AccessResolved(path)
	switch {
	case access != workspace.Hidden && !workspace.WithinAny(g.hidden, path):
		return access
	case g.Own(path):
		return workspace.Writable
	}
	return workspace.Hidden
}

// Check judges a change, as an [intercept.Handler] does. It refuses with a [*Denial].
func (g *Guard) Check(f *intercept.File) error {
	if f.Creates() {
		g.noteCreation(f.Path)
	}
	switch f.Op {
	case intercept.Rename:
		err := g.checkRename(f)
		if err == nil && workspace.IsDir(f.From) {
			g.moves = append(g.moves, move{f.From, f.Path})
		}
		return err
	case intercept.Link: // the new name would be a way to the old file
		if d := g.deny(f, f.From, change); d != nil {
			return d
		}
	}
	action := change
	if f.Op == intercept.Remove {
		action = take
	}
	d := g.deny(f, f.Path, action)
	if d == nil && isHardLink(f) && action == change {
		g.tracker.mu.Lock()
		mounted := g.tracker.last.paths()
		g.tracker.mu.Unlock()
		if other := sameAsAny(f.Path, mounted); other != "" {
			d = g.deny(f, other, change)
		}
	}
	// A call that would fail anyway needs no refusal, and mkdir -p counts on its error.
	switch {
	case d == nil:
		return nil
	case !f.Exists && !f.Creates():
		return syscall.ENOENT
	case f.Exists && (f.Op == intercept.Mkdir || f.Op == intercept.Write && f.Flags&os.O_EXCL != 0) && !isUnpacker(f):
		return syscall.EEXIST
	}
	return d
}

// An action is what a call does to one name.
type action int

const (
	change action = iota // create or modify
	take                 // remove, or move away
)

// deny returns nil if f may act on path.
func (g *Guard) deny(f *intercept.File, path string, a action) *Denial {
	access := g.access(path)
	// Packages ship .env files, and builds copy them. They go when a tool clears its directory.
	clears := f.Op == intercept.Remove && inDependency(g.layout.Root(), filepath.Dir(path)) && !g.layout.Concealed(path)
	if access == workspace.Hidden && !clears {
		return &Denial{Path: path, Hidden: true}
	}
	unit, ok := g.Unit(path)
	if !ok {
		unit, ok = g.redirects(f, path)
	}
	switch {
	case !ok && access != workspace.Protected:
		return nil
	case unit.Project == "":
		return &Denial{Path: path}
	case g.Permitted(path), g.isGitsOwn(f, path, unit, a),
		a == change && g.mayBring(f, unit), a == take && g.mayTake(f, unit):
		g.allowed[unit.Path] = true
		return nil
	}
	return &Denial{Path: path, Needs: needs(unit)}
}

// needs returns what a person must permit for a change to unit. Whoever makes a repository
// makes both its config and its hooks, which is then one question.
func needs(unit workspace.Unit) []string {
	dir := filepath.Dir(unit.Path)
	both := []string{filepath.Join(dir, "config"), filepath.Join(dir, "hooks")}
	if filepath.Base(dir) == ".git" && slices.Contains(both, unit.Path) && !slices.ContainsFunc(both, workspace.Exists) {
		return both
	}
	return []string{unit.Path}
}

// Unit returns what protects a resolved path: its name, or what points to it.
func (g *Guard) Unit(path string) (workspace.Unit, bool) {
	if unit, ok := g.layout.Unit(path); ok {
		return unit, true
	}
	t := g.tracker
	if inside, ok := workspace.Rel(t.linked, path); ok {
		if unit, ok := workspace.UnitAt("", ".git/"+inside); ok {
			unit.Path = strings.Replace(unit.Path, ".git", t.linked, 1)
			unit.Project = cmp.Or(strings.Replace(unit.Project, ".git", t.linked, 1), g.layout.Root())
			return unit, true
		}
	}
	if time.Since(g.checked) > recheckEvery {
		g.targets, g.checked = t.currentTargets(), time.Now()
	}
	for _, target := range g.targets {
		if workspace.Within(target.Path, path) {
			return target, true
		}
	}
	return workspace.Unit{}, false
}

// redirects returns a unit for an entry that decides where protected paths lead: a
// .git file, or a symlink in place of a directory above one.
func (g *Guard) redirects(f *intercept.File, path string) (workspace.Unit, bool) {
	name, anchor := filepath.Base(path), ""
	if beneath := workspace.NamesBeneath(name); beneath != nil {
		anchor = filepath.Join(path, beneath[0])
	} else if f.Op != intercept.Write && f.Op != intercept.Mkdir && f.Op != intercept.Chmod {
		anchor = g.anchorBeneath(path)
	}
	if anchor == "" {
		return workspace.Unit{}, false
	}
	kind := f.Type
	switch f.Op {
	case intercept.Mkdir:
		kind = fs.ModeDir
	case intercept.Symlink:
		kind = fs.ModeSymlink
	case intercept.Rename, intercept.Link:
		if info, err := os.Lstat(f.From); err == nil && f.Type != fs.ModeSymlink {
			kind = info.Mode().Type()
		}
	}
	unit, ok := g.Unit(anchor)
	unit.Path = path
	return unit, ok && (kind == fs.ModeSymlink || kind != fs.ModeDir && strings.EqualFold(name, ".git"))
}

// anchorBeneath returns a path beneath dir that is protected by its place, or "".
func (g *Guard) anchorBeneath(dir string) string {
	for _, target := range g.targets {
		if workspace.Within(dir, target.Path) {
			return target.Path
		}
	}
	for _, path := range g.layout.Named() {
		if workspace.Within(dir, path) && g.layout.Protected(path) {
			return path
		}
	}
	return ""
}

// Permitted reports whether a person has let the call change a path.
func (g *Guard) Permitted(path string) bool {
	inGit := strings.Contains(path+"/", "/.git/") || workspace.Within(g.tracker.linked, path)
	return workspace.WithinAny(g.Paths, path) || g.Repository && inGit ||
		g.GitConfig && (isGitConfig(path) || filepath.Base(path) == ".gitmodules")
}

// Allowed reports whether the call was let change a protected file or directory.
func (g *Guard) Allowed(path string) bool { return g.allowed[path] || g.Permitted(path) }

func isHardLink(f *intercept.File) bool { return f.Links > 1 && f.Type.IsRegular() }

// sameAsAny returns the one of paths that is a hard link to file, or "".
func sameAsAny(file string, paths []string) string {
	info, _ := os.Lstat(file)
	for _, path := range paths {
		if other, err := os.Lstat(path); err == nil && path != file && os.SameFile(info, other) {
			return path
		}
	}
	return ""
}
