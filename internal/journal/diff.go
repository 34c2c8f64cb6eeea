package journal

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// DiffOptions say what [Journal.Diff] shows. The functions take root-relative paths, and may be nil.
type DiffOptions struct {
	// Skip names the files to leave out.
	Skip func(path string) bool
	// Secret names the files of which it is only said that they differ.
	Secret func(path string) bool
}

// Diff writes the net effect of changes as a unified diff, with one call of w.Write
// for each file. A file that the user edited in between appears once for each stretch.
// Odd names are quoted, but contents are written as they are: escape them for a terminal.
func (j *Journal) Diff(w io.Writer, ids []string, o DiffOptions) error {
	var edits, reverted []edit
	for _, id := range ids {
		r, _, err := j.lookup(id)
		if err != nil {
			return err
		}
		listed := byPath(r.split().writes)
		edits = append(edits, slices.DeleteFunc(r.Edits, func(e edit) bool {
			return listed[string(e.Path)].Path == ""
		})...)
		reverted = append(reverted, r.Reverted...)
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.At, b.At) })
	writes := runs(edits)
	for i, d := range append(writes, runs(reverted)...) {
		if isDirOnly(d) || o.Skip != nil && o.Skip(j.shown(d.Path)) {
			continue
		}
		text, err := j.diffFile(d, o.Secret != nil && o.Secret(j.shown(d.Path)))
		if i >= len(writes) {
			text = fmt.Sprintf("# put back after the call: %s\n%s", quoted(j.shown(d.Path)), text)
		}
		if err == nil {
			_, err = io.WriteString(w, text) // without the lock, since w may be a pager
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Versions passes visit each content that a change has kept of the files that match.
func (j *Journal) Versions(match func(path string) bool, visit func(path string, content []byte)) error {
	return j.reading(func(s *store) error {
		seen := map[blobs.Hash]bool{}
		for _, h := range s.history {
			r, err := s.read("changes", h.ID)
			if err != nil {
				continue // it has no diff either
			}
			for _, e := range slices.Concat(r.Edits, r.Reverted, r.Secrets) {
				for _, state := range []tree.Entry{e.Before, e.After} {
					if path := j.shown(e.Path); !seen[state.Hash] && match(path) {
						content, _ := s.content(state)
						seen[state.Hash] = true
						visit(path, content)
					}
				}
			}
		}
		return nil
	})
}

// isDirOnly reports whether d makes or removes a directory, which git does not show either.
func isDirOnly(d tree.Delta) bool {
	return d.Before.Kind == tree.Absent && d.After.Kind == tree.Dir ||
		d.Before.Kind == tree.Dir && d.After.Kind == tree.Absent
}

func (j *Journal) diffFile(d tree.Delta, secret bool) (string, error) {
	var before, after []byte
	var hasBefore, hasAfter bool
	err := j.locked(context.Background(), func(s *store) error {
		before, hasBefore = s.content(d.Before)
		after, hasAfter = s.content(d.After)
		return nil
	})
	from, to := quoted("a/"+j.shown(d.Path)), quoted("b/"+j.shown(d.Path))
	text := fmt.Sprintf("diff --git %s %s\n", from, to) + modeLines(d)
	if d.Before.Kind == tree.Absent {
		from = "/dev/null"
	} else if d.After.Kind == tree.Absent {
		to = "/dev/null"
	}
	switch {
	case d.Before.SameContent(d.After):
	case d.Before.Saved != "":
		text += fmt.Sprintf("Large files %s and %s differ\n", from, to)
	case !hasBefore || !hasAfter:
		text += fmt.Sprintf("Files %s and %s differ; the content is not kept\n", from, to)
	case secret && (d.Before.HasBlob() || d.After.HasBlob()):
		text += fmt.Sprintf("Secret files %s and %s differ\n", from, to)
	case isBinary(before) || isBinary(after):
		text += fmt.Sprintf("Binary files %s and %s differ\n", from, to)
	default:
		text += udiff.Unified(from, to, string(before), string(after))
	}
	return text, err
}

func (s *store) content(e tree.Entry) ([]byte, bool) {
	if !e.HasBlob() {
		return []byte(e.Target), e.Skip == tree.Kept
	}
	data, err := s.blobs.Read(e.Hash)
	return data, err == nil
}

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) }

func quoted(name string) string {
	if q := strconv.Quote(name); q[1:len(q)-1] != name || strings.HasSuffix(name, " ") {
		return q
	}
	return name
}

func modeLines(d tree.Delta) string {
	before, after := gitMode(d.Before), gitMode(d.After)
	switch {
	case d.Before.Kind == tree.Absent:
		return fmt.Sprintf("new file mode %06o\n", after)
	case d.After.Kind == tree.Absent:
		return fmt.Sprintf("deleted file mode %06o\n", before)
	case before != after:
		return fmt.Sprintf("old mode %06o\nnew mode %06o\n", before, after)
	case d.Before.UID != d.After.UID || d.Before.GID != d.After.GID:
		return fmt.Sprintf("old owner %d:%d\nnew owner %d:%d\n", d.Before.UID, d.Before.GID, d.After.UID, d.After.GID)
	}
	return ""
}

func gitMode(e tree.Entry) uint32 {
	switch e.Kind {
	case tree.File:
		return 0o100000 | e.Mode
	case tree.Dir:
		return 0o040000 | e.Mode
	case tree.Link:
		return 0o120000
	}
	return e.Mode
}
