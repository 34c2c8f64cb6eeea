package journal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// syncOptions say why the workspace is being compared with the index.
type syncOptions struct {
	partial bool // walk only the paths that calls have claimed, and those in only
	only    []string
	limited bool   // refuse a tree that is too large
	opening string // the ID of a call whose first full scan this is
	// ending is a record that the caller is about to commit. That, and not sync, stores it and the index.
	ending   *record
	restored string // the part of .git that sinkguard itself has just restored
}

// sync brings the index up to date, and adds what changed to the records of the
// calls that did it.
//
// Contents are stored first, then records, then the index: after a kill between
// two steps, the same differences are found again.
func (j *Journal) sync(ctx context.Context, o syncOptions) error {
	began := time.Now().UnixNano()
	if err := errors.Join(j.upgrade(), j.readClaims()); err != nil {
		return err
	}
	deltas, err := j.scan(ctx, o)
	if err == nil {
		err = j.readClaims() // those that have been made or marked meanwhile
	}
	if err != nil {
		return err
	}
	dirty := j.noteShared()
	shares := j.attribute(deltas, o, began)
	j.index.Apply(deltas)
	j.unsaved = append(j.unsaved, deltas...)
	errs := []error{j.notePruning(shares[nil])}
	for _, r := range j.pending {
		j.moveBackups(r, shares[r])
		r.add(append(shares[r], j.companions(shares[r])...))
		if slices.ContainsFunc(shares[r], func(e edit) bool { return tree.GitDir(string(e.Path)) != "" }) {
			r.Refs = j.refsDigest(r, false)
		}
		if r.ID == o.opening {
			r.Synced, dirty[r] = time.Now().UnixNano(), true
		}
		for path, c := range j.claims[r.ID].byPath {
			// The writes of two programs that have one file open cannot be told apart.
			if c.flags&held != 0 && r.disturbed(path, c) && !r.Uncertain && r.wrote(path) {
				r.Uncertain, dirty[r] = true, true
			}
			dirty[r] = dirty[r] || c.closed != 0
		}
		if r.Scanned = began; r != o.ending && (dirty[r] || shares[r] != nil) {
			errs = append(errs, j.update(r))
		}
	}
	if err := errors.Join(errs...); err != nil || o.ending != nil {
		return err
	}
	return j.saveIndex()
}

// saveIndex is the last step of a scan, once all records are stored.
func (j *Journal) saveIndex() error {
	deltas := j.unsaved
	j.unsaved = nil
	if err := j.index.Save(deltas); err != nil {
		return j.failed(err)
	}
	for _, r := range j.pending {
		if cs := j.claims[r.ID]; cs != nil {
			cs.forget(r.Scanned)
		}
	}
	j.updateBackups(deltas)
	return nil
}

// scan returns what differs from the index, and stores the new contents.
func (j *Journal) scan(ctx context.Context, o syncOptions) ([]tree.Delta, error) {
	scan := tree.Scan{Root: j.root, Rules: &j.rules, Index: j.index}
	if o.partial {
		// Every scan settles every closed claim. With many paths, a full one is cheaper.
		paths := slices.Clone(o.only)
		for _, r := range j.pending {
			paths = slices.AppendSeq(paths, maps.Keys(j.claims[r.ID].byPath))
		}
		if len(paths) == 0 {
			return nil, nil
		}
		for i := 0; i < len(paths) && len(paths) <= 500; i++ {
			scan.Only = append(scan.Only, sqliteFiles(paths[i])...)
		}
	}
	room := j.config.MaxSize - j.config.MaxSize/4
	if o.limited {
		scan.MaxFiles, scan.MaxBytes = int64(j.config.MaxFiles), room
	}
	deltas, err := scan.Run(ctx)
	if err != nil {
		j.measured = time.Time{}
		return nil, j.explainLimit(err)
	}
	for _, d := range deltas {
		if d.After.HasBlob() {
			j.treeSize += max(d.After.Size-d.Before.Size, 0) // a full scan corrects it
		}
	}
	if scan.Only == nil {
		if j.treeSize = scan.Bytes.Load(); o.limited {
			j.measured = time.Now()
		}
	}
	if j.treeSize > room || j.index.Len()+len(deltas) > j.config.MaxFiles {
		j.measured = time.Time{}
	}
	if j.diskFull {
		room = 0
	}
	return deltas, j.failed(tree.Capture(ctx, j.root, deltas, j.blobs, room))
}

