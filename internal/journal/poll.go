package journal

import (
	"os"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc"
)

// claim opens the claim on a path, or keeps it open.
func (r *Recording) claim(path string, thread int, flags claimFlags) {
	if path == "" {
		return
	}
	c := r.mine.byPath[path]
	if c == nil {
		c = &claim{closed: -1}
		r.mine.byPath[path] = c
	}
	was := *c
	if c.closed != 0 {
		c.flags &^= contended
	}
	c.flags, c.noticed, c.closed = c.flags&^held|flags, time.Now().UnixNano(), 0
	if c.state = r.stat(path); was.closed != 0 || was.flags != c.flags {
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
	for path, callers := range r.open {
		c := r.mine.byPath[path]
		age, waiting := time.Duration(now.UnixNano()-c.noticed), c.flags&held == 0 && slices.ContainsFunc(callers, busy)
		if waiting && age < busyGrace {
			continue
		}
		state := r.stat(path)
		if c.flags&held == 0 && state == c.state && (age < idleGrace || waiting && age < longGrace) {
			continue
		}
		r.update(path, c, state)
		// Until a scan, the claim on a renamed directory covers whatever the user does beneath it.
		r.scanDue = r.scanDue || c.closed != 0 && (c.flags&recursive != 0 || r.log.Size > maxClaimLog)
	}
	if r.scanDue && now.After(r.nextScan) {
		r.scan(syncOptions{partial: true})
	}
	if r.pause = min(r.pause+r.pause/2, maxPause); len(r.open) > 0 || r.scanDue {
		r.timer.Reset(r.pause)
		_ = os.Chtimes(r.log.File.Name(), now, now.Add(r.pause)) // see lastAlive
	}
}

// update closes a claim, or marks it as held if the call has the file open for writing.
func (r *Recording) update(path string, c *claim, state tree.Entry) {
	if c.explains(state) { // else someone has replaced the file, and the state last seen stands
		if state.Kind == tree.File && r.holds(path, c) {
			was := c.flags
			c.flags, c.state = was|held, state
			if was&contended != 0 && time.Since(time.Unix(0, c.noticed)) > r.config.Brief {
				c.flags |= ambiguous
			}
			if c.flags != was {
				_ = r.log.Append(c.encode(path))
			}
			return
		}
		c.state = r.stat(path) // it may have been written just before it was closed
		c.state.Target = r.root.Staged(path)
	}
	c.closed = time.Now().UnixNano()
	_ = r.log.Append(c.encode(path))
	delete(r.open, path)
}

// holds reports whether the call may still have a file open for writing. Where the
// kernel cannot tell, as on NFS, that lasts until the call ends.
func (r *Recording) holds(path string, c *claim) bool {
	if c.flags&contended != 0 {
		files := []string{r.root.Abs(path)}
		return slices.ContainsFunc(r.open[path], func(thread int) bool { return proc.Writes(thread, files) != "" })
	}
	open, known := r.root.OpenForWriting(path)
	return open || !known
}

// maxClaimLog is the size at which a long job's log starts over.
const maxClaimLog = 4 << 20
