package journal

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Call describes what is about to run.
type Call struct {
	// Command and Dir are only kept for the Change to show.
	Command, Dir string
	// Job marks a call that runs in the background. What changes during
	// another call is recorded under that one.
	Job bool
	// Paths, if set, are the only root-relative paths that the call writes,
	// apart from making their folders. The rest of the tree is not walked.
	Paths []string
	// RemovesRepository says that the call may remove the root's .git. After any
	// other call, that is put back.
	RemovesRepository bool
}

// Recording is a call between Begin and End. End must be called, once.
type Recording struct {
	journal *Journal
	id      string
	owner   *flock.Flock
	release func() // lets go of the repository
	noSpare error
	ended   atomic.Bool
	named   map[string]tree.Entry // the call's Paths, as Begin found them
	wrote   map[string]bool
	own     map[string]tree.Delta // set by End: see ownDeltas
}

// Begin takes the before-images for a call, which must not run if it fails. The
// error tells the user what to do.
func (j *Journal) Begin(ctx context.Context, call Call) (*Recording, error) {
	r := &record{Command: tree.Text(call.Command), Dir: tree.Text(call.Dir), Job: call.Job, RemovesRepository: call.RemovesRepository}
	rec := &Recording{journal: j, named: j.direct(call.Paths), wrote: map[string]bool{}}
	for p := range rec.named {
		r.Paths = append(r.Paths, tree.Text(p))
	}
	err := j.locked(ctx, func(s *store) (err error) {
		if _, err := s.recover(); err != nil {
			return err
		}
		if err := s.reserve(); err != nil {
			return err
		}
		if err := s.sync(ctx, look{only: r.Paths, limited: true}); err != nil {
			return err
		}
		if r.Paths == nil {
			rec.noSpare = s.keepSpare(r)
		}
		if rec.owner, err = s.open(r); err != nil {
			return err
		}
		rec.release = s.holdRepository()
		s.collect()
		return nil
	})
	if err != nil {
		return nil, err
	}
	rec.id = r.ID
	return rec, nil
}

// direct returns the state of paths, or nil if a write to one of them may show
// elsewhere, through a symlink or a hard link.
func (j *Journal) direct(paths []string) map[string]tree.Entry {
	named := map[string]tree.Entry{}
	for _, p := range paths {
		p = path.Clean(filepath.ToSlash(p))
		e := tree.Stat(j.config.Root, p)
		if !filepath.IsLocal(p) || e.Kind != tree.Absent && e.Kind != tree.File || e.Shared {
			return nil
		}
		for parent := range tree.Parents(p) {
			if tree.Stat(j.config.Root, parent).Kind == tree.Link {
				return nil
			}
		}
		named[p] = e
	}
	return named
}

// ID returns the ID that the call's Change will have.
func (r *Recording) ID() string { return r.id }

// NoSpare returns why the root's repository could not be put back if the call
// removed it. It is nil if it could, or if no spare of it is wanted.
func (r *Recording) NoSpare() error { return r.noSpare }

// Wrote tells of a root-relative path that the call is known to write. If it lies
// in a folder that is left out, where End would not see it, it is listed as
// unrestorable. Wrote may not run beside another of the Recording's methods.
func (r *Recording) Wrote(rel string) { r.wrote[path.Clean(filepath.ToSlash(rel))] = true }

// Moved reports whether the call made the file at to, with the content that from
// had before any call that is still running. It is for End's putBack to ask.
func (r *Recording) Moved(from, to string) bool {
	was, now := r.own[from].Before, r.own[to].After
	return was.HasBlob() && was.SameContent(now)
}

// ownDeltas returns the deltas of r, but for paths that another running call
// found in another state, and may have written.
func (s *store) ownDeltas(r *record) map[string]tree.Delta {
	own := r.byPath()
	for _, other := range s.pending {
		for _, d := range other.Deltas {
			if path := string(d.Path); !d.Before.Same(own[path].Before) {
				delete(own, path)
			}
		}
	}
	return own
}

// unseen returns the known writes of rec that lie in folders which are left out.
func (r *Recording) unseen(s *store, rec *record) (paths []tree.Text) {
	for p, was := range r.named {
		if was.Kind != tree.Absent && tree.Stat(s.config.Root, p) != was {
			r.wrote[p] = true
		}
	}
	if len(r.wrote) == 0 {
		return nil
	}
	known, told := rec.byPath(), rec.change().Unrestorable
	for p := range r.wrote {
		if s.index.Get(p).Kind != tree.Absent || known[p].Path != "" {
			continue
		}
		for parent := range tree.Parents(p) {
			if e := s.index.Get(parent); e.Kind != tree.Absent {
				d, changed := known[parent]
				if isNew := changed && d.Before.Kind == tree.Absent; e.Skip != tree.Kept && !isNew && !slices.Contains(told, parent) {
					paths = append(paths, tree.Text(p))
				}
				break
			}
		}
	}
	return paths
}

// End records what the call changed, and returns nil if that is nothing.
//
// Writes for which putBack, if not nil, returns true are reverted, and what
// they held stays visible in Diff. It must not use the Journal.
//
// If the change cannot be stored, End still tries to put back, and the next
// use of the journal completes the record. There may be both a Change and an error.
func (r *Recording) End(putBack func(Write) bool) (change *Change, err error) {
	if r.ended.Swap(true) {
		return nil, errors.New("the recording has ended already")
	}
	defer func() { _ = r.owner.Unlock() }()
	defer r.release()
	if putBack == nil {
		putBack = func(Write) bool { return false }
	}
	var rescued string // these outlast a first attempt on a full disk
	var reverted []tree.Delta
	var notRescued, notReverted error
	err = r.journal.urgently(func(s *store) error {
		i := slices.IndexFunc(s.pending, func(p *record) bool { return p.ID == r.id })
		if i < 0 {
			return s.failed(errors.New("the call's record was removed while it ran"))
		}
		rec := s.pending[i]
		rec.Rescued, rec.PutBack = rescued, reverted
		err := s.sync(context.Background(), look{only: rec.Paths, ending: rec})
		notRescued = s.rescue(rec)
		if rescued = rec.Rescued; err == nil && (rescued != "" || notRescued != nil) {
			err = s.settle(rec)
		}
		r.own = s.ownDeltas(rec)
		notReverted = s.putBack(rec, putBack)
		if reverted = rec.PutBack; err == nil && (len(reverted) > 0 || notReverted != nil) {
			err = s.settle(rec)
		}
		if err != nil {
			known := rec.change()
			change = &known
			return err
		}
		rec.Left = r.unseen(s, rec)
		if change, err = s.commit(rec); err != nil {
			return err
		}
		if rec.Job && (len(reverted) > 0 || rescued != "") {
			_ = os.WriteFile(s.path("pending", rec.ID+untold), nil, 0o600) // the log has it anyway
		}
		s.collect()
		return nil
	})
	return change, errors.Join(err, notRescued, notReverted)
}