// explainLimit says what to do about a scan that met a limit. Other errors stay as they are.
func (j *Journal) explainLimit(err error) error {
	problem, key := fmt.Sprintf("it holds more than %d files", j.config.MaxFiles), "max_files"
	if errors.Is(err, tree.ErrBytes) {
		problem = fmt.Sprintf("its files take more than three quarters of the journal's %d bytes", j.config.MaxSize)
		key = "max_size"
	} else if !errors.Is(err, tree.ErrFiles) {
		return err
	}
	return fmt.Errorf("%s is too large to journal: %s; choose a smaller root, add directories to "+
		"shell.journal.exclude, raise shell.journal.%s, or set shell.journal.enabled to false",
		j.root.Dir, problem, key)
}

// noteShared finds the claimed paths that another call writes without this one's watcher awaiting it:
// a call of another process, or one that named its paths. It returns the records that it changed.
func (j *Journal) noteShared() map[*record]bool {
	changed := map[*record]bool{}
	for _, r := range j.pending {
		had := len(r.Shared)
		for _, other := range j.pending {
			if other == r || other.Owner == r.Owner && other.Paths == nil {
				continue
			}
			for path := range j.claims[r.ID].byPath {
				if j.claims[other.ID].byPath[path] != nil || other.names(path) {
					r.Shared = append(r.Shared, tree.Text(path))
				}
			}
		}
		slices.Sort(r.Shared)
		r.Shared = slices.Compact(r.Shared)
		changed[r] = len(r.Shared) > had
	}
	return changed
}

// rank is how strong the evidence is that a delta is a call's work.
type rank int

const (
	notItsWork      rank = iota
	unwatchedJob         // it ran meanwhile with no listener, in the background
	unwatchedCall        // the same in the foreground
	approvedRemoval      // the same, and it may remove the repository
	changedSince         // it wrote the path, and the user did afterwards
	claimed              // its claim explains the delta
	named                // it named the path beforehand, as write_file and an undo do
)

// attribute gives each delta of a scan to the calls that have the highest rank for it.
// What no call did is the user's, and has the key nil.
func (j *Journal) attribute(deltas []tree.Delta, o syncOptions, began int64) map[*record][]edit {
	// Through a link, a write shows under a name that no script gave.
	links := slices.ContainsFunc(deltas, func(d tree.Delta) bool {
		return !d.Before.Same(d.After) && (d.After.Kind == tree.Link || d.After.Shared && d.After.Skip != tree.Object)
	})
	shares := map[*record][]edit{}
	for _, d := range deltas {
		path := string(d.Path)
		if d.Quiet || d.Before.Same(d.After) || o.restored != "" && tree.Within(o.restored, path) {
			continue
		}
		owners, best, wrote := map[*record]*claim{}, notItsWork, int64(0)
		for _, r := range j.pending {
			rank, c := j.rank(r, d, began, links)
			if rank == unwatchedJob && r == o.ending {
				rank = unwatchedCall
			}
			if rank > best {
				owners, best, wrote = map[*record]*claim{}, rank, 0
			}
			if rank == best && rank != notItsWork {
				owners[r], wrote = c, max(wrote, writeTime(rank, c, d, began))
			}
		}
		if len(owners) == 0 && removesObject(d) {
			shares[nil] = append(shares[nil], edit{Delta: d})
		}
		for r, c := range owners {
			e := edit{Delta: d, At: began, Joint: len(owners) > 1}
			proven := c != nil && c.closed != 0 && c.flags&recursive == 0
			switch {
			case best == changedSince && c.flags&foreign != 0:
				e.After = tree.Entry{Kind: tree.File, Skip: tree.Unreadable} // what the call left was never seen
			case best == changedSince:
				e.After = c.state // so an undo finds a conflict
			case r.Interrupted && !proven && d.Changed > j.claims[r.ID].deadline(c):
				r.Uncertain = true
			}
			shares[r], r.Wrote = append(shares[r], e), max(r.Wrote, wrote)
		}
	}
	return shares
}

