package secret

import (
	"bytes"
	"cmp"
	"slices"
	"unicode"
)

// Stream masks text that arrives in pieces. It is not safe for concurrent use.
type Stream struct {
	set     *Set
	pending []byte // the end of the text, which may be the start of a value
	sent    int    // how much of pending was passed on already
	inWord  bool   // a letter or digit came just before pending
}

// Stream returns a stream that masks the values of s, also those added later.
func (s *Set) Stream() *Stream { return &Stream{set: s} }

// Next returns the masked text up to the end of p, less an end that may be the start
// of a value. The result may be a part of p.
func (s *Stream) Next(p []byte) []byte { return s.mask(p, true) }

// Flush returns what was held back, once the text has ended.
func (s *Stream) Flush() []byte { return s.mask(nil, false) }

// Pause is for when the text so far is about to be shown. It returns what was held back if that is
// only the last letter of a word, as in "yes". Its absence would tell as much about a value.
func (s *Stream) Pause() (out []byte) {
	if s.inWord && len(s.pending) == 1 {
		out, s.sent = s.pending[s.sent:], len(s.pending)
	}
	return out
}

// A match is where a value stands in a text.
type match struct {
	start, end int
	*value
}

func (s *Stream) mask(p []byte, more bool) (out []byte) {
	if len(s.pending) > 0 {
		p = append(s.pending, p...)
	}
	matches, open := search(s.set.all(), p)
	if !more {
		open = len(p)
	}
	// What overlaps the open end is held with it, to be masked as one.
	for _, m := range slices.Backward(matches) {
		if m.start < open && m.end > open {
			open = m.start
		}
	}
	at := s.sent
	for _, m := range matches {
		if m.start >= open {
			break
		}
		if start := m.start + m.kept; start >= at || len(out) == 0 {
			out = append(append(out, p[at:max(at, start)]...), m.mask...)
		}
		at = max(at, m.end)
	}
	end := max(at, open)
	if open > 0 {
		s.inWord = unicode.IsLetter(rune(p[open-1])) || unicode.IsDigit(rune(p[open-1]))
	}
	s.pending, s.sent = slices.Clone(p[open:]), end-open
	if out == nil {
		return p[at:end]
	}
	return append(out, p[at:end]...)
}

// search returns the matches in p, leftmost and longest first. open is the first
// place from which more text could give a match or a longer one.
func search(values []value, p []byte) (matches []match, open int) {
	open = len(p)
	for i := range values {
		v := &values[i]
		for at := 0; ; {
			found := bytes.Index(p[at:], v.anchor())
			if found < 0 {
				break
			}
			m := match{at + found, at + found + len(v.anchor()), v}
			for m.end < len(p) && m.end-m.start < len(v.text) && p[m.end] == v.text[m.end-m.start] {
				m.end++
			}
			matches, at = append(matches, m), m.start+1
		}
		for at := max(0, len(p)-len(v.text)+1); at < open; at++ {
			if p[at] == v.text[0] && bytes.HasPrefix(v.text, p[at:]) {
				open = at
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.start+a.kept, b.start+b.kept), cmp.Compare(b.end, a.end))
	})
	return matches, open
}
