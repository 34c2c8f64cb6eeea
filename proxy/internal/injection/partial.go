package injection

import "strings"

const (
	longMatch  = 24  // letters in a row that do not agree by chance
	longPrefix = 12  // the same, from the start of a value
	shortValue = 256 // bytes in a value that is no document
)

// isUsablePart reports whether a match covers a part of the value that a server might
// use alone: a field, a base name, a word, or a long stretch.
func (s *search) isUsablePart(m *match) bool {
	b := s.lexed.text[m.at]
	left, right := m.left.delimiters|delimitersIn(m.own[:strings.LastIndexByte(m.own, b)], b).orEscape(s.lexed.text,
		m.gap.from-1), m.right.delimiters
	bounded := func(by delimiter) bool {
		return (m.left.complete || left&by != 0) && (m.right.complete || right&by != 0)
	}
	agreeing := m.left.letters + m.right.letters
	atEnd := m.left.complete || m.right.complete
	switch {
	case bounded(atEscape):
		return true
	case m.left.letters == 0 && b == '\n' && !atEnd:
		return false // any document has lines that start as the script's do
	case bounded(atPunctuation) && (atEnd || len(s.text) <= shortValue || m.left.letters > 0 ||
		m.right.letters > keyLetters):
		return true
	case s.standsAsData():
		return false
	case agreeing >= longMatch, m.left.complete && agreeing >= longPrefix, bounded(atPunctuation | atLine):
		return true
	}
	// One word, which the mark is part of.
	return bounded(atPunctuation|atLine|atBlank) && delimitersIn(m.own, b)&atBlank == 0 &&
		(atEnd || len(s.text) <= shortValue)
}

// enclosures are the pairs of bytes, beyond the delimiters, between which servers take text out of a value.
var enclosures = map[byte]byte{'(': ')', '[': ']', '{': '}', '<': '>', '"': '"', '\'': '\'', '_': '_', '-': '-'}

// isExtracted reports whether a command stands in the script, byte for byte, as it
// does in one word of the value or between a pair of enclosures that the script lacks.
// Shell snippets share too much for anything looser to count in the middle of a value.
func (s *search) isExtracted(m *mark, gap span) bool {
	value, script := s.text, s.lexed.text
	if s.unlikely || m.kind != command && m.kind != substitution || m.token == "\n" || gap.to == len(value) ||
		!strings.HasSuffix(value[gap.from:gap.to], script[m.at:m.gap.to]) {
		return false
	}
	shift := m.gap.to - gap.to
	at := m.at - shift
	from, to := at, at
	for from > max(0, -shift) && value[from-1] == script[from-1+shift] {
		from--
	}
	for to < len(value) && value[to] == script[to+shift] { // the separator ends it
		to++
	}
	s.steps -= to - from
	if to <= gap.to || from == 0 || to == len(value) || s.standsAsData() {
		return false
	}
	if closer, ok := enclosures[value[from-1]]; ok && value[to] == closer && value[from] != ' ' && value[to-1] != ' ' {
		return true
	}
	const blanks = " \t\r\n"
	end := strings.IndexAny(value[at:to+1], blanks)
	if at+end <= gap.to || !strings.ContainsAny(value[from-1:at], blanks) {
		return false
	}
	if m.kind == command && m.token != "|" {
		return true
	}
	// Any manual has a word such as $(pwd) or |xargs.
	return !s.hasLines && (m.kind == command || strings.ContainsAny(value[gap.to:at+end], ")`"))
}

// isSlice reports whether a match is a part of a short value that the server may have cut
// out by position, as it does to shorten a hash or a name. The value supplies the whole word
// after the mark, and either starts or ends there, or has no blank at the mark, where the
// author of a script would have put one.
func (s *search) isSlice(m *match) bool {
	script := s.lexed.text
	if s.unlikely || s.hasLines || len(s.text) > shortValue || m.right.letters == 0 ||
		m.kind != command && m.kind != substitution && m.kind != redirection || s.standsAsData() {
		return false
	}
	word := m.gap.to
	for letters[script[word]] != 0 && script[word] != separator[0] {
		word++
	}
	gap := script[m.gap.from:m.gap.to]
	tight := !strings.ContainsAny(script[m.at:m.gap.to], " \t") && (m.left.letters > 0 || m.kind == substitution)
	atEnd := m.left.complete || m.right.complete && m.left.letters > 0
	return m.right.script+1 >= word && (tight || atEnd && strings.HasSuffix(gap, m.own))
}

// isFragment reports whether a match is a few letters out of a longer word of the script.
func (s *search) isFragment(m *match) bool {
	at, script := m.extent(), s.lexed.text
	continues := func(i int) bool { return i >= 0 && letters[script[i]] != 0 && script[i] != separator[0] }
	return m.left.letters+m.right.letters <= 3 && m.kind != redirection &&
		(m.right.letters > 0 && continues(at.to) || m.right.letters == 0 && continues(at.from-1))
}
