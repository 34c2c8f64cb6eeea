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
	noticed int64 // when the last notice came
	closed  int64 // zero while it is open
	// state is the file as the last notice found it, or as it was last seen if the
	// claim is held or closed. It has no content.
	state tree.Entry
}

type claimFlags byte

const (
	held      claimFlags = 1 << iota // the file is open for writing, so only changes in place are the call's
	recursive                        // a directory was renamed from or to here, so all beneath is claimed
	contended                        // another program had it open for writing first, as with a database
	ambiguous                        // both have had it open for long, so a change may be either's
)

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

func (c *claim) encode(path string) []byte {
	b := append(make([]byte, 0, 96+len(path)), byte(c.flags))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.noticed))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.closed))
	return tree.Encode(b, path, c.state)
}

// claims are those of one running call.
type claims struct {
	byPath map[string]*claim
	log    *appendlog.File // nil for a call of this process
}

func (cs *claims) decode(b []byte) error {
	const header = 17
	if len(b) < header {
		return errDamaged
	}
	return tree.Decode(b[header:], func(path string, state tree.Entry) {
		noticed, closed := binary.LittleEndian.Uint64(b[1:]), binary.LittleEndian.Uint64(b[9:])
		cs.byPath[path] = &claim{claimFlags(b[0]), int64(noticed), int64(closed), state}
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

// readClaims brings the claims of all pending calls up to date.
func (s *store) readClaims() error {
	for _, r := range s.pending {
		cs := s.claims[r.ID]
		if cs == nil {
			cs = &claims{byPath: map[string]*claim{}, log: &appendlog.File{Path: s.claimLog(r.ID)}}
			s.claims[r.ID] = cs
		}
		if cs.log != nil && r.Watched {
			if err := cs.log.Follow(func() { clear(cs.byPath) }, cs.decode); err != nil {
				return s.failed(err)
			}
		}
		cs.forget(r.Scanned)
	}
	return nil
}

func (j *Journal) claimLog(id string) string { return j.path("pending", id+".lock") }

// lastAlive returns when the process of an interrupted call was last known to run.
func (s *store) lastAlive(r *record) time.Time {
	if info, err := os.Stat(s.claimLog(r.ID)); err == nil {
		return info.ModTime()
	}
	return r.Time
}
