package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Call describes what is about to run.
type Call struct {
	// Command and Dir are only kept for the Change to show.
	Command, Dir string
	// Job marks a call that runs in the background.
	Job bool
	// Watched promises a [Recording.Notice] before each of the call's writes. Without
	// that, all that changes while the call runs counts as its work, and the change
	// is uncertain unless the call was brief: see Config.Brief.
	Watched bool
	// Paths, if set, are the only root-relative paths that the call writes,
	// apart from making their directories. The tree is not walked.
	Paths []string
	// RemovesRepository says that the call may remove the root's .git. After any
	// other call, that is restored.
	RemovesRepository bool
	// Secrets are the absolute paths of files whose values the call may copy. The change
	// keeps their present versions for [Journal.Versions].
	Secrets []string
}

// Recording is a call between Begin and End. It is safe for concurrent use.
type Recording struct {
	*Journal
	id           string
	began        time.Time
	owner        *flock.Flock
	gitBackupErr error
	large        largeFiles

	mu    sync.Mutex // held by Notice and End, before the turn
	ended bool
	job   bool
	saver *saver

	// The Journal's turn guards the rest.
	mine        *claims
	log         appendlog.Writer
	open        map[string][]int // the open claims, with the threads that asked; nil after End
	timer       *time.Timer      // runs closeClaims
	pause       time.Duration
	renamed     map[string]bool     // the savedName of each file with no copy that the call has renamed
	unseen      map[string]string   // files that it wrote in left-out directories, with that directory
	links       map[uint64][]string // by inode, the names of files that have several
	linksRead   bool                // links has those of the index
	lastLeftOut struct {
		top string
		why tree.Skip
	} // the last answer of leftOut, since an install writes thousands of files in one place
	scanDue   bool
	nextScan  time.Time // scans that can wait take at most a fifth of the time
	catchUps  uint
	uncertain bool // a notice could not be recorded
}

// Begin takes the before-images for a call, which must not run if it fails. The
// error tells the user what to do. Otherwise End or Rollback must follow, once.
func (j *Journal) Begin(ctx context.Context, call Call) (*Recording, error) {
	r := &record{
		Command: tree.Text(call.Command), Dir: tree.Text(call.Dir), Job: call.Job, Watched: call.Watched,
		Paths: j.direct(call.Paths), RemovesRepository: call.RemovesRepository,
	}
	rec := &Recording{
		Journal: j, mine: &claims{byPath: map[string]*claim{}}, open: map[string][]int{},
		renamed: map[string]bool{}, unseen: map[string]string{}, links: map[uint64][]string{},
	}
	err := j.locked(ctx, func(s *store) (err error) {
		if _, err := s.recover(); err != nil {
			return err
		}
		if err := s.reserve(); err != nil {
			return err
		}
		if err := s.sync(ctx, syncOptions{partial: r.Paths != nil, only: r.Paths, limited: true}); err != nil {
			return err
		}
		if !r.Watched && r.Paths == nil {
			rec.gitBackupErr, rec.large = s.backUpObjects(), s.openLargeFiles()
		}
		for _, abs := range call.Secrets {
			if path, _ := s.root.Rel(abs); s.index.Get(path).HasBlob() {
				r.Secrets = append(r.Secrets, edit{Delta: tree.Delta{Path: tree.Text(path), Before: s.index.Get(path)}})
			}
		}
		if rec.owner, err = s.open(r); err != nil {
			return err
		}
		if rec.log.File, err = os.OpenFile(s.claimLog(r.ID), os.O_WRONLY, 0); err != nil {
			return errors.Join(s.failed(err), rec.owner.Unlock())
		}
		rec.id, rec.saver, s.claims[r.ID] = r.ID, s.newSaver(r.ID), rec.mine
		s.collect()
		return nil
	})
	if err != nil {
		rec.large.close()
		return nil, err
	}
	rec.began, rec.timer = time.Now(), time.AfterFunc(time.Hour, rec.closeClaims)
	return rec, nil
}

// direct returns paths, or nil if a write to one of them may show elsewhere,
// through a symlink or a hard link.
func (j *Journal) direct(paths []string) (named []tree.Text) {
	for _, p := range paths {
		p = path.Clean(filepath.ToSlash(p))
		if e := j.root.Stat(p); !filepath.IsLocal(p) || e.Kind != tree.Absent && e.Kind != tree.File || e.Shared {
			return nil
		}
		for parent := range tree.Parents(p) {
			if j.root.Stat(parent).Kind == tree.Link {
				return nil
			}
		}
		named = append(named, tree.Text(p))
	}
	return named
}

// ID returns the ID that the call's Change will have.
func (r *Recording) ID() string { return r.id }

// GitBackupErr returns why git's objects could not be restored if the call removed them, or nil.
func (r *Recording) GitBackupErr() error { return r.gitBackupErr }

// MarkJob says that the call has gone on in the background.
func (r *Recording) MarkJob() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.job = true
}

// End records what the call changed, and returns nil if that is nothing.
//
// If the change cannot be stored, the next use of the journal completes the
// record. There may be both a Change and an error.
func (r *Recording) End() (change *Change, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return nil, errors.New("the recording has ended already")
	}
	r.ended = true
	defer r.release()
	took := time.Since(r.began)
	var notRestored error
	err = r.lockedWithReserve(func(s *store) error {
		rec := s.running(r.id)
		if r.open = nil; rec == nil {
			return s.failed(errors.New("the call's record was removed while it ran"))
		}
		o := syncOptions{partial: rec.Watched || rec.Paths != nil, only: rec.Paths, ending: rec}
		if err := s.sync(context.Background(), o); err != nil {
			return err
		}
		if notRestored = s.restoreGitDir(rec); errors.As(notRestored, new(*storeError)) {
			return notRestored
		}
		rec.Job = rec.Job || r.job
		rec.Uncertain = rec.Uncertain || r.uncertain || !o.partial && (rec.Job || took > r.config.Brief)
		r.listUnseen(s, rec)
		r.large.saveLost(rec, r.saver)
		if change, err = s.commit(rec); err == nil {
			s.collect()
		}
		return err
	})
	return change, cmp.Or(err, notRestored)
}

func (r *Recording) release() {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.open = nil
	r.timer.Stop()
	r.large.close()
	delete(r.claims, r.id)
	_ = r.log.File.Close()
	_ = r.owner.Unlock()
}

// listUnseen adds to rec the writes in left-out directories, which no scan finds.
func (r *Recording) listUnseen(s *store, rec *record) {
	if len(r.unseen) == 0 {
		return
	}
	parts := rec.split()
	for path, top := range r.unseen {
		if s.index.Get(top).Kind == tree.Dir && !parts.cameOrWent(top) && !slices.Contains(parts.lost, tree.Text(top)) {
			rec.Left = append(rec.Left, tree.Text(path))
		}
	}
}

// Rollback ends the call and undoes it. The change and its undo stay in the history.
func (r *Recording) Rollback() error {
	change, err := r.End()
	if err != nil || change == nil {
		return err
	}
	undo, err := r.Undo(change.ID, false)
	if undo != nil && len(undo.Unrestorable) > 0 {
		return fmt.Errorf("%q cannot be restored", undo.Unrestorable[0])
	}
	return err
}
