package injection

import "strings"

// countQuotes counts the quotes q in at, and those of them that are data.
func (s *search) countQuotes(q byte, at span) (all, data int) {
	for i := at.from; i < at.to; i++ {
		if s.script[i] == q && s.roles[i] != escape {
			if all++; s.roles[i] != quote {
				data++
			}
		}
	}
	return all, data
}

// breaksOut reports whether the value closes a quote that the server opened, and
// then adds words or leaves the rest of the script inside out. Quotes that the
// value both opens and closes, as in --name "a b", are harmless.
func (s *search) breaksOut(m *match) bool {
	// The first and last letter that agree, in the value and in the script.
	first, start := m.left.value, m.left.line
	if m.left.letters == 0 {
		first, start = m.ownEnd, m.gap.to
	}
	last, end := m.right.value+1, m.right.line+1
	if m.right.letters == 0 {
		last, end = m.ownEnd-len(m.own), m.gap.from
	}
	q, lead := m.token, s.text[gapAround(s.text, first).from:first]
	if s.spend(max(start-m.opener, 0)); m.opener > start ||
		strings.Count(s.script[m.opener:start], q) <= strings.Count(lead, q) {
		return false
	}
	if strings.Count(s.text[first:last], q) != strings.Count(s.script[start:end], q) {
		return false // the server has stripped or added quotes
	}
	// A server may have turned a line break into a space.
	agree := func(own, b byte) bool { return own == b || own == '\n' && b == ' ' }
	for ; last < len(s.text) && letters[s.text[last]] == 0 && agree(s.text[last], s.script[end]); last++ {
		end++
	}
	after := span{m.at + 1, max(end, m.at+1)}
	all, data := s.countQuotes(q[0], after)
	closed, addsWord := (all-data)%2 == 0, s.has(after, blank)
	if m.whole() {
		// If the word ends here, this may be the server's quote in place of one that it stripped.
		return addsWord || closed && s.roles[after.to] > blank
	}
	// Any prose has a quote before a blank. After a part that broke out, the server's own is still to come.
	word := end
	for s.script[word] != separator && s.roles[word] != blank && s.spend(1) {
		word++
	}
	return addsWord && (!closed || strings.ContainsAny(s.script[end:word], quotes) && !s.standsAsData())
}

// requoted returns the closing quote in a value that splits a quoted word in two, where no alignment
// shows it: the value has no letters, as " " has, or the server has stripped its outer quotes or
// turned one kind into the other.
func (s *search) requoted() *mark {
	if symbol := strings.TrimSpace(s.symbol()); len(symbol) >= 3 {
		for _, at := range s.verbatim(symbol) {
			// The server's own "a" "b" has no quote to spare on either side.
			if m := s.splitsWord(at); m != nil && m.opener == at.from-1 {
				return m
			}
		}
	}
	text := strings.TrimSpace(s.text)
	if len(text) > 2*len(s.script) || !strings.ContainsAny(text, quotes) || !hasLetter(text) {
		return nil
	}
	for _, form := range []string{strings.Trim(text, quotes), strings.ReplaceAll(text, `'`, `"`),
		strings.ReplaceAll(text, `"`, `'`)} {
		lead := max(strings.Index(text, form), 0)
		for _, at := range s.verbatim(form) {
			// "a" -y "b" is just as well a list of words, unless the server is known to quote the argument.
			unchanged := at.from >= lead && strings.HasPrefix(s.script[at.from-lead:], text)
			m := s.splitsWord(at)
			if m != nil && (!unchanged || lead > 0 && !s.call.Unlikely && s.call.Quoted(s.argument)) {
				return m
			}
		}
	}
	return nil
}

// splitsWord returns the first mark in at if it closes quotes that were opened before, and a blank follows.
func (s *search) splitsWord(at span) *mark {
	if marks := s.marksIn(at); len(marks) > 0 && marks[0].effect == closingQuote && marks[0].opener < at.from &&
		s.has(at, blank) && !s.isExempt(at) {
		return &marks[0]
	}
	return nil
}
