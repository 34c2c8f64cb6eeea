package protected

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

var (
	// unpackers write a whole tree, which is broken if a file of it is refused.
	unpackers = []string{"git", "tar", "gtar", "bsdtar", "unzip", "7z", "7za", "7zz", "cpio", "jar"}
	// copiers may be bringing a whole tree.
	copiers = []string{"cp", "mv", "rsync", "go", "cargo", "cmake"}
)

// A history says what commands have done with the protected files of a project, if anything.
type history int

const (
	brought history = iota + 1 // they came with the directory
	taken                      // they were the user's, and left with it
)

func program(argv []string) string { return filepath.Base(argv[0]) }

func isUnpacker(f *intercept.File) bool { return slices.Contains(unpackers, program(f.Argv())) }

// NeedsAll reports whether p would leave its work half done if one change were refused.
func NeedsAll(p intercept.Process) bool {
	argv := p.Argv()
	return slices.Contains(unpackers, program(argv)) && (program(argv) != "git" || !slices.Contains(argv, "config"))
}

// noteCreation notes whether path is the first entry of its directory.
func (g *Guard) noteCreation(path string) {
	dir := filepath.Dir(path)
	if _, known := g.fresh[dir]; known || !g.belowRoot(dir) || g.isFresh(dir) {
		return
	}
	if d, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, err = d.Readdirnames(1)
		g.fresh[dir] = errors.Is(err, io.EOF)
		_ = d.Close()
	}
}

func (g *Guard) belowRoot(dir string) bool {
	root, linked := g.layout.Root(), g.tracker.linked
	return dir != root && workspace.Within(root, dir) || dir != linked && workspace.Within(linked, dir)
}

// isFresh reports whether all in dir came with this call.
func (g *Guard) isFresh(dir string) bool {
	for ; g.belowRoot(dir); dir = filepath.Dir(dir) {
		if g.fresh[dir] {
			return true
		}
	}
	return false
}

// mayBring reports whether a protected file is arriving with a whole project, as in
// a clone. Nothing runs it until someone chooses to open that new directory. It is
// false where the user's own project was, and for a command that names the file.
func (g *Guard) mayBring(f *intercept.File, unit workspace.Unit) bool {
	argv := f.Argv()
	carries := slices.Contains(unpackers, program(argv)) || slices.Contains(copiers, program(argv))
	if !carries || !g.isFresh(unit.Project) ||
		slices.ContainsFunc(operands(f, argv), func(path string) bool { return workspace.Within(unit.Path, path) }) {
		return false
	}
	// Editors and prompts run git in a repository that nobody has opened. So its config and
	// hooks must be git's own, or copies of those that are protected already.
	root, inGit := g.layout.Root(), strings.Contains(unit.Path+"/", "/.git/")
	unprotected := func(path string) bool {
		path = workspace.Resolve(path)
		return !workspace.Within(root, path) || inDependency(root, path)
	}
	if inGit && program(argv) != "git" && (isUnpacker(f) || slices.ContainsFunc(operands(f, argv), unprotected)) {
		return false
	}
	t := g.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.projects[unit.Project] == taken {
		return false
	}
	t.projects[unit.Project] = brought
	if !inGit && !slices.Contains(g.Brought, unit.Path) {
		g.Brought = append(g.Brought, unit.Path)
	}
	return true
}

// mayTake reports whether a protected file is leaving with its whole project: one that
// commands brought, or that the command names, as rm -r does.
func (g *Guard) mayTake(f *intercept.File, unit workspace.Unit) bool {
	t := g.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	wasBrought := t.projects[unit.Project] == brought
	if wasBrought && !isUnpacker(f) || g.isFresh(unit.Project) {
		return true
	}
	named := slices.ContainsFunc(operands(f, f.Argv()), func(path string) bool {
		return g.belowRoot(path) && workspace.Within(path, unit.Project)
	})
	if named && !wasBrought {
		t.projects[unit.Project] = taken
	}
	return named
}

// move notes that a project is renamed. It is false if one that commands brought would
// take the place of the user's.
func (t *Tracker) move(from, to string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.projects[from] != brought {
		t.projects[from] = taken
		return true
	}
	t.projects[to] = cmp.Or(t.projects[to], brought)
	return t.projects[to] == brought
}

// operands returns a command's arguments as paths, but for those that only say where it works.
func operands(f *intercept.File, argv []string) (paths []string) {
	dir := f.Dir()
	for i, arg := range argv[1:] {
		if argv[i] != "-C" && argv[i] != "-d" && arg != "." {
			paths = append(paths, workspace.Abs(dir, arg))
		}
	}
	return paths
}

func (g *Guard) checkRename(f *intercept.File) error {
	d := g.denyMove(f, f.From, f.Path, !f.Exists)
	if d == nil && f.Flags&intercept.RenameExchange != 0 {
		d = g.denyMove(f, f.Path, f.From, false)
	}
	switch {
	case d == nil:
		return nil
	case d.Path == f.Path && d.Needs != nil && f.Flags == 0:
		return g.replace(f, d)
	}
	return d
}

// denyMove judges a rename by what it does to each name beneath from.
func (g *Guard) denyMove(f *intercept.File, from, to string, isNew bool) (d *Denial) {
	if d = g.deny(f, to, change); d == nil {
		d = g.deny(f, from, take)
	}
	root := g.layout.Root()
	anchored := slices.ContainsFunc(g.layout.Named(), func(path string) bool {
		return workspace.WithinAny([]string{from, to}, path)
	})
	inFrom, inTo := workspace.Within(root, from), workspace.Within(root, to)
	if d != nil || !anchored && (!inFrom && !inTo || inDependency(root, from) && inDependency(root, to)) {
		return d
	}
	// Otherwise a directory that cannot be listed keeps the names that it has.
	mustList := anchored || inFrom != inTo ||
		workspace.NamesBeneath(filepath.Base(from)) != nil || workspace.NamesBeneath(filepath.Base(to)) != nil
	_ = filepath.WalkDir(from, func(old string, entry fs.DirEntry, err error) error {
		moved := to + old[len(from):]
		switch {
		case os.IsPermission(err) && mustList:
			d = &Denial{Path: old}
		case err != nil:
			return nil
		case old != from:
			d = g.denyCarried(f, from, old, moved)
		case entry.IsDir() && isNew:
			g.fresh[to] = true
		}
		switch {
		case d != nil:
			return fs.SkipAll
		case old != from && entry.IsDir() &&
			(strings.HasSuffix(old, "/.git/objects") || inDependency(root, old) && inDependency(root, moved)):
			return fs.SkipDir
		}
		return nil
	})
	return d
}

// denyCarried judges the move of old, which goes along with the directory from.
func (g *Guard) denyCarried(f *intercept.File, from, old, moved string) (d *Denial) {
	if g.layout.Concealed(old) != g.layout.Concealed(moved) ||
		!workspace.Within(g.layout.Root(), moved) && g.hides(old) {
		return &Denial{Path: old, Hidden: true}
	}
	was, wasProtected := g.Unit(old)
	now, isProtected := g.Unit(moved)
	if wasProtected && isProtected && workspace.Within(from, was.Project) && g.tracker.move(was.Project, now.Project) {
		g.allowed[now.Path] = true // a whole project moves, and its tools find the same files
		return nil
	}
	if wasProtected {
		d = g.deny(f, old, take)
	}
	if d == nil && isProtected {
		d = g.deny(f, moved, change)
	}
	return d
}

func inDependency(root, path string) bool {
	rel, ok := workspace.Rel(root, path)
	return ok && workspace.HasPart(rel, workspace.DependencyDirs)
}
