package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// syncOptions say why the workspace is being compared with the index.
type syncOptions struct {
	partial bool // walk only the paths that calls have claimed, and those in only
	only    []tree.Text
	limited bool // refuse a tree that is too large
	// ending is a record that the caller is about to commit. That, and not sync, stores it and the index.
	ending   *record
	restored string // the part of .git that sinkguard itself has just restored
}

// sync brings the index up to date, and adds what changed to the records of the
// calls that did it.
//
// Contents are stored first, then records, then the index: after a kill between
// two steps, the same differences are found again.
func (s *store) sync(ctx context.Context, o syncOptions) error {
	began := time.Now().UnixNano()
	if err := errors.Join(s.upgrade(), s.readClaims()); err != nil {
		return err
	}
	deltas, err := s.scan(ctx, o)
	if err == nil {
		err = s.readClaims() // those that other processes have made meanwhile
	}
	if err != nil {
		return err
	}
	shares := s.attribute(deltas, o, began)
	s.index.Apply(deltas)
	s.moveBackups(shares)
	errs := []error{s.notePruning(deltas, shares)}
	for _, r := range s.pending {
		closed := func(c *claim) bool { return c.closed != 0 }
		if shares[r] == nil && !slices.ContainsFunc(slices.Collect(maps.Values(s.claims[r.ID].byPath)), closed) {
			continue
		}
		r.add(append(shares[r], s.companions(shares[r])...))
		if slices.ContainsFunc(shares[r], func(e edit) bool { return tree.GitDir(string(e.Path)) != "" }) {
			r.Refs = s.refsDigest(r)
		}
		if r.Scanned = began; r != o.ending {
			_, err := s.write("pending", r)
			errs = append(errs, err)
		}
	}
	s.unsaved = append(s.unsaved, deltas...)
	if err := errors.Join(errs...); err != nil || o.ending != nil {
		return err
	}
	return s.saveIndex()
}

// saveIndex is the last step of a scan, once all records are stored.
func (s *store) saveIndex() error {
	deltas := s.unsaved
	s.unsaved = nil
	if err := s.index.Save(deltas); err != nil {
		return s.failed(err)
	}
	for _, r := range s.pending {
		if cs := s.claims[r.ID]; cs != nil {
			cs.forget(r.Scanned)
		}
	}
	s.updateBackups(deltas)
	return nil
}

// scan returns what differs from the index, and stores the new contents.
func (s *store) scan(ctx context.Context, o syncOptions) ([]tree.Delta, error) {
	scan := tree.Scan{Root: s.root, Rules: &s.rules, Index: s.index}
	if o.partial {
		// Every scan settles every closed claim. With many paths, a full one is cheaper.
		const most = 500
		if scan.Only = s.claimedPaths(o.only); len(scan.Only) == 0 {
			return nil, nil
		} else if len(scan.Only) > most {
			scan.Only = nil
		}
	}
	room := s.config.MaxSize - s.config.MaxSize/4
	if o.limited {
		scan.MaxFiles, scan.MaxBytes = int64(s.config.MaxFiles), room
	}
	deltas, err := scan.Run(ctx)
	switch {
	case errors.Is(err, tree.ErrFiles):
		return nil, &limitError{s.config.Root, maxFilesKey, int64(s.config.MaxFiles)}
	case errors.Is(err, tree.ErrBytes):
		return nil, &limitError{s.config.Root, maxSizeKey, s.config.MaxSize}
	case err != nil:
		return nil, err
	case scan.Only == nil:
		s.treeSize = scan.Bytes()
	}
	if s.diskFull {
		room = 0
	}
	return deltas, s.failed(tree.Capture(ctx, s.root, deltas, s.blobs, room))
}

func (s *store) claimedPaths(more []tree.Text) (paths []string) {
	for _, path := range more {
		paths = append(paths, string(path))
	}
	for _, r := range s.pending {
		paths = slices.AppendSeq(paths, maps.Keys(s.claims[r.ID].byPath))
	}
	return paths
}
