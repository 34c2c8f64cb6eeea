package clientconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	withheld   = "***"
	secretName = `(?:key|token|secret|passw(?:or)?d|credentials?|auth|authorization)`
)

var (
	// secretOption is an argument that says the next one is a secret.
	secretOption = regexp.MustCompile(`(?i)^-[\w-]*` + secretName + `$`)
	// secretInside finds a secret in an argument or a comment, and keeps what leads up to it.
	secretInside = regexp.MustCompile(`(?i)(` + secretName + `[\\"]*[=:][\\" ]*(?:bearer |basic )?|-` + secretName + ` |://[^/:@ ]*:)[^\s"'\\@{[]+`)
)

// Diff returns the edits as a unified diff that is meant to be read, not
// applied. It has no lines of context, and it withholds every string but the
// commands and those of their arguments that do not look like secrets.
func (f *File) Diff() (string, error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	from, err := f.redacted()
	if err != nil {
		return "", err
	}
	to, err := after.redacted()
	if err != nil {
		return "", err
	}
	diff, err := udiff.ToUnified(f.Path, f.Path, from, f.lineEdits(from, to), 0)
	return secretInside.ReplaceAllString(diff, "${1}"+withheld), err
}

// lineEdits compares only the lines that the edits touch. Given whole files
// with many changes, udiff gives up and reports all that lies between them.
func (f *File) lineEdits(from, to string) (edits []udiff.Edit) {
	type span struct{ first, last, growth int }
	var spans []span
	line, at := 0, 0
	for _, e := range slices.SortedFunc(slices.Values(f.edits), func(a, b udiff.Edit) int { return a.Start - b.Start }) {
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

// redacted returns the text with the same lines, each ending in LF.
func (f *File) redacted() (string, error) {
	shown := map[*node]bool{}
	for _, s := range f.Servers {
		if s.Kind != Stdio {
			continue
		}
		shown[s.command.node] = true
		previous := ""
		for _, item := range s.items() {
			shown[item] = !secretOption.MatchString(previous)
			previous = item.value
		}
	}
	var masks []udiff.Edit
	for _, n := range f.strings {
		if !shown[n] {
			mask := `"` + withheld + strings.Repeat("\n", strings.Count(f.spelling(n), "\n")) + `"`
			masks = append(masks, udiff.Edit{Start: n.start, End: n.end, New: mask})
		}
	}
	text, err := udiff.Apply(f.text, masks)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}
