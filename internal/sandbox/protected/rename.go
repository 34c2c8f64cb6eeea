package protected

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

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
		return within([]string{from, to}, path)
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
	return ok && slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool {
		return slices.Contains(workspace.DependencyDirs, name)
	})
}
