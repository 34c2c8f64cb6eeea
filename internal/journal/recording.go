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
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Call describes what is about to run.
type Call struct {
	// Command and Dir are kept for the Change to show.
	Command, Dir string
	// Job marks a call that runs in the background.
	Job bool
	// Watched promises a [Recording.Notice] before each of the call's writes. Without
	// that, all that changes within its Scope counts as its work, and the change is
	// uncertain unless the call was brief: see Config.Brief.
	Watched bool
	// Scope, if set, holds resolved paths. All that the call can change starts with one of them.
	Scope []string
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
	// GitBackupErr says why git's objects could not be restored if the call removed them.
	GitBackupErr error

	id      string
	watched bool // its writes are told by claims
	began   time.Time
	job     atomic.Bool
	owner   *flock.Flock
	large   largeFiles

	mu    sync.Mutex // held by Notice and End, before the turn
	ended bool
	saver *saver

	// The Journal's turn guards the rest.
	mine       *claims
	thread     int   // that made the present notice
	notKept    error // why that notice must be refused
	openClaims map[string]*claim
	renamed    map[string]bool     // the savedName of each file with no copy that the call has renamed
	unseen     map[string]string   // files that it wrote in left-out directories, with that directory
	links      map[uint64][]string // by inode, the names of files that have several
	linksRead  bool                // links has those of the index
	leftOut    string              // the left-out directory of the last notice, if any
	whyLeftOut tree.Skip
	catchUps   uint
	lazy       bool // the whole tree has not been scanned for this call
	blind      bool // events are missing, so another program's writes may pass for the call's
	uncertain  bool // a notice could not be recorded
}

// Begin prepares for a call, which must not run if it fails. The error tells the
// user what to do. Otherwise End or Rollback must follow, once.
func (j *Journal) Begin(ctx context.Context, call Call) (*Recording, error) {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r := &Recording{
		Journal: j, openClaims: map[string]*claim{},
		renamed: map[string]bool{}, unseen: map[string]string{}, links: map[uint64][]string{},
	}
	if err := j.locked(ctx, func() error { return r.begin(ctx, call) }); err != nil {
		return nil, err
	}
	r.began, j.recordings = time.Now(), append(j.recordings, r)
	return r, nil
}

func (r *Recording) begin(ctx context.Context, call Call) (err error) {
	if _, err := r.recover(); err != nil {
		return err
	}
	if err := r.reserve(); err != nil {
		return err
	}
	rec := &record{Command: tree.Text(call.Command), Dir: tree.Text(call.Dir), Job: call.Job, Watched: call.Watched}
	rec.running = running{
		Paths: r.direct(call.Paths), Scope: r.scope(call.Scope), RemovesRepository: call.RemovesRepository,
	}
	var secrets []string
	for _, abs := range call.Secrets {
		if rel, inside := r.root.Rel(abs); inside {
			secrets = append(secrets, rel)
		}
	}
	// Each notice brings its own path up to date, so only the limits need a full scan.
	r.lazy = rec.Paths != nil || call.Watched && time.Since(r.measured) < time.Minute && r.index.Size() > 0
	only := slices.DeleteFunc(slices.Clone(secrets), func(rel string) bool { return r.indexed(rel, r.root.Stat(rel)) })
	if only = append(only, texts[string](rec.Paths)...); !r.lazy || len(only) > 0 {
		if err := r.sync(ctx, syncOptions{partial: r.lazy, only: only, limited: true}); err != nil {
			return err
		}
	}
	for _, rel := range secrets {
		if e := r.index.Get(rel); e.HasBlob() {
			rec.Secrets = append(rec.Secrets, edit{Delta: tree.Delta{Path: tree.Text(rel), Before: e}})
		}
	}
	if !rec.Watched && rec.Scope != nil {
		rec.Scope = append(rec.Scope, r.scope(r.linkTargets(rec))...)
	}
	if r.owner, err = r.open(rec); err != nil {
		return err
	}
	log, err := os.OpenFile(r.claimLog(rec.ID), os.O_WRONLY, 0)
	if err != nil {
		return errors.Join(r.failed(err), r.owner.Unlock())
	}
	r.watched = rec.Watched && rec.Paths == nil
	r.id, r.saver, r.mine = rec.ID, r.newSaver(rec.ID), r.newClaims(rec.ID)
	if r.mine.log.Handle, r.mine.local = log, true; !rec.Watched && rec.Paths == nil {
		r.GitBackupErr, r.large = r.backUpObjects(), r.openLargeFiles()
	}
	r.collect()
	return nil
}

