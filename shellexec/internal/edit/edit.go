// Package edit replaces exact text in a file's content, and explains why it cannot.
package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	// MaxSize bounds the content, before and after.
	MaxSize   = 60 << 20
	maxPlaces = 1_000_000
)

// Replacement puts New in the place of Old, which must occur once unless All is set.
// LF and CRLF count as the same, and New gets the line ends of its place.
type Replacement struct {
	Old, New string
	All      bool
}

// Apply returns the new content, and a short report with a diff. An error's text is
// for whoever wrote r, and shows the lines that come closest.
func (r Replacement) Apply(name, content string) (edited, report string, err error) {
	text, old, replacement := toLF(content), toLF(r.Old), toLF(r.New)
	switch n := strings.Count(text, old); {
	case old == "":
		return "", "", errors.New("old_text is empty; to create a file or add to it, use write_file")
	case old == replacement:
		return "", "", errors.New("old_text and new_text are the same")
	case n == 0:
		return "", "", noMatch(text, old)
	case !r.All && strings.Index(text, old) != strings.LastIndex(text, old):
		return "", "", severalMatches(text, old)
	case n > maxPlaces || len(content)+n*(len(replacement)-len(old)) > MaxSize:
		return "", "", errors.New("the change is too large; use a program such as sed")
	}

	// An offset in text falls short of the one in content by the returns before it.
	var returns []int
	for i := range len(content) - 1 {
		if content[i] == '\r' && content[i+1] == '\n' {
			returns = append(returns, i-len(returns))
		}
	}
	withReturns := strings.ReplaceAll(replacement, "\n", "\r\n")
	lastLineEnd := strings.LastIndexByte(text, '\n')
	var edits []udiff.Edit
	for at, lineEnd := 0, -1; ; at += len(old) {
		found := strings.Index(text[at:], old)
		if found < 0 {
			break
		}
		if at += found; lineEnd < at {
			line, _, _ := strings.Cut(text[at:], "\n")
			lineEnd = at + len(line)
		}
		before, _ := slices.BinarySearch(returns, at)
		through, _ := slices.BinarySearch(returns, at+len(old))
		e := udiff.Edit{Start: at + before, End: at + len(old) + through, New: replacement}
		if _, crlf := slices.BinarySearch(returns, min(lineEnd, lastLineEnd)); crlf {
			e.New = withReturns
		}
		edits = append(edits, e)
	}
	if edited, err = udiff.Apply(content, edits); err != nil {
		return "", "", err
	}
	diff, err := udiff.ToUnified(name, name, content, edits[:min(len(edits), maxShown)], 2)
	if len(edits) > 1 {
		report = fmt.Sprintf("replaced %d occurrences\n", len(edits))
	}
	return edited, report + shorten(toLF(diff), maxDiffLines), err
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }
