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

	// These bound what a report shows.
	maxShown     = 10 // matches
	maxNearLines = 16
	maxDiffLines = 40
	maxLine      = 200 // bytes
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

func noMatch(text, old string) error {
	const lead = "old_text was not found, so nothing changed."
	if strings.Contains(text, "\x00") {
		return errors.New(lead + " The file is binary or UTF-16, and edit_file takes UTF-8")
	}
	lines := strings.Split(text, "\n")
	size := min(strings.Count(strings.TrimSuffix(old, "\n"), "\n")+1, len(lines))
	first, ok := nearest(lines, old, size)
	if !ok {
		return errors.New(lead + " No line of the file is like it")
	}
	hint := ""
	if strings.Contains(squeeze(strings.Join(lines[first:first+size], "\n")), squeeze(old)) {
		hint = ", which differ from it only in white space"
	}
	var shown strings.Builder
	for i := max(0, first-1); i < min(len(lines), first+size+1); i++ {
		fmt.Fprintf(&shown, "\n%d\t%s", i+1, lines[i])
	}
	return fmt.Errorf("%s The nearest lines%s:%s", lead, hint, shorten(shown.String(), maxNearLines))
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), "") }

// nearest returns the first of the size lines that share the most three-byte pieces with old.
func nearest(lines []string, old string, size int) (first int, ok bool) {
	const piece = 3
	old = squeeze(old)
	lastSeen := map[string]int{} // each piece of old, and one more than the last line that had it
	for i := 0; i+piece <= len(old); i++ {
		lastSeen[old[i:i+piece]] = 0
	}
	// A shared piece counts once in a line. Other text counts against it, but only to break ties.
	scores := make([]float64, len(lines))
	var sum, best float64
	for n, line := range lines {
		line = squeeze(line)
		scores[n] = -min(0.5, float64(len(line))/1000)
		for i := 0; i+piece <= len(line); i++ {
			if last, shared := lastSeen[line[i:i+piece]]; shared && last <= n {
				lastSeen[line[i:i+piece]] = n + 1
				scores[n]++
			}
		}
		if sum += scores[n]; n >= size {
			sum -= scores[n-size]
		}
		if n >= size-1 && sum > best+1e-6 {
			first, best = n+1-size, sum
		}
	}
	return first, best > 0
}

func severalMatches(text, old string) error {
	var shown strings.Builder
	for at, n := 0, 0; n < maxShown; at, n = at+1, n+1 {
		found := strings.Index(text[at:], old)
		if found < 0 {
			break
		}
		at += found
		line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at], '\n')+1:], "\n")
		fmt.Fprintf(&shown, "\n%d\t%s", 1+strings.Count(text[:at], "\n"), line)
	}
	return fmt.Errorf("old_text occurs %d times, so nothing changed. Add the lines around the one you mean, "+
		"or set replace_all. It starts in these lines:%s",
		max(2, strings.Count(text, old)), shorten(shown.String(), maxNearLines))
}

// shorten keeps the first limit lines of s, and the start of each.
func shorten(s string, limit int) string {
	var b strings.Builder
	for line := range strings.Lines(s) {
		if limit--; limit < 0 {
			b.WriteString("[…]\n")
			break
		}
		if len(line) > maxLine {
			line = strings.ToValidUTF8(line[:maxLine], "") + "…\n"
		}
		b.WriteString(line)
	}
	return b.String()
}
