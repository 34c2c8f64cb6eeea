package journal

import (
	"os"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/workspace/inotify"
)

// The listener tells of a command's system calls before they are made, and a watcher tells
// of everyone's afterwards. So each notice makes a claim await an event. An event that no
// claim awaits is another program's work, and a claim that awaits nothing can be closed.

// eventCounts has a number for each kind of event.
type eventCounts [inotify.NumEvents]int

var allEvents = []inotify.Event{
	inotify.ClosedAfterWrite, inotify.Modified, inotify.AttributesChanged,
	inotify.Created, inotify.Removed, inotify.Replaced,
}

const (
	// quiet is how long a claim stays open after its last event, since more may follow. The
	// kernel also reports a close a moment before the file stops counting as open.
	quiet = 10 * time.Millisecond
	// patience is how long an event is awaited. One that never comes means that the system call failed.
	patience = 2 * time.Second
	// maxClaimLog is the size at which a long job's log starts over.
	maxClaimLog = 4 << 20
)

// claim opens the claim on a path or keeps it open, and has it await events.
func (r *Recording) claim(path string, flags claimFlags, events ...inotify.Event) *claim {
	c := r.mine.byPath[path]
	if c == nil {
		c = &claim{closed: -1}
		r.mine.byPath[path] = c
	}
	was := *c
	if c.closed != 0 {
		*c = claim{flags: c.flags & (recursive | foreign), awaited: new(eventCounts)} // the two last until a scan
		if other := r.openClaim(path); other != nil {
			c.awaited = other.awaited
		}
		r.openClaims[path] = c
	} else if c.thread == r.thread { // its last system call is over, so only a close can still come of it
		*c.awaited = eventCounts{inotify.ClosedAfterWrite: c.awaited[inotify.ClosedAfterWrite]}
	}
	if slices.Contains(events, inotify.Replaced) || slices.Contains(events, inotify.Removed) {
		c.flags &^= held
	}
	c.heard, c.thread = time.Now(), r.thread
	if c.flags, c.noticed = c.flags|flags, c.heard.UnixNano(); was.closed != 0 || was.flags != c.flags {
		r.mine.store(path)
	}
	if dir, _ := tree.Split(path); r.watch(dir, dir, allEvents...) {
		for _, e := range events {
			c.awaited[e]++
		}
	}
	return c
}

// watch has the events at path reported as those of the directory dir. It returns false if path is missing.
func (r *Recording) watch(path, dir string, events ...inotify.Event) (exists bool) {
	if r.watcher == nil {
		if r.watcher = inotify.New(); r.watcher == nil {
			r.blind = true
			return true
		}
		go r.follow(r.watcher)
	}
	_, err := r.watcher.Add(r.root.Abs(path), dir, events...)
	r.blind = r.blind || diskFull(err) // that is how the kernel says that the user has too many watches
	return !os.IsNotExist(err)
}

// readEvents applies the events that have come since it was last called.
func (j *Journal) readEvents() {
	if j.watcher != nil && !j.watcher.Read(j.apply) {
		for _, r := range j.recordings {
			r.blind = r.blind || len(r.openClaims) > 0
		}
	}
}

// openClaim returns one of this process's open claims on a path, or nil.
func (j *Journal) openClaim(path string) *claim {
	for _, r := range j.recordings {
		if c := r.openClaims[path]; c != nil {
			return c
		}
	}
	return nil
}

