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
// It changes nothing if it returns a *BusyError or an *UncertainError, or, unless
// force is set, a *ConflictError. If it fails half way it returns both an
// interrupted Change and an error, and can be run again.
func (j *Journal) Undo(id string, force bool) (undo *Change, err error) {
	if !j.exists() {
		_, err := pick(nil, id)
		return nil, err
	}
	named := id != ""
	err = j.reading(func(s *store) error {
		picked, err := pick(s.history, id)
		if err != nil {
			return err
		}
		id = picked // for a second attempt, on a full disk
		target, err := s.read("changes", id)
		if err != nil {
			return s.failed(err)
		}
		if target.Uncertain && (!named || !force) {
			previous, _ := pick(slices.Delete(slices.Clone(s.history), s.find(id), s.find(id)+1), "")
			return &UncertainError{id, previous}
		}
		undo, err = s.undo(target, force)
		return err
	})
	return undo, err
}

func pick(history []summary, id string) (string, error) {
	undone := undoneBy(history)
	if by := undone[id]; by != "" {
		return "", fmt.Errorf("%w: %s was undone by %s", ErrNothingToUndo, id, by)
	}
	var last summary
	for _, h := range history {
		if h.ID == id {
			return id, nil
		}
		if h.Writes > 0 && h.Undoes == "" && undone[h.ID] == "" &&
			(last.ID == "" || h.lastWrite() >= last.lastWrite()) {
			last = h
		}
	}
	switch {
	case id != "":
		return "", fmt.Errorf("%w: %q", ErrNotFound, id)
	case last.ID == "":
		return "", ErrNothingToUndo
	}
	return last.ID, nil
}

func (h summary) lastWrite() int64 { return cmp.Or(h.Wrote, h.Time.UnixNano()) }

func tempName(id string) string { return ".sinkguard-" + id }

func (s *store) undo(target *record, force bool) (*Change, error) {
	if err := s.sync(context.Background(), syncOptions{}); err != nil {
		return nil, err
	}
	p, undone := s.newPlan(target), undoneBy(s.history)
	for _, h := range s.history {
		overlaps := h.Began < target.Wrote && h.Wrote > target.Time.UnixNano() ||
			target.Wrote == 0 && slices.Contains(target.Overlaps, h.ID)
		attempt := h.Undoes == target.ID && h.Partial
		if !attempt && (!overlaps || h.Undoes != "" || h.ID == target.ID) {
			continue
		}
		switch other, err := s.read("changes", h.ID); {
		case err != nil: // its paths are conflicts then
		case attempt:
			p.resume(other)
		case undone[h.ID] != "":
			p.include(other, s.history[s.find(undone[h.ID])].Time.UnixNano())
		default:
			p.include(other, 0)
		}
	}
	undo, err := s.execute(p, &record{Command: tree.Text("sinkguard undo " + target.ID), Undoes: target.ID}, force)
	if err != nil {
		return undo, err
	}
	for _, r := range s.pending {
		if r.Wrote > target.Wrote && len(runs(r.Edits)) > 0 {
			undo.Running = append(undo.Running, string(r.Command))
		}
	}
	if len(undo.Writes)+len(undo.Git)+len(undo.Partial) == 0 && len(undo.Unrestorable) > 0 {
		err = ErrUnrestorable
	}
	return undo, err
}

// Reapply makes the writes that were reverted after a change of format 1 once more,
// for when they were the user's own. The result is a Change like any call's, or nil
// if the files are that way already. Its errors are those of [Journal.Undo].
func (j *Journal) Reapply(id string, force bool) (change *Change, err error) {
	r, _, err := j.lookup(id)
	if err != nil {
		return nil, err
	} else if len(r.Reverted) == 0 {
		return nil, fmt.Errorf("%w: no file was put back after %s", ErrNothingToUndo, id)
	}
	target := &record{ID: id}
	for _, e := range r.Reverted {
		target.Edits = append(target.Edits, edit{Delta: tree.Delta{Path: e.Path, Before: e.After, After: e.Before}})
	}
	err = j.reading(func(s *store) (err error) {
		if err = s.sync(context.Background(), syncOptions{}); err == nil {
			again := &record{Command: tree.Text("sinkguard undo --put-back " + id)}
			change, err = s.execute(s.newPlan(target), again, force)
		}
		return err
	})
	return change, err
}

// execute reverts a plan's target, and records that as r.
func (s *store) execute(p *plan, r *record, force bool) (*Change, error) {
	p.revertAll(force)
	if err := p.check(force); err != nil {
		return nil, err
	}
	r.Paths = []tree.Text{tree.Text(tempName(""))} // so that it is not empty, which would claim every path
	for path := range p.want {
		r.Paths = append(r.Paths, tree.Text(path))
	}
	for _, m := range p.moves {
		r.Paths = append(r.Paths, tree.Text(m.From), tree.Text(m.To))
	}
	slices.Sort(r.Paths)
	owner, err := s.open(r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = owner.Unlock() }()

	p.saveReplaced(s.newSaver(r.ID))
	p.leaveGroups()
	left, failure := p.restore(r.ID).Run()
	for _, path := range left {
		p.left = append(p.left, tree.Text(cmp.Or(tree.GitDir(path), path)))
	}
	for _, path := range slices.Sorted(maps.Keys(p.partial)) {
		r.Partial = append(r.Partial, tree.Text(path))
	}
	r.Left = p.left
	if err := s.sync(context.Background(), syncOptions{ending: r}); err != nil {
		return nil, err
	}
	r.Interrupted = failure != nil
	undo, err := s.commit(r)
	return undo, cmp.Or(err, failure)
}

// check returns why the plan may not be carried out.
func (p *plan) check(force bool) error {
	// A writer may be about to close the file, as a child does between fork and exec.
	for deadline := time.Now().Add(time.Second); ; time.Sleep(50 * time.Millisecond) {
		late := time.Now().After(deadline)
		if err := p.checkWriters(); err == nil {
			break
		} else if late {
			return err
		}
	}
	if (len(p.conflicts) > 0 || p.gitMoved) && !force {
		conflict := &ConflictError{ID: p.target.ID, GitMoved: p.gitMoved}
		for _, path := range slices.Sorted(maps.Keys(p.conflicts)) {
			conflict.Paths = append(conflict.Paths, p.shown(tree.Text(path)))
		}
		return conflict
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
	case !restorable(e), e.Saved != "" && !tree.Root{Dir: p.path("files")}.Stat(e.Saved).Holds(e):
		return errors.New("the saved file is missing or has changed")
	case e.Saved == "" && e.HasBlob():
		return p.blobs.Copy(io.Discard, e.Hash)
	}
	return nil
}

// checkWriters refuses to replace a file that a process is writing. It would go on
// with the old one, or mix its writes with the restored content.
func (p *plan) checkWriters() error {
	paths := slices.Collect(maps.Keys(p.want))
	for path, group := range p.groups {
		if group != gitGroup {
			paths = append(paths, path)
		}
	}
	var busy *BusyError
	var suspects []string
	for _, path := range paths {
		if p.now(path).Kind != tree.File {
			continue
		}
		open, known := p.root.OpenForWriting(path)
		if open {
			busy = &BusyError{Path: p.shown(tree.Text(path))}
		}
		if open || !known {
			suspects = append(suspects, p.root.Abs(path))
		}
	}
	if len(suspects) > 0 {
		if process, file, ok := proc.Writer(suspects); ok {
			path, _ := p.root.Rel(file)
			return &BusyError{p.shown(tree.Text(path)), process}
		}
	}
	if busy != nil {
		return busy
	}
	return nil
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
