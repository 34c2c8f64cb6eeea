package journal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io/fs"
	"maps"
	"math/bits"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace/inotify"
)

// maxUnseen bounds the files in left-out directories that a change lists.
const maxUnseen = 20

// Notice records that the call is about to change a path, in a way that survives SIGKILL.
// The system call must wait until it returns. That is at once, unless the user has
// changed the path since the last scan or a large file has to be copied.
//
// An error means that the path's present state could not be kept, so the system call must fail.
func (r *Recording) Notice(n *intercept.File) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	path, inside := r.root.Rel(n.Path)
	from, fromInside := r.root.Rel(n.From)
	fromInside = fromInside && (n.Op == intercept.Rename || n.Op == intercept.Link)
	linked := n.Links > 1 && n.Type.IsRegular() && n.Op != intercept.Rename && n.Op != intercept.Remove
	// A socket holds nothing, and no notice tells of the bind that made it.
	if r.ended || !inside && !fromInside && !linked || n.Op == intercept.Remove && n.Type == fs.ModeSocket {
		return nil
	}
	defer r.takeTurn()()
	if r.thread, r.notKept = n.PID, nil; r.index.Get(".").Kind == tree.Absent { // it was dropped after an error
		_ = r.scan(syncOptions{partial: true})
	}
	if fromInside && (n.Op == intercept.Link || r.root.Stat(from).Shared) && tree.GitDir(from) == "" {
		inode := r.root.Stat(from).Inode
		if r.links[inode] = append(r.links[inode], from); inside {
			r.links[inode] = append(r.links[inode], path)
		}
	}
	if n.Op == intercept.Rename {
		r.rename(n)
	} else if inside {
		r.write(path, n, effects(n)...)
	}
	if linked && (!inside || tree.GitDir(path) == "") {
		for _, name := range r.otherNames(n.Path) {
			r.write(name, n, inotify.AttributesChanged) // the change shows there too, but causes no event
		}
	}
	return r.notKept
}

// effects returns the events that a system call, other than a rename, will cause.
func effects(n *intercept.File) []inotify.Event {
	writes := n.Op == intercept.Write && n.Flags&(os.O_WRONLY|os.O_RDWR) != 0
	switch {
	case n.PID == 0: // sinkguard's own write, which is in place or by rename
		return []inotify.Event{inotify.ClosedAfterWrite, inotify.Replaced}
	case writes && (n.Exists && n.Flags&os.O_EXCL == 0 && !n.Type.IsDir() || !n.Exists && n.Flags&os.O_CREATE != 0):
		return []inotify.Event{inotify.ClosedAfterWrite}
	case !n.Exists && !writes && n.Op != intercept.Remove && n.Op != intercept.Chmod:
		return []inotify.Event{inotify.Created}
	case n.Exists && n.Op == intercept.Remove:
		return []inotify.Event{inotify.Removed}
	case n.Exists && n.Op == intercept.Chmod:
		return []inotify.Event{inotify.AttributesChanged}
	case n.Exists && (n.Op == intercept.Truncate || !writes && n.Flags&os.O_TRUNC != 0):
		return []inotify.Event{inotify.Modified}
	}
	return nil // it is bound to fail
}

// write is Notice for one name of a file.
func (r *Recording) write(path string, n *intercept.File, events ...inotify.Event) {
	inPlace := n.Op == intercept.Write || n.Op == intercept.Truncate
	destroys := inPlace || n.Op == intercept.Remove
	if !r.prepare(path, destroys, 0) {
		return
	}
	if destroys {
		r.save(r.endangered(path, false), inPlace)
	}
	if !r.watched {
		return
	}
	var flags claimFlags
	if n.Op == intercept.Write && n.Exists && r.openClaim(path) == nil && r.openForWriting(path) {
		flags = contended
	}
	r.claim(path, flags, events...)
}

func (j *Journal) openForWriting(path string) bool {
	open, _ := j.root.OpenForWriting(path)
	return open
}

