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
	// apart from making their directories. The rest of the tree is not walked.
	Paths []string
	// RemovesRepository says that the call may remove the root's .git. After any
	// other call, that is reverted.
	RemovesRepository bool
}

// Recording is a call between Begin and End. End must be called, once.
type Recording struct {
	journal      *Journal
	id           string
	owner        *flock.Flock
	release      func() // lets go of the repository
	gitBackupErr error
	ended        atomic.Bool
	named        map[string]tree.Entry // the call's Paths, as Begin found them
	wrote        map[string]bool
	own          map[string]tree.Delta // set by End: see ownDeltas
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
		if err := s.sync(ctx, syncOptions{only: r.Paths, limited: true}); err != nil {
			return err
		}
		if r.Paths == nil {
			rec.gitBackupErr = s.keepGitBackup(r)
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

// GitBackupErr returns why the root's repository could not be reverted if the call
// removed it. It is nil if it could, or if no backup of it is wanted.
func (r *Recording) GitBackupErr() error { return r.gitBackupErr }

// Wrote tells of a root-relative path that the call is known to write. If it lies
// in a directory that is left out, where End would not see it, it is listed as
// unrestorable. Wrote may not run beside another of the Recording's methods.
func (r *Recording) Wrote(rel string) { r.wrote[path.Clean(filepath.ToSlash(rel))] = true }

// Moved reports whether the call made the file at to, with the content that from
// had before any call that is still running. It is for End's mustRevert to ask.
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

// unseen returns the known writes of rec that lie in directories which are left out.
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
// Writes for which mustRevert, if not nil, returns true are reverted, and what
// they held stays visible in Diff. It must not use the Journal.
//
// If the change cannot be stored, End still tries to reverted, and the next
// use of the journal completes the record. There may be both a Change and an error.
func (r *Recording) End(mustRevert func(Write) bool) (change *Change, err error) {
	if r.ended.Swap(true) {
		return nil, errors.New("the recording has ended already")
	}
	defer func() { _ = r.owner.Unlock() }()
	defer r.release()
	if mustRevert == nil {
		mustRevert = func(Write) bool { return false }
	}
	var restored string // these outlast a first attempt on a full disk
	var reverted []tree.Delta
	var notRestored, notReverted error
	err = r.journal.lockedWithReserve(func(s *store) error {
		i := slices.IndexFunc(s.pending, func(p *record) bool { return p.ID == r.id })
		if i < 0 {
			return s.failed(errors.New("the call's record was removed while it ran"))
		}
		rec := s.pending[i]
		rec.RestoredGitDir, rec.Reverted = restored, reverted
		err := s.sync(context.Background(), syncOptions{only: rec.Paths, ending: rec})
		notRestored = s.restoreGitDir(rec)
		if restored = rec.RestoredGitDir; err == nil && (restored != "" || notRestored != nil) {
			err = s.resync(rec)
		}
		r.own = s.ownDeltas(rec)
		notReverted = s.revertWrites(rec, mustRevert)
		if reverted = rec.Reverted; err == nil && (len(reverted) > 0 || notReverted != nil) {
			err = s.resync(rec)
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
		if rec.Job && (len(reverted) > 0 || restored != "") {
			_ = os.WriteFile(s.path("pending", rec.ID+unreported), nil, 0o600) // the log has it anyway
		}
		s.collect()
		return nil
	})
	return change, errors.Join(err, notRestored, notReverted)
}
