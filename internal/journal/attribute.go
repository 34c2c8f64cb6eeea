package journal

import (
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// attribute finds whose work each delta of a scan is. The first of these that applies decides:
//
//  1. A call that named the path beforehand, as write_file and an undo do.
//  2. The watched calls whose claim explains it.
//  3. A watched call whose claim does not, since the user changed the path afterwards.
//     Its edit ends at the state that it left, so that undo finds a conflict.
//  4. The calls with no listener: those in the foreground, or else the jobs.
//
// What is left is the user's.
func (s *store) attribute(deltas []tree.Delta, o syncOptions, began int64) map[*record][]edit {
	var writers []*writer
	for _, r := range s.pending {
		writers = append(writers, s.newWriter(r, o, began))
	}
	shares := map[*record][]edit{}
	for _, d := range deltas {
		if d.Quiet || d.Before.Same(d.After) {
			continue
		}
		var owners []*writer
		var wrote int64
		for _, w := range writers {
			switch w.match(d); {
			case w.rank == notItsWork || len(owners) > 0 && w.rank < owners[0].rank:
				continue
			case len(owners) > 0 && w.rank > owners[0].rank:
				owners, wrote = nil, 0
			}
			owners, wrote = append(owners, w), max(wrote, w.wrote)
		}
		for _, w := range owners {
			e := edit{Delta: d, At: began, Joint: len(owners) > 1}
			if w.rank == changedSince {
				e.After = w.claim.state
			} else if w.Interrupted && d.Changed > w.deadline() ||
				!e.Joint && w.claim != nil && w.claim.flags&ambiguous != 0 {
				w.Uncertain = true
			}
			shares[w.record], w.Wrote = append(shares[w.record], e), max(w.Wrote, wrote)
		}
	}
	return shares
}

// rank is how strong the evidence is that a delta is a call's work.
type rank int

const (
	notItsWork rank = iota
	unwatchedJob
	unwatchedCall
	approvedRemoval
	changedSince
	claimed
	named
)

// A writer is a pending call, with what is needed to tell its work during one scan.
type writer struct {
	*record
	claims   *claims
	began    int64 // the scan
	alive    time.Time
	ending   bool
	restored string
	paths    map[string]bool // true for a named path, and false for a directory above one

	// match sets these.
	rank  rank
	claim *claim
	wrote int64
}

func (s *store) newWriter(r *record, o syncOptions, began int64) *writer {
	w := &writer{
		record: r, claims: s.claims[r.ID], began: began, ending: r == o.ending, restored: o.restored,
		paths: map[string]bool{},
	}
	if r.Interrupted {
		w.alive = s.lastAlive(r)
	}
	for _, path := range r.Paths {
		for parent := range tree.Parents(string(path)) {
			w.paths[parent] = w.paths[parent] || false
		}
		w.paths[string(path)] = true
	}
	if o.restored != "" { // that is for the calls that saw it go, whose edits it cancels
		for _, e := range r.Edits {
			w.paths[string(e.Path)] = e.After.Kind == tree.Absent
		}
	}
	return w
}

// match weighs the evidence that d is the call's work.
func (w *writer) match(d tree.Delta) {
	path := string(d.Path)
	w.rank, w.claim, w.wrote = notItsWork, nil, w.began
	switch {
	case w.restored != "" && tree.Within(w.restored, path):
		if w.paths[path] {
			w.rank, w.wrote = named, 0
		}
	case w.Paths != nil:
		if w.names(d) {
			w.rank = named
		}
	case w.Watched:
		w.matchClaims(d)
	case w.RemovesRepository && tree.GitDir(path) != "":
		w.rank = approvedRemoval
	case w.Job && !w.ending:
		w.rank = unwatchedJob
	default:
		w.rank = unwatchedCall
	}
}

func (w *writer) names(d tree.Delta) bool {
	if isNamed, isAbove := w.paths[string(d.Path)]; isNamed || isAbove && d.After.Kind == tree.Dir {
		return true
	}
	for parent := range tree.Parents(string(d.Path)) {
		if w.paths[parent] && parent != "." {
			return true
		}
	}
	return false
}

func (w *writer) matchClaims(d tree.Delta) {
	own := w.claims.byPath[string(d.Path)]
	// One that was closed during the scan may be newer than what the scan saw.
	if own != nil && (own.closed >= w.began || own.explains(d.After)) {
		w.rank, w.claim = claimed, own
	} else if w.claim = w.claims.above(string(d.Path)); w.claim != nil {
		w.rank = claimed
	} else if own != nil && !own.state.SameFile(d.Before) {
		w.rank, w.claim, w.wrote = changedSince, own, own.noticed
	}
	if w.rank == claimed {
		w.wrote = max(w.claim.noticed, d.Changed)
	}
}

// deadline returns the time after which an interrupted call cannot have made the
// write that it was last matched with.
func (w *writer) deadline() int64 {
	switch c := w.claim; {
	case c != nil && c.closed != 0 && c.flags&recursive == 0:
		return w.began // the state is proof enough
	case c == nil || c.flags&held != 0:
		return w.alive.Add(time.Second).UnixNano() // its processes take a moment to die
	}
	return w.alive.Add(100 * time.Millisecond).UnixNano()
}