// rank weighs the evidence that d is the work of r. It also returns the claim that it went by, if any.
func (j *Journal) rank(r *record, d tree.Delta, began int64, ignoreScope bool) (rank, *claim) {
	path := string(d.Path)
	switch {
	case r.Paths != nil && (r.names(path) || d.After.Kind == tree.Dir && r.namesBeneath(path)):
		return named, nil
	case r.Paths != nil:
		return notItsWork, nil
	case r.Watched:
		return j.claims[r.ID].rank(r, d, began)
	case !ignoreScope && !r.inScope(j.root.Abs(path), d.After.Kind == tree.Dir):
		return notItsWork, nil
	case r.RemovesRepository && tree.GitDir(path) != "":
		return approvedRemoval, nil
	case r.Job:
		return unwatchedJob, nil
	}
	return unwatchedCall, nil
}

func (cs *claims) rank(r *record, d tree.Delta, began int64) (rank, *claim) {
	own, above := cs.byPath[string(d.Path)], cs.above(string(d.Path))
	switch {
	case own != nil && own.flags&held == 0 && r.disturbed(string(d.Path), own):
		return changedSince, own
	case own != nil && (own.closed >= began || own.explains(d.After)):
		return claimed, own // one that was closed during the scan may be newer than what the scan saw
	case above != nil && !editedSince(d.After, d.Changed, above):
		return claimed, above
	case own != nil && !own.state.SameFile(d.Before):
		return changedSince, own
	}
	return notItsWork, nil
}

// editedSince reports whether a file in a renamed directory has been written since the
// rename, which leaves its times alone. One with hard links may have been written under another name.
func editedSince(e tree.Entry, ctime int64, rename *claim) bool {
	return e.Kind == tree.File && !e.Shared && min(e.Mtime, ctime) > rename.noticed
}

func writeTime(rank rank, c *claim, d tree.Delta, scanned int64) int64 {
	switch rank {
	case changedSince:
		return c.noticed
	case claimed:
		return max(c.noticed, d.Changed)
	}
	return scanned
}

// disturbed reports whether something that is no call has changed a path under the claim c.
func (r *record) disturbed(path string, c *claim) bool {
	return c.flags&foreign != 0 && !slices.Contains(r.Shared, tree.Text(path))
}

func (r *record) wrote(path string) bool {
	return slices.ContainsFunc(r.Edits, func(e edit) bool { return string(e.Path) == path && !e.Before.Same(e.After) })
}

// names reports whether r.Paths has path, or a directory above it other than the root.
func (r *record) names(path string) bool {
	_, found := slices.BinarySearch(r.Paths, tree.Text(path))
	dir, _ := tree.Split(path)
	return found || dir != "." && dir != "" && r.names(dir)
}

func (r *record) namesBeneath(dir string) bool {
	i, _ := slices.BinarySearch(r.Paths, tree.Text(dir+"/"))
	return dir == "." || i < len(r.Paths) && tree.Within(dir, string(r.Paths[i]))
}

// inScope reports whether a call with no listener can have changed an absolute path.
func (r *record) inScope(abs string, isDir bool) bool {
	abs = strings.ToLower(abs)
	return r.Scope == nil || slices.ContainsFunc(r.Scope, func(prefix tree.Text) bool {
		return strings.HasPrefix(abs, string(prefix)) || isDir && strings.HasPrefix(string(prefix), abs+"/")
	})
}