// apply counts off an event that is awaited, or else marks the path as changed by another program.
func (j *Journal) apply(path string, e inotify.Event) {
	c := j.openClaim(path)
	if c == nil {
		return
	}
	// A file is modified many times before it is closed, and commands cause two kinds without notice too.
	ours := e == inotify.Created || e == inotify.AttributesChanged || e == inotify.Modified &&
		c.awaited[inotify.ClosedAfterWrite]+c.awaited[inotify.AttributesChanged]+c.awaited[inotify.Created] > 0
	counted := c.awaited[e] > 0
	if counted {
		c.awaited[e]--
	}
	for _, r := range j.recordings {
		switch c := r.openClaims[path]; {
		case c == nil:
		case counted:
			c.heard = time.Now()
		case ours:
		case e == inotify.Removed || e == inotify.Replaced: // the file that the call holds no longer has this name
			c.awaited[inotify.ClosedAfterWrite] = 0
			r.setFlags(path, c.flags&^held|foreign)
		default:
			r.setFlags(path, c.flags|foreign)
		}
	}
}

func (r *Recording) setFlags(path string, flags claimFlags) {
	if c := r.openClaims[path]; c.flags != flags {
		c.flags = flags
		r.mine.store(path)
	}
}

// follow closes the claims that calls are done with, so that they are exact after SIGKILL
// too. It ends the watcher once no claim has been open for a while.
func (j *Journal) follow(w *inotify.Watcher) {
	defer w.Close()
	for pause, active := quiet/2, true; ; {
		time.Sleep(pause)
		release, start := j.takeTurn(), time.Now()
		j.readEvents()
		open, soon := false, false
		for _, r := range j.recordings {
			soon, open = r.closeClaims() || soon, open || len(r.openClaims) > 0
		}
		if !open && !active {
			j.watcher = nil
			release()
			return
		}
		release()
		pause = max(quiet/2, min(4*time.Since(start), time.Second)) // leave most of the time to the calls
		active = soon || w.Wait(250*time.Millisecond)
	}
}

// closeClaims checks the claims that are due, and reports whether others will be due soon.
func (r *Recording) closeClaims() (soon bool) {
	now, scan := time.Now(), false
	if len(r.openClaims) > 0 {
		_ = os.Chtimes(r.mine.log.Path, now, now) // see deadline
	}
	for path, c := range r.openClaims {
		switch age := now.Sub(c.heard); {
		case age < quiet:
			soon = true
		case !c.awaits() || age > patience:
			r.closeClaim(path, c)
			// Until a scan, the claim on a renamed directory covers what the user does beneath it.
			scan = scan || c.closed != 0 && (c.flags&recursive != 0 || r.mine.log.Size() > maxClaimLog)
		case c.awaited[inotify.ClosedAfterWrite] > 0 && c.flags&held == 0:
			if c.state = r.stat(path); c.state.Kind == tree.File {
				r.setFlags(path, c.flags|held)
				// The kernel merges two like events in a row, unless a second watch parts them.
				// Closes must be counted, but writes should merge, or they overflow the queue.
				r.watch(path, "", inotify.ClosedAfterWrite)
			}
		}
	}
	if scan {
		_ = r.scan(syncOptions{partial: true})
	}
	return soon
}

// closeClaim closes a claim, unless the file is still open for writing.
func (r *Recording) closeClaim(path string, c *claim) {
	writing := c.awaited[inotify.ClosedAfterWrite] > 0
	open, known := r.root.OpenForWriting(path)
	if c.flags&contended != 0 {
		open = proc.Writes(c.thread, []string{r.root.Abs(path)}) != ""
	}
	// Either the close that was awaited was another program's, or both have had it open for long.
	if open && c.flags&held != 0 && (!writing || c.flags&contended != 0) {
		r.setFlags(path, c.flags|foreign)
	}
	if open || writing && !known {
		c.heard = time.Now()
		return
	}
	state := r.stat(path)
	state.Target = r.root.Staged(path)
	r.readEvents() // the state may be another program's
	c.state, c.closed = state, time.Now().UnixNano()
	r.mine.store(path)
	delete(r.openClaims, path)
}

// stat returns a path's state, marked as having no content.
func (r *Recording) stat(path string) tree.Entry {
	e := r.root.Stat(path)
	if e.Kind != tree.Absent && e.Kind != tree.Dir {
		e.Skip = tree.Unreadable
	}
	return e
}
