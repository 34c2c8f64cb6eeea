package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/proc"
)

// Undo reverts a change, and returns the undo, which is a Change too. An empty id
// means the change that wrote last, of those that are no undo and not undone.
// It removes or overwrites nothing of which it cannot keep a copy.
//
// It changes nothing if it returns ErrBusy or an *UncertainError, or, unless
// force is set, a *ConflictError. If it fails half way it returns both an
// interrupted Change and an error, and can be run again.
func (j *Journal) Undo(id string, force bool) (undo *Change, err error) {
	named := id != ""
	err = j.withStore(missing(id), func() error {
		id = cmp.Or(id, lastWriter(j.history, "")) // it stays so for a second attempt, on a full disk
		target, err := j.lookup(id)
		switch by := undoneBy(j.history)[id]; {
		case by != "" && !j.restoredNothing(by):
			return fmt.Errorf("%w: %s was undone by %s", ErrNothingToUndo, id, by)
		case err != nil:
			return err
		case target.Uncertain && (!named || !force):
			return &UncertainError{id, lastWriter(j.history, id)}
		}
		undo, err = j.undo(target, force)
		return err
	})
	return undo, err
}

// restoredNothing reports whether an undo only passed over its target. That may be tried again, as on another branch.
func (j *Journal) restoredNothing(undo string) bool {
	r, err := j.lookup(undo)
	return err == nil && len(r.Edits) == 0
}

// lastWriter returns the change that wrote last, of those that are no undo, not undone and not except.
func lastWriter(history []summary, except string) (id string) {
	undone, last := undoneBy(history), int64(0)
	for _, h := range history {
		wrote := cmp.Or(h.Wrote, h.Time.UnixNano())
		if h.Writes > 0 && h.Undoes == "" && undone[h.ID] == "" && h.ID != except && wrote >= last {
			id, last = h.ID, wrote
		}
	}
	return id
}

func (j *Journal) lookup(id string) (*record, error) {
	if j.find(id) < 0 {
		return nil, missing(id)
	}
	r, err := j.read("changes", id)
	return r, j.failed(err)
}

func missing(id string) error {
	if id == "" {
		return ErrNothingToUndo
	}
	return fmt.Errorf("%w: %q", ErrNotFound, id)
}

func tempName(id string) string { return ".sinkguard-" + id }

func (j *Journal) undo(target *record, force bool) (*Change, error) {
	if err := j.sync(context.Background(), syncOptions{}); err != nil {
		return nil, err
	}
	p, undone := j.newPlan(target), undoneBy(j.history)
	for _, h := range j.history {
		if h.ID == target.ID || h.Time.Before(target.Time) {
			continue
		}
		overlaps := h.Began < target.Wrote && h.Wrote > target.Time.UnixNano() ||
			target.Wrote == 0 && slices.Contains(target.Overlaps, h.ID)
		switch other, err := j.read("changes", h.ID); {
		case err != nil: // its paths are conflicts then
		case h.Undoes == target.ID && h.Partial:
			p.resume(other)
		case h.Undoes != "": // an undo removes objects only with their whole repository
		case undone[h.ID] == "":
			if p.later = append(p.later, other); overlaps {
				p.include(other, 0)
			}
		case overlaps:
			p.include(other, j.history[j.find(undone[h.ID])].Time.UnixNano())
		}
	}
	undo, err := p.execute(&record{Command: tree.Text("sinkguard undo " + target.ID), Undoes: target.ID}, force)
	if err != nil {
		return undo, err
	}
	undo.UndoneCommand = string(target.Command)
	for _, r := range j.pending {
		if r.Wrote > target.Wrote && len(runs(r.Edits)) > 0 {
			undo.Running = append(undo.Running, string(r.Command))
		}
	}
	if len(undo.Writes)+len(undo.Git)+len(undo.Partial) == 0 && slices.ContainsFunc(p.left, p.matters) {
		err = ErrUnrestorable
	}
	return undo, err
}

// matters reports whether a path is more than a cache, which tools can fill again.
func (p *plan) matters(path tree.Text) bool {
	dir, _ := tree.Split(string(path))
	_, why := p.rules.LeftOut(p.index, dir)
	return why != tree.Cache && p.parts.all[string(path)].Before.Skip != tree.Cache
}

// Reapply makes the writes that were reverted after a change of format 1 once more,
// for when they were the user's own. The result is a Change like any call's, or nil
// if the files are that way already. Its errors are those of [Journal.Undo].
func (j *Journal) Reapply(id string, force bool) (change *Change, err error) {
	err = j.withStore(missing(id), func() error {
		r, err := j.lookup(id)
		if err != nil {
			return err
		} else if len(r.Reverted) == 0 {
			return fmt.Errorf("%w: no file was put back after %s", ErrNothingToUndo, id)
		}
		target := &record{ID: id}
		for _, e := range r.Reverted {
			e.Before, e.After = e.After, e.Before
			target.Edits = append(target.Edits, e)
		}
		if err = j.sync(context.Background(), syncOptions{}); err == nil {
			again := &record{Command: tree.Text("sinkguard undo --put-back " + id)}
			change, err = j.newPlan(target).execute(again, force)
		}
		return err
	})
	return change, err
}

