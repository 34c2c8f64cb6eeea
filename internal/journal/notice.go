package journal

import (
	"context"
	"math/bits"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// Notice records that the call is about to change a path, in a way that survives SIGKILL.
// The system call must wait until it returns. That is at once, unless the user has
// changed the path since the last scan or a large file has to be copied.
func (r *Recording) Notice(n *intercept.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path, inside := r.root.Rel(n.Path)
	from, fromInside := r.root.Rel(n.From)
	fromInside = fromInside && (n.Op == intercept.Rename || n.Op == intercept.Link)
	if r.ended || !inside && !fromInside {
		return
	}
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if r.store == nil && r.lockedInTurn(context.Background(), func(*store) error { return nil }) != nil {
		r.uncertain = true
		return
	}
	if fromInside && (n.Op == intercept.Link || r.root.Stat(from).Shared) && tree.GitDir(from) == "" {
		inode := r.root.Stat(from).Inode
		if r.links[inode] = append(r.namesOf(inode), from); inside {
			r.links[inode] = append(r.links[inode], path)
		}
	}
	paths := []string{path}
	switch {
	case n.Op == intercept.Rename:
		r.rename(n)
		return
	case !inside:
		return
	case n.Links > 1 && n.Type.IsRegular() && n.Op != intercept.Remove && tree.GitDir(path) == "":
		inode := r.root.Stat(path).Inode
		paths = append(paths, r.namesOf(inode)...) // the change shows under each
		paths = slices.DeleteFunc(paths, func(name string) bool { return r.root.Stat(name).Inode != inode })
	}
	inPlace := n.Op == intercept.Write || n.Op == intercept.Truncate
	destroys := inPlace || n.Op == intercept.Remove
	for _, path := range paths {
		if path = r.prepare(path, destroys, 0); destroys {
			r.save(r.endangered(path, false), inPlace)
		}
		var flags claimFlags
		if _, ours := r.open[path]; !ours && n.Exists && n.Op == intercept.Write && n.Flags&os.O_RDWR != 0 {
			if open, _ := r.root.OpenForWriting(path); open {
				flags = contended
			}
		}
		r.claim(path, n.PID, flags)
	}
}

// rename is Notice for a rename, of which one end may be outside the workspace.
func (r *Recording) rename(n *intercept.File) {
	var flags claimFlags
	if isDir(n.From) || isDir(n.Path) { // the two may be swapped
		flags = recursive
	}
	to, toInside := r.root.Rel(n.Path)
	from, fromInside := r.root.Rel(n.From)
	claims := map[string]claimFlags{}
	if toInside {
		visible := r.prepare(to, true, flags)
		r.save(r.endangered(visible, false), false)
		if claims[visible] = 0; visible == to {
			claims[to] = flags
		}
	}
	if fromInside {
		visible := r.prepare(from, true, flags)
		if claims[visible] = 0; visible == from {
			claims[from] = flags
			// What stays in view can be renamed back, but may be removed under its new name.
			moving := r.endangered(from, true)
			for _, f := range moving {
				r.renamed[savedName(f.path, f.entry)] = true
			}
			if top, _ := r.leftOut(to); !toInside || top != "" || tree.GitDir(from) != "" {
				r.save(moving, false)
			}
		}
	}
	if claims[from]&claims[to] != 0 {
		for old := range r.open {
			if old != from && tree.Within(from, old) { // it may be written on through its descriptor
				claims[to+old[len(from):]] = 0
			}
		}
	}
	for path, flags := range claims {
		r.claim(path, n.PID, flags)
	}
}

// namesOf returns the paths that a file with hard links has had.
func (r *Recording) namesOf(inode uint64) []string {
	if !r.linksRead && r.store != nil {
		r.linksRead = true
		for path, e := range r.store.index.Beneath("") {
			if e.Shared && e.Skip != tree.Object {
				r.links[e.Inode] = append(r.links[e.Inode], path)
			}
		}
	}
	slices.Sort(r.links[inode])
	r.links[inode] = slices.Compact(r.links[inode])
	return r.links[inode]
}

// save lets other calls go on meanwhile, since a copy may take seconds.
func (r *Recording) save(files []savedFile, inPlace bool) {
	if len(files) == 0 {
		return
	}
	<-r.turn
	for _, f := range files {
		_ = r.saver.save(f, inPlace) // the change then lists it as unrestorable
	}
	r.turn <- struct{}{}
}

func isDir(abs string) bool { return tree.Root{Dir: abs}.Stat(".").Kind == tree.Dir }

func (r *Recording) leftOut(path string) (top string, why tree.Skip) {
	if r.store == nil {
		return "", tree.Kept
	}
	if r.lastLeftOut.top == "" || !tree.Within(r.lastLeftOut.top, path) {
		r.lastLeftOut.top, r.lastLeftOut.why = r.rules.LeftOut(r.store.index, path)
	}
	return r.lastLeftOut.top, r.lastLeftOut.why
}

// prepare returns the path under which a scan will see a change to path: itself, or
// the directory above it that is left out. It is "" if the change is of no interest.
func (r *Recording) prepare(path string, destroys bool, flags claimFlags) string {
	dir, _ := tree.Split(path)
	switch top, why := r.leftOut(dir); {
	case top == "":
		r.catchUp(path, flags)
		return path
	case why == tree.Git || why == tree.Cache && disposable(top, path):
		return ""
	default:
		if destroys && len(r.unseen) < maxUnseen {
			r.unseen[path] = top
		}
		return top
	}
}

// catchUp sees to it that the index has the state that the call is about to change.
func (r *Recording) catchUp(path string, flags claimFlags) {
	if r.store == nil {
		return
	}
	current := r.expected(path, func() tree.Entry { return r.root.Stat(path) })
	if current && flags == recursive && r.store.index.Get(path).Kind == tree.Dir {
		scan := tree.Scan{Root: r.root, Rules: &r.rules, Index: r.store.index, Only: []string{path}}
		deltas, err := scan.Run(context.Background())
		current = err == nil && !slices.ContainsFunc(deltas, func(d tree.Delta) bool {
			return tree.Within(path, string(d.Path)) &&
				!r.expected(string(d.Path), func() tree.Entry { return d.After })
		})
	}
	if current {
		return
	}
	// If the user has changed many files, one full scan is cheaper than many small ones.
	if r.catchUps++; r.catchUps >= 16 && bits.OnesCount(r.catchUps) == 1 {
		r.scan(syncOptions{})
	} else {
		r.scan(syncOptions{partial: true, only: []tree.Text{tree.Text(path)}})
	}
}

// expected reports whether a path is as the index has it, or as the call has left it.
func (r *Recording) expected(path string, stat func() tree.Entry) bool {
	c := r.mine.byPath[path]
	if c != nil && c.closed == 0 && c.flags&held == 0 || r.mine.above(path) != nil {
		return true
	}
	known, now := r.store.index.Get(path), stat()
	if c != nil {
		return c.explains(now)
	}
	return known.SameFile(now) && (known.Ctime == now.Ctime || known.Ctime == 0 || !known.HasBlob())
}

// maxUnseen bounds the files in left-out directories that a change lists.
const maxUnseen = 20

// disposable reports whether a path in the cache directory top is a tool's scratch
// file, which no user would want back, and not an installed package.
func disposable(top, path string) bool {
	_, name := tree.Split(top)
	packages := slices.Contains([]string{"node_modules", "bower_components", ".venv", "venv", "site-packages"}, name)
	inner := strings.TrimPrefix(path[len(top):], "/.pnpm")
	return !packages || strings.HasPrefix(inner, "/.") || strings.Contains(inner, "/__pycache__")
}

// scan records what has changed since the last scan, while the call runs.
func (r *Recording) scan(o syncOptions) {
	start := time.Now()
	err := r.lockedInTurn(context.Background(), func(s *store) error {
		if err := s.sync(context.Background(), o); err != nil {
			return err
		}
		if r.log.Size > maxClaimLog { // only the open claims are left
			_ = r.log.Restart()
			for path, c := range r.mine.byPath {
				_ = r.log.Append(c.encode(path))
			}
		}
		s.collect()
		return nil
	})
	r.uncertain = r.uncertain || err != nil
	r.scanDue, r.nextScan = false, time.Now().Add(4*time.Since(start))
}

// endangered returns the files at, and perhaps beneath, path whose present content has no
// copy and would be needed to undo the call.
func (r *Recording) endangered(path string, beneath bool) (files []savedFile) {
	if r.store == nil || path == "" {
		return nil
	}
	consider := func(path string, e tree.Entry) {
		if e.Skip == tree.Object ||
			e.Skip == tree.Large && (r.renamed[savedName(path, e)] || !r.store.madeBy(r.id, path, e)) {
			files = append(files, savedFile{path, e})
		}
	}
	consider(path, r.store.index.Get(path))
	if beneath {
		for path, e := range r.store.index.Beneath(path) {
			consider(path, e)
		}
	}
	if len(r.renamed) > 0 { // the index may not have it under this name yet
		for _, skip := range []tree.Skip{tree.Large, tree.Object} {
			e := r.root.Stat(path)
			if e.Skip = skip; e.Kind == tree.File && r.renamed[savedName(path, e)] {
				files = append(files, savedFile{path, e})
			}
		}
	}
	return files
}

// madeBy reports whether e is the state in which a running call last left path.
func (s *store) madeBy(id, path string, e tree.Entry) bool {
	r := s.running(id)
	return r != nil && slices.ContainsFunc(r.Edits, func(d edit) bool {
		return string(d.Path) == path && !d.Joint && d.After.Same(e) && !d.Before.Same(e)
	})
}
