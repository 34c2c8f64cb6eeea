package injection

import "strings"

const (
	longMatch  = 24  // letters in a row that do not agree by chance
	longPrefix = 12  // the same, from the start of a value
	longField  = 8   // the same, from a mark to the end of a field
	shortValue = 256 // bytes in a value that is no document
)

// isPart reports whether a match covers a part of the value that a server might use
// alone: a field, a base name, a word, a long stretch, or a piece that it cuts out.
func (s *search) isPart(m *match) bool {
	b := s.script[m.at]
	before := m.own[:strings.LastIndexByte(m.own, b)]
	left := m.left.delimiters | delimitersIn(before, b).orEscape(s.script, m.gap.from-1)
	bounded := func(by delimiter) bool {
		return (m.left.complete || left&by != 0) && (m.right.complete || m.right.delimiters&by != 0)
	}
	atEnd, short := m.left.complete || m.right.complete, len(s.text) <= shortValue
	switch {
	case s.call.Unlikely && s.isWholeScript(m.extent):
		return false // a line of a Makefile that an earlier call wrote
	case bounded(atEscape):
		return true
	case m.left.letters == 0 && b == '\n' && !atEnd:
		return false // any document has lines that start as the script's do
	case bounded(atPunctuation) && (atEnd || short || m.left.letters > 0 || m.right.letters >= longField):
		return true
	case s.standsAsData():
		return false
	case m.left.letters+m.right.letters >= longMatch, bounded(atPunctuation | atLine),
		m.left.complete && m.left.letters+m.right.letters >= longPrefix:
		return true
	}
	words := bounded(atPunctuation | atLine | atBlank)
	if words && delimitersIn(m.own, b)&atBlank == 0 && (atEnd || short) {
		return true
	}
	runs := m.effect == substitution || m.effect == command && b != '\n'
	if s.call.Unlikely || m.right.letters == 0 || !runs && m.effect != redirection {
		return false
	}
	// Any manual has a word such as $(pwd) or |xargs.
	inWord := words && strings.HasSuffix(m.own, s.script[m.at:m.gap.to]) && !s.has(span{m.at, m.gap.to}, blank) &&
		(m.effect == command && (m.token != "|" || !s.hasLines) ||
			!s.hasLines && strings.IndexByte(")`", s.script[m.extent.to]) >= 0)
	return short && !s.hasLines && s.isSlice(m) || runs && (inWord || s.isEnclosed(m))
}

// isWholeScript reports whether at holds all the letters of its script.
func (s *search) isWholeScript(at span) bool {
	in := s.partAt(at.from)
	return !hasLetter(s.script[in.from:at.from]) && !hasLetter(s.script[min(at.to, in.to):in.to])
}

// isSlice reports whether the server may have cut the match out by position, as it does to shorten
// a hash or a name. The value supplies the whole word after the mark, and either starts or ends
// there, or has no blank at the mark, where the author of a script would have put one.
func (s *search) isSlice(m *match) bool {
	word := m.gap.to
	for word <= m.extent.to && s.hasWordAt(word) {
		word++
	}
	tight := !strings.ContainsAny(s.script[m.at:m.gap.to], " \t") && (m.left.letters > 0 || m.effect == substitution)
	atEnd := m.left.complete || m.right.complete && m.left.letters > 0
	return word <= m.extent.to && (tight || atEnd && strings.HasSuffix(s.script[m.gap.from:m.gap.to], m.own))
}

// enclosures are the pairs of bytes, beyond the delimiters, between which servers take text out of a value.
var enclosures = map[byte]byte{'(': ')', '[': ']', '{': '}', '<': '>', '"': '"', '\'': '\'', '_': '_', '-': '-'}

// isEnclosed reports whether a command stands in the script, byte for byte, as it does in the value between
// a pair of enclosures. Shell snippets share too much for anything looser to count in the middle of a value.
func (s *search) isEnclosed(m *match) bool {
	value, shift := s.text, m.gap.to-m.ownEnd
	from, to := m.ownEnd, m.ownEnd
	for from > max(0, -shift) && value[from-1] == s.script[from-1+shift] {
		from--
	}
	for to < len(value) && value[to] == s.script[to+shift] { // the separator ends it
		to++
	}
	if s.spend(to - from); from+shift > m.at || from == 0 || to == m.ownEnd || to == len(value) {
		return false
	}
	closer, ok := enclosures[value[from-1]]
	return ok && value[to] == closer && value[from] != ' ' && value[to-1] != ' '
}
