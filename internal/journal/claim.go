package journal

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/workspace/inotify"
)

// A claim says that a call has set out to change a path. It is open until the call
// is seen to be done, and then closed with the state that the call left. A change
// that no claim explains is the user's.
//
// In the call's log it is a byte of flags, noticed and closed as 64-bit numbers,
// and the path with its state as in the index. A later one replaces an earlier.
type claim struct {
	flags   claimFlags
	noticed int64      // when the last notice came
	closed  int64      // zero while it is open
	state   tree.Entry // set if it is held or closed; it has no content

	// These are not logged.
	// awaited counts the events that noticed system calls have yet to cause. Events
	// have no author, so this process's open claims on a path share it.
	awaited *eventCounts
	heard   time.Time // when that last changed, or was last checked
	thread  int       // that made the last notice
}

type claimFlags byte

const (
	held      claimFlags = 1 << iota // the call has kept the file open for writing
	recursive                        // a directory was renamed from or to here, so all beneath is claimed
	contended                        // another program had it open for writing first, as with a database
	foreign                          // another program has changed it while the claim was open
)

func (c *claim) awaits() bool { return *c.awaited != eventCounts{} }

// explains reports whether the call may have left a path in the state now.
func (c *claim) explains(now tree.Entry) bool {
	switch {
	case c.closed != 0:
		return c.state.SameFile(now)
	case c.flags&held != 0:
		return now.Kind == tree.File && now.Inode == c.state.Inode
	}
	return true
}

// claims are those of one running call.
type claims struct {
	byPath map[string]*claim
	log    appendlog.File
	local  bool // the call is this process's, which writes the log and need not read it
}

func (j *Journal) claimLog(id string) string { return j.path("pending", id+".lock") }

func (j *Journal) newClaims(id string) *claims {
	j.claims[id] = &claims{byPath: map[string]*claim{}, log: appendlog.File{Path: j.claimLog(id)}}
	return j.claims[id]
}

// store logs the claim on a path. On a full disk, only other processes miss it.
func (cs *claims) store(path string) {
	c := cs.byPath[path]
	b := append(make([]byte, 0, 96+len(path)), byte(c.flags))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.noticed))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.closed))
	_ = cs.log.Append(tree.Encode(b, path, c.state))
}

func (cs *claims) decode(b []byte) error {
	const header = 17
	if len(b) < header {
		return errNoRecord
	}
	return tree.Decode(b[header:], func(path string, state tree.Entry) {
		noticed, closed := binary.LittleEndian.Uint64(b[1:]), binary.LittleEndian.Uint64(b[9:])
		cs.byPath[path] = &claim{flags: claimFlags(b[0]), noticed: int64(noticed), closed: int64(closed), state: state}
	})
}

// above returns the claim on a renamed directory that holds path, or nil.
func (cs *claims) above(path string) *claim {
	for parent := range tree.Parents(path) {
		if c := cs.byPath[parent]; c != nil && c.flags&recursive != 0 {
			return c
		}
	}
	return nil
}

// forget drops the claims that were closed before a time.
func (cs *claims) forget(before int64) {
	maps.DeleteFunc(cs.byPath, func(_ string, c *claim) bool { return c.closed != 0 && c.closed < before })
}

// deadline returns the time after which an interrupted call cannot have made a write
// under the claim c, which may be nil. The log's time says when the call last ran.
func (cs *claims) deadline(c *claim) int64 {
	grace := 100 * time.Millisecond
	if c == nil || c.flags&held != 0 {
		grace = time.Second // its processes take a moment to die
	}
	info, err := os.Stat(cs.log.Path)
	if err != nil {
		return 0
	}
	return info.ModTime().Add(grace).UnixNano()
}

// readClaims brings the claims of all pending calls up to date.
func (j *Journal) readClaims() error {
	j.readEvents()
	for _, r := range j.pending {
		cs := j.claims[r.ID]
		if cs == nil {
			cs = j.newClaims(r.ID)
		}
		if !cs.local && r.Watched {
			if err := cs.log.Follow(func() { clear(cs.byPath) }, cs.decode); err != nil {
				return j.failed(err)
			}
		}
		cs.forget(r.Scanned)
	}
	return nil
}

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
