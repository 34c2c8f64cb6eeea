package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// syncOptions say why the workspace is being compared with the index.
type syncOptions struct {
	only    []tree.Text // walk just these paths
	limited bool        // refuse a tree that is too large
	ending  *record
}

// sync brings the index up to date, and adds what changed to the records of the
// calls that may have done it. With no call running, it is the user's own work.
//
// Contents are stored first, then records, then the index: after a kill between
// two steps, the same differences are found again.
func (s *store) sync(ctx context.Context, o syncOptions) error {
	scan := tree.Scan{Root: s.config.Root, Rules: &s.rules, Index: s.index}
	for _, p := range o.only {
		scan.Only = append(scan.Only, string(p))
	}
	room := s.config.MaxSize - s.config.MaxSize/4
	if o.limited {
		scan.MaxFiles, scan.MaxBytes = int64(s.config.MaxFiles), room
	}
	deltas, err := scan.Run(ctx)
	switch {
	case errors.Is(err, tree.ErrFiles):
		return &limitError{s.config.Root, maxFilesKey, int64(s.config.MaxFiles)}
	case errors.Is(err, tree.ErrBytes):
		return &limitError{s.config.Root, maxSizeKey, s.config.MaxSize}
	case err != nil:
		return err
	}
	if s.diskFull {
		room = 0
	}
	if err := tree.Capture(ctx, s.config.Root, deltas, s.blobs, room); err != nil {
		return s.failed(err)
	}
	var errs []error
	for r, share := range s.attribute(deltas, o.ending) {
		r.merge(share)
		_, err := s.write("pending", r)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return s.failed(s.index.Apply(deltas))
}

// attribute shares out deltas. A call that announced a path has it alone, and what
// restoring .git brings back is for the calls that saw it go. Any other path goes to every
// call in the foreground, and to jobs only if there is none, or if the job is
// ending and has no other chance.
func (s *store) attribute(deltas []tree.Delta, ending *record) map[*record][]tree.Delta {
	var candidates, jobs []*record
	claims := map[*record]func(tree.Delta) bool{}
	restoring := slices.ContainsFunc(s.pending, func(r *record) bool { return r.RestoredGitDir != "" })
	for _, r := range s.pending {
		if restoring && len(r.Paths) == 0 {
			claims[r] = r.missesFromRepository()
		}
		switch {
		case len(r.Paths) > 0:
			claims[r] = r.claims()
		case r.Job && r != ending:
			jobs = append(jobs, r)
		default:
			candidates = append(candidates, r)
		}
	}
	if !slices.ContainsFunc(candidates, func(r *record) bool { return !r.Job }) {
		candidates = append(candidates, jobs...)
	}
	shares := map[*record][]tree.Delta{}
	for _, d := range deltas {
		if d.Quiet || d.Before.Same(d.After) {
			continue
		}
		var owners []*record
		for r, claimed := range claims {
			if claimed(d) {
				owners = append(owners, r)
			}
		}
		if owners == nil {
			owners = candidates
		}
		for _, r := range owners {
			shares[r] = append(shares[r], d)
		}
	}
	return shares
}
