package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// FileDiff is the net effect of changes on one file.
type FileDiff struct {
	Path     string
	journal  *Journal
	delta    tree.Delta
	reverted bool
}

// Diff returns the net effect of changes that [Journal.Changes] has listed. A file that the
// user edited in between appears once for each stretch. It takes no lock, and gives
// ErrNotFound for a change that has expired since.
func (j *Journal) Diff(ids ...string) (files []FileDiff, err error) {
	var edits, reverted []edit
	for _, id := range ids {
		r, err := j.read("changes", id)
		if errors.Is(err, errNoRecord) {
			return nil, missing(id)
		} else if err != nil {
			return nil, j.failed(err)
		}
		listed := byPath(r.split().writes)
		unlisted := func(e edit) bool { return listed[string(e.Path)].Path == "" }
		edits, reverted = append(edits, slices.DeleteFunc(r.Edits, unlisted)...), append(reverted, r.Reverted...)
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.At, b.At) })
	writes := runs(edits)
	for i, d := range append(writes, runs(reverted)...) {
		// Like git, it shows no directory that came or went.
		if kinds := [2]tree.Kind{d.Before.Kind, d.After.Kind}; kinds != [2]tree.Kind{tree.Absent, tree.Dir} &&
			kinds != [2]tree.Kind{tree.Dir, tree.Absent} {
			files = append(files, FileDiff{j.shown(d.Path), j, d, i >= len(writes)})
		}
	}
	return files, nil
}

// Unified returns the diff as text. Of a secret file it only says that it differs. Odd
// names are quoted, but contents are as they are: escape them for a terminal.
func (f FileDiff) Unified(secret bool) string {
	defer f.journal.takeTurn()()
	d := f.delta
	before, hasBefore := f.journal.content(d.Before)
	after, hasAfter := f.journal.content(d.After)
	from, to := quoted("a/"+f.Path), quoted("b/"+f.Path)
	text := fmt.Sprintf("diff --git %s %s\n", from, to)
	if f.reverted {
		text = "# put back after the call: " + quoted(f.Path) + "\n" + text
	}
	switch oldMode, newMode := gitMode(d.Before), gitMode(d.After); {
	case d.Before.Kind == tree.Absent:
		text, from = text+fmt.Sprintf("new file mode %06o\n", newMode), "/dev/null"
	case d.After.Kind == tree.Absent:
		text, to = text+fmt.Sprintf("deleted file mode %06o\n", oldMode), "/dev/null"
	case !hasAfter && d.After.Inode == 0: // it was never seen
	case oldMode != newMode:
		text += fmt.Sprintf("old mode %06o\nnew mode %06o\n", oldMode, newMode)
	case d.Before.UID != d.After.UID || d.Before.GID != d.After.GID:
		text += fmt.Sprintf("old owner %d:%d\nnew owner %d:%d\n", d.Before.UID, d.Before.GID, d.After.UID, d.After.GID)
	}
	switch differ := from + " and " + to + " differ"; {
	case d.Before.SameContent(d.After):
		return text
	case d.Before.Saved != "":
		return text + "Large files " + differ + "\n"
	case !hasBefore || !hasAfter:
		return text + "Files " + differ + "; the content is not kept\n"
	case secret && (d.Before.HasBlob() || d.After.HasBlob()):
		return text + "Secret files " + differ + "\n"
	case isBinary(before) || isBinary(after):
		return text + "Binary files " + differ + "\n"
	}
	return text + udiff.Unified(from, to, string(before), string(after))
}

// Versions passes visit each content that a change has kept of the files that match.
func (j *Journal) Versions(match func(path string) bool, visit func(path string, content []byte)) error {
	seen := map[blobs.Hash]bool{}
	return j.withStore(nil, func() error {
		return j.eachChange(func(_ summary, r *record) bool {
			for _, e := range slices.Concat(r.Edits, r.Reverted, r.Secrets) {
				for _, state := range []tree.Entry{e.Before, e.After} {
					if path := j.shown(e.Path); !seen[state.Hash] && match(path) {
						content, _ := j.content(state)
						seen[state.Hash] = true
						visit(path, content)
					}
				}
			}
			return true
		})
	})
}

// content returns a file's bytes or a link's text, if that is kept. It needs the turn, but no lock.
func (j *Journal) content(e tree.Entry) ([]byte, bool) {
	if !e.HasBlob() {
		return []byte(e.Target), e.Skip == tree.Kept
	}
	var data bytes.Buffer
	err := j.blobs.Copy(&data, e.Hash)
	if err != nil && j.blobs.Refresh() == nil { // another process may have moved it
		data.Reset()
		err = j.blobs.Copy(&data, e.Hash)
	}
	return data.Bytes(), err == nil
}

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) }

func quoted(name string) string {
	if q := strconv.Quote(name); q[1:len(q)-1] != name || strings.HasSuffix(name, " ") {
		return q
	}
	return name
}

func gitMode(e tree.Entry) uint32 {
	if e.Kind == tree.Link {
		return 0o120000
	}
	return map[tree.Kind]uint32{tree.File: 0o100000, tree.Dir: 0o040000}[e.Kind] | e.Mode
}
