package journal

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Diff writes a change as a unified diff, followed by the writes that were put
// back. Odd names are quoted, but file contents are written as they are: escape
// them for a terminal. Of a root-relative path for which secret, if not nil,
// returns true, it only says that the content differs.
func (j *Journal) Diff(w io.Writer, id string, secret func(path string) bool) error {
	r, _, err := j.lookup(id)
	if err != nil {
		return err
	}
	writes, _ := r.split()
	for i, d := range append(writes, r.Reverted...) {
		var before, after []byte
		var hasBefore, hasAfter bool
		// The lock is not held while writing, since w may be a pager.
		err := j.locked(context.Background(), func(s *store) error {
			before, hasBefore = s.content(d.Before)
			after, hasAfter = s.content(d.After)
			return nil
		})
		if err != nil {
			return err
		}
		from, to := label("a/", d.Path), label("b/", d.Path)
		text := fmt.Sprintf("diff --git %s %s\n", from, to)
		if i >= len(writes) {
			text = fmt.Sprintf("# put back after the call: %s\n%s", label("", d.Path), text)
		}
		text += modeLines(d)
		if d.Before.Kind == tree.Absent {
			from = "/dev/null"
		} else if d.After.Kind == tree.Absent {
			to = "/dev/null"
		}
		switch {
		case d.Before.SameContent(d.After):
		case !hasBefore || !hasAfter:
			text += fmt.Sprintf("Files %s and %s differ; the content is not kept\n", from, to)
		case (d.Before.HasBlob() || d.After.HasBlob()) && secret != nil && secret(string(d.Path)):
			text += fmt.Sprintf("Secret files %s and %s differ\n", from, to)
		case binary(before) || binary(after):
			text += fmt.Sprintf("Binary files %s and %s differ\n", from, to)
		default:
			text += udiff.Unified(from, to, string(before), string(after))
		}
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) content(e tree.Entry) ([]byte, bool) {
	if !e.HasBlob() {
		return []byte(e.Target), e.Skip == tree.Kept
	}
	data, err := s.blobs.Read(e.Hash)
	return data, err == nil
}

func binary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) }

func label(prefix string, path tree.Text) string {
	name := prefix + string(path)
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name || strings.HasSuffix(name, " ") {
		return quoted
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
