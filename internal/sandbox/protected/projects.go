package protected

import (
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
	return dir != root && workspace.Within(root, dir) || linked != "" && dir != linked && workspace.Within(linked, dir)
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
	if brought, known := t.projects[unit.Project]; known && !brought {
		return false
	}
	t.projects[unit.Project] = true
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
	if t.projects[unit.Project] && !isUnpacker(f) || g.isFresh(unit.Project) {
		return true
	}
	if !slices.ContainsFunc(operands(f, f.Argv()), func(path string) bool {
		return g.belowRoot(path) && workspace.Within(path, unit.Project)
	}) {
		return false
	}
	if !t.projects[unit.Project] {
		t.projects[unit.Project] = false
	}
	return true
}

// move notes that a project is renamed. It is false if one that commands brought would
// take the place of the user's.
func (t *Tracker) move(from, to string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	brought := t.projects[from]
	if wasBrought, known := t.projects[to]; known && !wasBrought && brought {
		return false
	}
	if t.projects[from] = brought; brought {
		t.projects[to] = true
	}
	return true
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
	if d := g.deny(f, to, change); d != nil {
		return d
	}
	if d := g.deny(f, from, take); d != nil {
		return d
	}
	root := g.layout.Root()
	anchored := slices.ContainsFunc(g.layout.Named(), func(path string) bool {
		return workspace.WithinAny([]string{from, to}, path)
	})
	inFrom, inTo := workspace.Within(root, from), workspace.Within(root, to)
	if !anchored && (!inFrom && !inTo || inDependency(root, from) && inDependency(root, to)) {
		return nil
	}
	// Otherwise a directory that cannot be listed keeps the names that it has.
	mustList := anchored || inFrom != inTo ||
		workspace.NamesBeneath(filepath.Base(from)) != nil || workspace.NamesBeneath(filepath.Base(to)) != nil
	_ = filepath.WalkDir(from, func(old string, entry fs.DirEntry, err error) error {
		switch {
		case os.IsPermission(err) && mustList:
			d = &Denial{Path: old}
			return fs.SkipAll
		case err != nil:
			return nil
		case old == from:
			if entry.IsDir() && isNew {
				g.fresh[to] = true
			}
			return nil
		}
		moved := to + old[len(from):]
		was, wasProtected := g.Unit(old)
		now, isProtected := g.Unit(moved)
		switch {
		case g.layout.Concealed(old) != g.layout.Concealed(moved), !inTo && g.hides(old):
			d = &Denial{Path: old, Hidden: true}
		case wasProtected && workspace.Within(from, was.Project) && isProtected &&
			g.tracker.move(was.Project, now.Project):
			g.allowed[now.Path] = true // a whole project moves, and its tools find the same files
		case wasProtected:
			if d = g.deny(f, old, take); d == nil && isProtected {
				d = g.deny(f, moved, change)
			}
		case isProtected:
			d = g.deny(f, moved, change)
		}
		switch {
		case d != nil:
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == "objects" && filepath.Base(filepath.Dir(old)) == ".git" ||
			inDependency(root, old) && inDependency(root, moved)):
			return fs.SkipDir
		}
		return nil
	})
	return d
}

func inDependency(root, path string) bool {
	rel, ok := workspace.Rel(root, path)
	return ok && workspace.HasPart(rel, workspace.DependencyDirs)
}
