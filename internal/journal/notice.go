package journal

import (
	"context"
	"math/bits"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Notice records that the call is about to change a path, in a way that survives SIGKILL.
// The system call must wait until it returns. That is at once, unless the user has
// changed the path since the last scan or a large file has to be copied.
func (r *Recording) Notice(n *intercept.File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path, inside := r.root.Rel(n.Path)
	from, fromInside := r.root.Rel(n.From)
	fromInside = fromInside && n.Op == intercept.Rename
	if r.ended || !inside && !fromInside {
		return
	}
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if r.store == nil && r.lockedInTurn(context.Background(), func(*store) error { return nil }) != nil {
		r.uncertain = true
		return
	}
	var flags claimFlags
	if n.Op == intercept.Rename && (isDir(n.From) || isDir(n.Path)) { // the two may be swapped
		flags = recursive
	}
	inPlace := n.Op == intercept.Write || n.Op == intercept.Truncate
	destroys := inPlace || n.Op == intercept.Remove || n.Op == intercept.Rename
	var wanted []savedFile
	var visible, fromVisible bool
	if inside {
		if path, visible = r.locate(path, destroys); visible {
			r.catchUp(path, flags)
		}
		if destroys {
			wanted = r.endangered(path, false)
		}
	}
	if fromInside {
		if from, fromVisible = r.locate(from, true); fromVisible {
			r.catchUp(from, flags)
		}
		// What stays in view can be renamed back, but may be removed under its new name.
		moving := r.endangered(from, true)
		for _, f := range moving {
			r.renamed[savedName(f.path, f.entry)] = true
		}
		if top, _ := r.leftOut(path); !inside || top != "" || tree.GitDir(from) != "" {
			wanted = append(wanted, moving...)
		}
	}
	if len(wanted) > 0 {
		<-r.turn // a copy may take seconds
		for _, f := range wanted {
			_ = r.saver.save(f, inPlace) // the change then lists it as unrestorable
		}
		r.turn <- struct{}{}
	}
	if inside {
		r.claim(path, n.PID, flags, visible)
	}
	if fromInside {
		r.claim(from, n.PID, flags, fromVisible)
	}
	if flags == recursive && visible && fromVisible {
		for old := range r.open {
			if old != from && tree.Within(from, old) { // it may be written on through its descriptor
				r.claim(path+old[len(from):], n.PID, 0, true)
			}
		}
	}
}

func isDir(abs string) bool { return tree.Root{Dir: abs}.Stat(".").Kind == tree.Dir }

func (r *Recording) leftOut(path string) (top string, why tree.Skip) {
	if r.store == nil {
		return "", tree.Kept
	}
	return r.rules.LeftOut(r.store.index, path)
}

// locate returns path and true or, if that is in a directory which is left out, the directory and false.
func (r *Recording) locate(path string, destroys bool) (_ string, visible bool) {
	dir, _ := tree.Split(path)
	if top, why := r.leftOut(dir); top != "" {
		if destroys && why != tree.Git && (why != tree.Cache || !disposable(top, path)) && len(r.unseen) < maxUnseen {
			r.unseen[path] = top
		}
		return top, false
	}
	return path, true
}

// catchUp sees to it that the index has the state that the call is about to change.
func (r *Recording) catchUp(path string, flags claimFlags) {
	if r.store == nil {
		return
	}
	c, known := r.mine.byPath[path], r.store.index.Get(path)
	switch {
	case flags == recursive && known.Kind == tree.Dir: // the user may have changed anything beneath
	case c != nil && c.closed == 0 && c.flags&held == 0, r.mine.above(path) != nil:
		return
	case c != nil && c.explains(r.root.Stat(path)), c == nil && known.SameFile(r.root.Stat(path)):
		return
	}
	// If the user has changed many files, one full scan is cheaper than many small ones.
	if r.catchUps++; r.catchUps >= 16 && bits.OnesCount(r.catchUps) == 1 {
		r.scan(nil)
	} else {
		r.scan([]tree.Text{tree.Text(path)})
	}
}

// maxUnseen bounds the files in left-out directories that a change lists.
const maxUnseen = 20

// disposable reports whether a file in the cache directory top is of a tool's own making.
func disposable(top, path string) bool {
	_, name := tree.Split(top)
	return !slices.Contains(workspace.DependencyDirs, name) || strings.Contains(name+path[len(top):], "cache") ||
		strings.HasPrefix(path[len(top):], "/.")
}

// scan records what has changed at the paths, or anywhere, since the last scan.
func (r *Recording) scan(only []tree.Text) {
	err := r.lockedInTurn(context.Background(), func(s *store) error {
		err := s.sync(context.Background(), syncOptions{only: only})
		if err == nil {
			s.collect()
		}
		return err
	})
	r.uncertain = r.uncertain || err != nil
}

// endangered returns the files at, and perhaps beneath, path whose present content has no
// copy and would be needed to undo the call.
func (r *Recording) endangered(path string, beneath bool) (files []savedFile) {
	if r.store == nil {
		return nil
	}
	consider := func(path string, e tree.Entry) {
		if e.Skip == tree.Object || e.Skip == tree.Large && (r.renamed[savedName(path, e)] || !r.store.madeBy(r.id, path, e)) {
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

// claim opens the claim on a path, or keeps it open.
func (r *Recording) claim(path string, thread int, flags claimFlags, visible bool) {
	if !visible {
		flags = 0
	}
	c := r.mine.byPath[path]
	if c == nil {
		c = &claim{closed: -1}
		r.mine.byPath[path] = c
	}
	was := *c
	c.flags, c.noticed, c.closed = c.flags&^held|flags, time.Now().UnixNano(), 0
	if was.closed != 0 || was.flags != c.flags {
		c.state = r.stat(path)
		_ = r.log.Append(c.encode(path)) // on a full disk, only other processes miss it
	}
	if threads := r.open[path]; !slices.Contains(threads, thread) {
		r.open[path] = append(threads[max(len(threads)-7, 0):], thread)
	}
	if r.pause != minPause {
		r.pause = minPause
		r.timer.Reset(minPause)
	}
}

// stat returns a path's state, marked as having no content.
func (r *Recording) stat(path string) tree.Entry {
	e := r.root.Stat(path)
	if e.Kind != tree.Absent && e.Kind != tree.Dir {
		e.Skip = tree.Unreadable
	}
	return e
}

// The kernel does not say when a system call has finished or a file is closed, so
// open claims are polled, more slowly as time passes since the last notice.
const (
	minPause = 5 * time.Millisecond
	maxPause = 250 * time.Millisecond
	// A caller that is still on a CPU may not have made its system call yet. It
	// gets busyGrace if the path has changed, and else longGrace.
	busyGrace = 200 * time.Millisecond
	longGrace = 5 * time.Second
	// idleGrace is how long a path stays claimed if nothing happens to it.
	idleGrace = 500 * time.Millisecond
)

// closeClaims closes the claims that the call is done with.
func (r *Recording) closeClaims() {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if r.open == nil {
		return
	}
	now, threads := time.Now(), map[int]bool{}
	busy := func(thread int) bool {
		if _, known := threads[thread]; !known {
			p, _ := proc.Find(thread)
			threads[thread] = p.Busy
		}
		return threads[thread]
	}
	var renamed []tree.Text
	for path, callers := range r.open {
		c := r.mine.byPath[path]
		age, waiting := time.Duration(now.UnixNano()-c.noticed), slices.ContainsFunc(callers, busy)
		if waiting && age < busyGrace {
			continue
		}
		state := r.stat(path)
		if c.flags&held == 0 && state == c.state && (age < idleGrace || waiting && age < longGrace) {
			continue
		}
		if r.update(path, c, state); c.closed != 0 && c.flags&recursive != 0 {
			renamed = append(renamed, tree.Text(path))
		}
	}
	if renamed != nil { // their claims would cover whatever the user does beneath them next
		r.scan(renamed)
	}
	if r.pause = min(r.pause+r.pause/2, maxPause); len(r.open) > 0 {
		r.timer.Reset(r.pause)
		_ = os.Chtimes(r.log.File.Name(), now, now.Add(r.pause)) // see lastAlive
	}
}

// update closes a claim, or marks it as held if the file is open for writing.
func (r *Recording) update(path string, c *claim, state tree.Entry) {
	if c.explains(state) { // else someone has replaced the file, and the state last seen stands
		if state.Kind == tree.File {
			if open, known := r.root.OpenForWriting(path); open || !known {
				first := c.flags&held == 0
				if c.flags, c.state, r.open[path] = c.flags|held, state, nil; first {
					_ = r.log.Append(c.encode(path))
				}
				return
			}
			state = r.stat(path) // it may have been written just before it was closed
			state.Target = r.root.Staged(path)
		}
		c.state = state
	}
	c.closed = time.Now().UnixNano()
	_ = r.log.Append(c.encode(path))
	delete(r.open, path)
}