// direct returns paths, or nil if a write to one of them may show elsewhere,
// through a symlink or a hard link.
func (j *Journal) direct(paths []string) (named []tree.Text) {
	for _, p := range paths {
		p = path.Clean(filepath.ToSlash(p))
		e, abs := j.root.Stat(p), j.root.Abs(p)
		if !filepath.IsLocal(p) || e.Kind != tree.Absent && e.Kind != tree.File || e.Shared ||
			workspace.Resolve(abs) != abs {
			return nil
		}
		named = append(named, tree.Text(p))
	}
	return named
}

// scope returns paths as they are matched: in lower case, and only up to the first
// letter that a file system may spell in another way.
func (j *Journal) scope(paths []string) (prefixes []tree.Text) {
	for _, p := range paths {
		rest, _ := strings.CutPrefix(p, j.root.Dir)
		if i := strings.IndexFunc(rest, func(c rune) bool { return c > '~' }); i >= 0 {
			p = p[:len(p)-len(rest)+i]
		}
		prefixes = append(prefixes, tree.Text(strings.ToLower(p)))
	}
	return prefixes
}

// linkTargets returns where the symlinks in rec's scope lead, since cp -r writes through them.
func (j *Journal) linkTargets(rec *record) (targets []string) {
	for path, e := range j.index.Beneath("") {
		if e.Kind == tree.Link && rec.inScope(j.root.Abs(path), false) {
			targets = append(targets, workspace.Resolve(j.root.Abs(path)))
		}
	}
	return targets
}

// ID returns the ID that the call's Change will have.
func (r *Recording) ID() string { return r.id }

// MarkJob says that the call has gone on in the background.
func (r *Recording) MarkJob() { r.job.Store(true) }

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
	err = r.lockedWithReserve(func() error {
		rec := r.pendingRecord(r.id)
		if rec == nil {
			return r.failed(errors.New("the call's record was removed while it ran"))
		}
		o := syncOptions{partial: rec.Watched || rec.Paths != nil, only: texts[string](rec.Paths), ending: rec}
		if err := r.sync(context.Background(), o); err != nil {
			return err
		}
		if notRestored = r.restoreGitDir(rec); errors.As(notRestored, new(*storeError)) {
			return notRestored
		}
		rec.Job = rec.Job || r.job.Load()
		long := rec.Job || took > r.config.Brief
		rec.Uncertain = rec.Uncertain || r.uncertain || r.blind && long && rec.Paths == nil ||
			!o.partial && (long || r.wroteUnmentioned(rec))
		r.listUnseen(rec)
		r.large.saveLost(rec, r.saver)
		if change, err = r.commit(rec); err == nil {
			r.collect()
		}
		return err
	})
	return change, cmp.Or(err, notRestored)
}

// wroteUnmentioned reports whether rec holds a protected file that its command does not
// mention. Programs seldom write those, so it may well be the user's edit.
func (r *Recording) wroteUnmentioned(rec *record) bool {
	return rec.Scope == nil && slices.ContainsFunc(r.protectedWrites(rec), func(file tree.Text) bool {
		name := path.Base(string(file))
		if tree.GitDir(string(file)) != "" {
			name = "git"
		}
		return !strings.Contains(string(rec.Command), name)
	})
}

func (r *Recording) release() {
	defer r.takeTurn()()
	r.recordings = slices.DeleteFunc(r.recordings, func(other *Recording) bool { return other == r })
	r.large.close()
	delete(r.claims, r.id)
	_ = r.mine.log.Handle.Close()
	_ = r.owner.Unlock()
}

// listUnseen adds to rec the writes in left-out directories, which no scan finds.
func (r *Recording) listUnseen(rec *record) {
	parts := sync.OnceValue(rec.split)
	for path, top := range r.unseen {
		if r.index.Get(top).Kind == tree.Dir && !parts().cameOrWent(top) &&
			!slices.Contains(parts().lost, tree.Text(top)) {
			rec.Left = append(rec.Left, tree.Text(path))
		}
	}
}

// Rollback ends the call and undoes it, but for the paths that it returns. The change and its
// undo stay in the history. After an error, the change may still stand.
func (r *Recording) Rollback() (left []string, err error) {
	change, err := r.End()
	if err != nil || change == nil {
		return nil, err
	}
	stashed := func(w Write) bool { return strings.HasSuffix(w.Path, "/refs/stash") }
	if len(change.Unrestorable) > 0 && slices.ContainsFunc(change.Git, stashed) {
		return nil, fmt.Errorf("its stash may hold the only copy of %q", change.Unrestorable[0])
	}
	undo, err := r.Undo(change.ID, false)
	if err != nil && !errors.Is(err, ErrUnrestorable) {
		return nil, err
	}
	return undo.Unrestorable, nil
}
