package journal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Undo reverts a change, and returns the undo, which is a Change too. An empty
// id means the newest change that has writes, is no undo and is not undone.
//
// If a path has changed since, Undo changes nothing and returns a
// *ConflictError, unless force is set. If it fails half way it returns both an
// interrupted Change and an error, and can be run again.
func (j *Journal) Undo(id string, force bool) (undo *Change, err error) {
	if !j.exists() {
		_, err := pick(nil, id)
		return nil, err
	}
	err = j.lockedWithReserve(func(s *store) error {
		if _, err := s.recover(); err != nil {
			return err
		}
		picked, err := pick(s.history, id)
		if err == nil {
			id = picked
			undo, err = s.undo(id, force)
		}
		return err
	})
	return undo, err
}

func pick(history []summary, id string) (string, error) {
	undone := undoneBy(history)
	if by := undone[id]; by != "" {
		return "", fmt.Errorf("%w: %s was undone by %s", ErrNothingToUndo, id, by)
	}
	for _, h := range slices.Backward(history) {
		if h.ID == id || id == "" && h.Writes > 0 && h.Undoes == "" && undone[h.ID] == "" {
			return h.ID, nil
		}
	}
	if id == "" {
		return "", ErrNothingToUndo
	}
	return "", fmt.Errorf("%w: %q", ErrNotFound, id)
}

func tempName(id string) string { return ".sinkguard-" + id }

func (s *store) undo(id string, force bool) (*Change, error) {
	target, err := s.read("changes", id)
	if err != nil {
		return nil, s.failed(err)
	}
	if err := s.sync(context.Background(), syncOptions{}); err != nil {
		return nil, err
	}
	p := s.newPlan(target)
	for _, h := range s.history[s.find(id):] {
		if h.Undoes == id && h.Partial {
			if attempt, err := s.read("changes", h.ID); err == nil {
				p.resume(attempt)
			}
		}
	}
	undone := undoneBy(s.history)
	for _, overlap := range target.Overlaps {
		if undone[overlap] != "" {
			if other, err := s.read("changes", overlap); err == nil {
				p.follow(other)
			}
		}
	}
	return s.execute(p, &record{Command: tree.Text("sinkguard undo " + id), Undoes: id}, force)
}

// execute reverts a plan's target, and records that as r.
func (s *store) execute(p *plan, r *record, force bool) (*Change, error) {
	p.revertAll(force)
	if len(p.conflicts) > 0 && !force {
		slices.Sort(p.conflicts)
		return nil, &ConflictError{p.target.ID, slices.Compact(p.conflicts)}
	}
	for path, want := range p.want {
		if want.HasBlob() && !want.SameContent(p.now(path)) {
			if err := s.blobs.Copy(io.Discard, want.Hash); err != nil && !force {
				return nil, fmt.Errorf("cannot restore %q: %w; --force restores the rest", path, err)
			} else if err != nil {
				p.leave(path)
				continue
			}
		}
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

	left, failure := p.restore(r.ID).Run()
	for _, path := range append(left, p.left...) {
		r.Left = append(r.Left, tree.Text(path))
	}
	r.Interrupted = failure != nil
	if err := s.sync(context.Background(), syncOptions{ending: r}); err != nil {
		return nil, err
	}
	undo, err := s.commit(r)
	return undo, cmp.Or(err, failure)
}
