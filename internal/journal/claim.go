package journal

import (
	"encoding/binary"
	"maps"
	"os"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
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
