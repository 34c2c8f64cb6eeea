package clientconfig

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Diff returns the edits as a unified diff that is meant to be read, not
// applied. It has no lines of context, and it withholds what may be a secret.
func (f *File) Diff() (string, error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	before, err := parse(f.Path, f.saved) // the Argv of f's servers follows the edits
	if err != nil {
		return "", err
	}
	from, to := before.redacted(after), after.redacted(before)
	return udiff.ToUnified(f.Path, f.Path, from, f.lineEdits(from, to), 0)
}

// lineEdits compares only the lines that the edits touch. Given whole files
// with many changes, udiff gives up and reports all that lies between them.
func (f *File) lineEdits(from, to string) (edits []udiff.Edit) {
	type span struct{ first, last, growth int }
	var spans []span
	line, at := 0, 0
	for _, e := range slices.SortedFunc(slices.Values(f.edits),
		func(a, b udiff.Edit) int { return a.Start - b.Start }) {
		line, at = line+lineBreaks(f.text[at:e.Start]), e.Start
		if len(spans) == 0 || spans[len(spans)-1].last < line {
			spans = append(spans, span{first: line})
		}
		s, removed := &spans[len(spans)-1], lineBreaks(f.text[e.Start:e.End])
		s.last = max(s.last, line+removed)
		s.growth += lineBreaks(e.New) - removed
	}
	fromStarts, toStarts, shift := lineStarts(from), lineStarts(to), 0
	for _, s := range spans {
		if s.last+1+shift+s.growth >= len(toStarts) { // an edit brought a CR and an LF together
			return udiff.Lines(from, to)
		}
		start := fromStarts[s.first]
		before, after := from[start:fromStarts[s.last+1]], to[toStarts[s.first+shift]:toStarts[s.last+1+shift+s.growth]]
		for _, e := range udiff.Lines(before, after) {
			edits = append(edits, udiff.Edit{Start: start + e.Start, End: start + e.End, New: e.New})
		}
		shift += s.growth
	}
	return edits
}

func lineBreaks(s string) int {
	return strings.Count(s, "\n") + strings.Count(s, "\r") - strings.Count(s, "\r\n")
}

// lineStarts returns where each line starts, and then where the text ends.
func lineStarts(text string) []int {
	starts := []int{0}
	for i := range len(text) {
		if text[i] == '\n' {
			starts = append(starts, i+1)
		}
	}
	return append(starts, len(text))
}