// rename is Notice for a rename, of which one end may be outside the workspace.
func (r *Recording) rename(n *intercept.File) {
	const noReplace = 1 // as in renameat2(2); mv tries that first
	if n.Exists && n.Flags&noReplace != 0 {
		return
	}
	var flags claimFlags
	if n.Type.IsDir() || tree.Stat(n.From).Kind == tree.Dir {
		flags = recursive
	}
	atSource, atTarget := []inotify.Event{inotify.Removed}, []inotify.Event{inotify.Replaced}
	exchange := n.Flags&intercept.RenameExchange != 0
	if exchange {
		atSource, atTarget = append(atSource, inotify.Replaced), append(atTarget, inotify.Removed)
	}
	to, toSeen := r.root.Rel(n.Path)
	if toSeen = toSeen && r.prepare(to, true, flags); toSeen {
		r.save(r.endangered(to, exchange), false)
	}
	if from, inside := r.root.Rel(n.From); inside && r.prepare(from, true, flags) {
		// What stays in view can be renamed back, but may be removed under its new name.
		moving := r.endangered(from, true)
		for _, f := range moving {
			r.renamed[savedName(f.path, f.entry)] = true
		}
		if top, _ := r.rules.LeftOut(r.index, to); !toSeen || top != "" || tree.GitDir(from) != "" {
			r.save(moving, false)
		}
		if toSeen {
			r.moveClaims(from, to, flags)
		}
		r.claim(from, flags, atSource...)
	} else if open, _ := (tree.Root{Dir: n.From}).OpenForWriting("."); open { // it was opened out of view
		atTarget = append(atTarget, inotify.ClosedAfterWrite)
	}
	if toSeen {
		r.claim(to, flags, atTarget...)
	}
}

// moveClaims claims the new names of the files that the call may go on writing through their descriptors.
func (r *Recording) moveClaims(from, to string, flags claimFlags) {
	moving := []string{from}
	if flags == recursive {
		moving = slices.Collect(maps.Keys(r.openClaims))
	}
	for _, old := range moving {
		if c := r.openClaims[old]; c != nil && tree.Within(from, old) && c.awaited[inotify.ClosedAfterWrite] > 0 {
			moved := r.claim(to+old[len(from):], c.flags&foreign)
			moved.awaited[inotify.ClosedAfterWrite] += c.awaited[inotify.ClosedAfterWrite]
		}
	}
}

// otherNames returns the other paths in the workspace of a file with hard links, which may lie outside.
func (r *Recording) otherNames(abs string) []string {
	if !r.linksRead {
		r.linksRead = true
		r.scanAllOnce()
		for name, e := range r.index.Beneath("") {
			if e.Shared && e.Skip != tree.Object {
				r.links[e.Inode] = append(r.links[e.Inode], name)
			}
		}
	}
	inode := tree.Stat(abs).Inode
	r.links[inode] = slices.Compact(slices.Sorted(slices.Values(r.links[inode])))
	return slices.DeleteFunc(slices.Clone(r.links[inode]), func(name string) bool {
		return r.root.Abs(name) == abs || r.root.Stat(name).Inode != inode
	})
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

// prepare readies the index for a change to path, and reports whether a scan will see that
// path. If it lies in a directory that is left out, prepare claims that directory.
func (r *Recording) prepare(path string, destroys bool, flags claimFlags) (seen bool) {
	// An install writes thousands of files in one place, so the last answer is kept.
	if dir, _ := tree.Split(path); r.leftOut == "" || !tree.Within(r.leftOut, dir) {
		r.leftOut, r.whyLeftOut = r.rules.LeftOut(r.index, dir)
	}
	top := r.leftOut
	if top == "" {
		r.catchUp(path, flags)
		return r.notKept == nil
	}
	if r.whyLeftOut == tree.Git || r.whyLeftOut == tree.Cache && disposable(top, path) {
		return false
	}
	if destroys && len(r.unseen) < maxUnseen {
		r.unseen[path] = top
	}
	if !r.watched {
		return false
	} else if c := r.openClaims[top]; c != nil && c.awaited[inotify.Modified] > 0 {
		c.heard = time.Now()
		c.noticed = c.heard.UnixNano()
	} else {
		r.catchUp(top, 0)
		r.claim(top, 0, inotify.Modified) // a directory has no such event, so this lasts while the notices do
	}
	return false
}

// disposable reports whether a path in the cache directory top is a tool's scratch
// file, which no user would want back, and not an installed package.
func disposable(top, path string) bool {
	_, name := tree.Split(top)
	packages := slices.Contains([]string{"node_modules", "bower_components", ".venv", "venv", "site-packages"}, name)
	inner := strings.TrimPrefix(path[len(top):], "/.pnpm")
	return !packages || strings.HasPrefix(inner, "/.") || strings.Contains(inner, "/__pycache__")
}

// catchUp sees to it that the index has the state that the call is about to change.
func (r *Recording) catchUp(path string, flags claimFlags) {
	if tree.GitDir(path) != "" {
		r.scanAllOnce() // an undo compares all the refs
	}
	if dir, name := tree.Split(path); name == tree.CacheTag {
		r.catchUp(dir, 0) // or a directory that the user has just made would pass for a cache
	}
	r.readEvents()
	if c := r.openClaims[path]; c != nil && c.flags&foreign != 0 && !c.awaits() {
		r.closeClaim(path, c)
	}
	now := r.root.Stat(path)
	current := r.expected(path, now) && tree.Stat(r.path("index")).SameFile(r.indexFile)
	if current && flags == recursive && now.Kind == tree.Dir {
		scan := tree.Scan{Root: r.root, Rules: &r.rules, Index: r.index, Only: []string{path}}
		deltas, err := scan.Run(context.Background())
		current = err == nil && !slices.ContainsFunc(deltas, func(d tree.Delta) bool {
			name := string(d.Path) // one that has no copy must be in the index to be saved
			return tree.Within(path, name) && (!r.expected(name, d.After) || r.renamed[savedName(name, d.After)])
		})
	}
	if !current {
		// If the user has changed many files, one full scan is cheaper than many small ones.
		r.catchUps++
		partial := r.catchUps < 16 || bits.OnesCount(r.catchUps) > 1
		r.notKept = cmp.Or(r.notKept, r.scan(syncOptions{partial: partial, only: []string{path}}))
	}
}

// expected reports whether a path is as the index has it, or as the call has left it.
func (r *Recording) expected(path string, now tree.Entry) bool {
	if c := r.mine.byPath[path]; c != nil && c.explains(now) {
		return c.closed == 0 || c.flags&foreign == 0
	} else if above := r.mine.above(path); above != nil || c != nil {
		return above != nil && !editedSince(now, now.Ctime, above)
	}
	return r.indexed(path, now)
}

// indexed reports whether the index has a path's present state.
func (j *Journal) indexed(path string, now tree.Entry) bool {
	known := j.index.Get(path)
	return known.SameFile(now) && (!known.HasBlob() || known.Ctime == now.Ctime ||
		sha256.Sum256(j.root.Head(path, known.Size)) == known.Hash)
}

// scanAllOnce makes up for the full scan that Begin may have left out.
func (r *Recording) scanAllOnce() {
	if r.lazy {
		r.lazy = false
		_ = r.scan(syncOptions{opening: r.id})
	}
}

// scan records what has changed since the last scan, while the call runs.
// A failure also makes the change uncertain.
func (r *Recording) scan(o syncOptions) error {
	err := r.locked(context.Background(), func() error {
		if err := r.sync(context.Background(), o); err != nil {
			return err
		}
		if r.mine.log.Size() > maxClaimLog { // only the open claims are left
			_ = r.mine.log.Restart()
			for path := range r.mine.byPath {
				r.mine.store(path)
			}
		}
		r.collect()
		return nil
	})
	r.uncertain = r.uncertain || err != nil
	return err
}

// endangered returns the files at, and perhaps beneath, path whose present content has no
// copy and would be needed to undo the call.
func (r *Recording) endangered(path string, beneath bool) (files []savedFile) {
	consider := func(path string, e tree.Entry) {
		if e.Skip == tree.Object || e.Skip == tree.Large && (r.renamed[savedName(path, e)] || !r.made(path, e)) {
			files = append(files, savedFile{path, e})
		}
	}
	consider(path, r.index.Get(path))
	if beneath {
		for path, e := range r.index.Beneath(path) {
			consider(path, e)
		}
	}
	if len(r.renamed) > 0 { // the index may not have it under this name yet
		e := r.root.Stat(path)
		for _, e.Skip = range []tree.Skip{tree.Large, tree.Object} {
			if e.Kind == tree.File && r.renamed[savedName(path, e)] {
				files = append(files, savedFile{path, e})
			}
		}
	}
	return files
}

// made reports whether e is the state in which the call last left path.
func (r *Recording) made(path string, e tree.Entry) bool {
	rec := r.pendingRecord(r.id)
	return rec != nil && slices.ContainsFunc(rec.Edits, func(d edit) bool {
		return string(d.Path) == path && !d.Joint && d.After.Same(e) && !d.Before.Same(e)
	})
}
