package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// revertWrites reverts the chosen writes of r, a call that is ending, and notes in r
// those that it could. The index is then out of date: resync must follow.
func (s *store) revertWrites(r *record, chosen func(Write) bool) error {
	writes, _ := r.split()
	writes = slices.DeleteFunc(writes, func(d tree.Delta) bool { return d.Before.Skip == tree.Git || !chosen(writeOf(d)) })
	if len(writes) == 0 {
		return nil
	}
	p := s.newPlan(r)
	for i, d := range writes {
		p.revert(d)
		writes[i].After = p.now(string(d.Path)) // another call may have written since
	}
	p.complete()
	left, err := p.restore(r.ID).Run()
	left = append(left, p.left...)
	for _, d := range writes {
		if !slices.Contains(left, string(d.Path)) && !d.Before.Same(d.After) {
			r.Reverted = append(r.Reverted, d)
		}
	}
	if err == nil && len(left) > 0 {
		err = fmt.Errorf("%q could not be restored", left[0])
	}
	if err != nil {
		return fmt.Errorf("putting back a protected path: %w", err)
	}
	return nil
}

// resync brings the index up to date after restoring .git or a reverting on r's
// account. That is no work of the calls that began after r, which would
// otherwise put it back in turn, and so make the unwanted write again.
func (s *store) resync(r *record) error {
	if _, err := s.write("pending", r); err != nil {
		return err
	}
	if err := s.sync(context.Background(), syncOptions{only: r.Paths, ending: r}); err != nil {
		return err
	}
	reverted := (&record{Deltas: r.Reverted}).byPath()
	var errs []error
	for _, other := range s.pending {
		had := len(other.Deltas)
		other.Deltas = slices.DeleteFunc(other.Deltas, func(d tree.Delta) bool {
			_, ok := reverted[string(d.Path)]
			return ok && other.Time.After(r.Time) || r.RestoredGitDir != "" && isHistory(d)
		})
		if len(other.Deltas) < had {
			_, err := s.write("pending", other)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Reapply makes the writes that End reverted for a change once more, for when
// they were the user's own. The result is a Change like any call's, or nil if the
// files are that way already. Its errors are those of [Journal.Undo].
func (j *Journal) Reapply(id string, force bool) (change *Change, err error) {
	r, _, err := j.lookup(id)
	if err != nil {
		return nil, err
	} else if len(r.Reverted) == 0 {
		return nil, fmt.Errorf("%w: no file was put back after %s", ErrNothingToUndo, id)
	}
	target := &record{ID: id}
	for _, d := range r.Reverted {
		target.Deltas = append(target.Deltas, tree.Delta{Path: d.Path, Before: d.After, After: d.Before})
	}
	err = j.reading(func(s *store) (err error) {
		if err = s.sync(context.Background(), syncOptions{}); err == nil {
			change, err = s.execute(s.newPlan(target), &record{Command: tree.Text("sinkguard undo --put-back " + id)}, force)
		}
		return err
	})
	return change, err
}