// execute reverts the target, and records that as r.
func (p *plan) execute(r *record, force bool) (*Change, error) {
	p.revertAll(force)
	if err := p.check(force); err != nil {
		return nil, err
	}
	// Paths must not be empty, which would claim every path.
	r.Paths = texts[tree.Text](append(slices.Collect(maps.Keys(p.want)), tempName("")))
	for _, m := range p.moves {
		r.Paths = append(r.Paths, tree.Text(m.From), tree.Text(m.To))
	}
	owner, err := p.open(r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = owner.Unlock() }()

	p.saveReplaced(p.newSaver(r.ID))
	p.leaveGroups()
	left, failure := p.restore(r.ID).Run()
	for _, path := range left {
		// In a repository that stays, a directory may have gained another branch or work tree.
		if dir := tree.GitDir(path); dir == "" || p.want[path].Kind != tree.Absent || p.parts.cameOrWent(dir) {
			p.left = append(p.left, tree.Text(cmp.Or(dir, path)))
		}
	}
	r.Left, r.Partial = p.left, texts[tree.Text](slices.Collect(maps.Keys(p.partial)))
	if err := p.sync(context.Background(), syncOptions{ending: r}); err != nil {
		return nil, err
	}
	r.Interrupted = failure != nil
	undo, err := p.commit(r)
	return undo, cmp.Or(err, failure)
}

// check returns why the plan may not be carried out.
func (p *plan) check(force bool) error {
	// A writer may be about to close the file, as a child does between fork and exec.
	err := p.checkWriters()
	for deadline := time.Now().Add(time.Second); err != nil && time.Now().Before(deadline); err = p.checkWriters() {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		return err
	}
	if (len(p.conflicts) > 0 || p.gitMoved) && !force {
		paths := texts[tree.Text](slices.Collect(maps.Keys(p.conflicts)))
		return &ConflictError{p.target.ID, p.shownAll(paths), p.gitMoved}
	}
	for path, want := range p.want {
		if want.SameContent(p.now(path)) {
			continue
		}
		if err := p.verify(want); err != nil && !force && want.Kind != tree.Dir {
			return fmt.Errorf("cannot restore %q: %w; --force restores the rest", path, err)
		} else if err != nil {
			p.leave(path)
		}
	}
	return nil
}

// verify checks that the store has the content of e, undamaged.
func (p *plan) verify(e tree.Entry) error {
	switch {
	case !restorable(e), e.Saved != "" && !tree.Stat(p.path("files", e.Saved)).Holds(e):
		return errors.New("the saved file is missing or has changed")
	case e.Saved == "" && e.HasBlob():
		return p.blobs.Copy(io.Discard, e.Hash)
	}
	return nil
}

// checkWriters refuses to replace a file that a process is writing. It would go on
// with the old one, or mix its writes with the restored content.
func (p *plan) checkWriters() (busy error) {
	paths := slices.Collect(maps.Keys(p.want))
	for path, group := range p.groups {
		if group != gitGroup {
			paths = append(paths, path)
		}
	}
	var suspects []string
	for _, path := range paths {
		open, known := p.root.OpenForWriting(path)
		if open { // it may belong to another user or container, and so not be found
			busy = fmt.Errorf("another process has %q %w", p.shown(tree.Text(path)), ErrBusy)
		}
		if open || !known {
			suspects = append(suspects, p.root.Abs(path))
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	if process, file, ok := proc.Writer(suspects); ok {
		path, _ := p.root.Rel(file)
		busy = fmt.Errorf("%s (process %d) has %q %w", process.Name, process.PID, p.shown(tree.Text(path)), ErrBusy)
	}
	return busy
}

// saveReplaced saves what the plan would destroy, and leaves what cannot be saved.
func (p *plan) saveReplaced(v *saver) {
	replaced, leaving := maps.Clone(p.want), p.movingAway()
	for _, m := range p.moves {
		replaced[m.To] = tree.Entry{}
	}
	for path, want := range replaced {
		now := p.now(path)
		if !p.lacksCopy(now) || now.SameContent(want) || covers(leaving, path) || p.leftGroups[p.groups[path]] {
			continue
		}
		// What the user excluded is never stored.
		if now.Skip == tree.Excluded || now.Skip == tree.Git || v.save(savedFile{path, now}, false) != nil {
			p.leave(path)
		}
	}
}
