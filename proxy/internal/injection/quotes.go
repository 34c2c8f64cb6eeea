package injection

import (
	"slices"
	"strings"
)

// breaksOut reports whether the value closes a quote that the server opened, and
// then adds words or leaves the rest of the script inside out. Quotes that the
// value both opens and closes, as in --name "a b", are harmless.
func (s *search) breaksOut(m *match) bool {
	script, q := s.lexed.text, m.token
	// The first and last letter that agree, in the value and in the script.
	first, start := m.left.value, m.left.script
	if m.left.letters == 0 {
		first, start = m.left.value+len(m.own), m.gap.to
	}
	last, end := m.right.value+1, m.right.script+1
	if m.right.letters == 0 {
		last, end = last-len(m.own), m.gap.from
	}
	lead := s.text[gapAround(s.text, first).from:first]
	s.steps -= max(start-m.opener, 0)
	if m.opener > start || strings.Count(script[m.opener:start], q) <= strings.Count(lead, q) {
		return false
	}
	if strings.Count(s.text[first:last], q) != strings.Count(script[start:end], q) {
		return false // the server has stripped or added quotes
	}
	// A server may have turned a line break into a space.
	agree := func(own, b byte) bool { return own == b || own == '\n' && b == ' ' }
	for ; last < len(s.text) && letters[s.text[last]] == 0 && agree(s.text[last], script[end]); last++ {
		end++
	}
	closed, addsWord := true, false
	for at := m.at + 1; at < end; at++ {
		addsWord = addsWord || s.roles[at] == blank
		if s.roles[at] == quote && script[at] == q[0] {
			closed = !closed
		}
	}
	if !m.whole() {
		// Any prose has a quote before a blank. After a part that broke out, the server's own is still to come.
		return addsWord && (!closed || s.quoteFollows(end) && !s.standsAsData())
	}
	// If the word ends here, this may be the server's quote in place of one that it stripped.
	return addsWord || closed && s.roles[max(end, m.at+1)] > blank
}

// quoteFollows reports whether a quote stands between an offset and the end of its word.
func (s *search) quoteFollows(at int) bool {
	script := s.lexed.text
	for ; script[at] != separator[0] && s.roles[at] != blank; at++ {
		if s.steps--; strings.IndexByte(quotes, script[at]) >= 0 {
			return true
		}
	}
	return false
}

// splitsWord returns the mark in at that closes quotes opened before it, if a blank follows.
func (s *search) splitsWord(at span) *mark {
	marks := s.marksIn(at)
	if len(marks) > 0 && marks[0].kind == closingQuote && marks[0].opener < at.from &&
		slices.Contains(s.roles[at.from:at.to], blank) {
		return &marks[0]
	}
	return nil
}

// amongQuotes returns the closing quote in a value such as " ", which splits a
// quoted word in two.
func (s *search) amongQuotes(text string) *mark {
	if text = strings.TrimSpace(text); len(text) < 3 || !strings.ContainsAny(text, quotes) {
		return nil
	}
	for _, at := range s.verbatim(text) {
		// The server's own "a" "b" has no quote to spare on either side.
		if m := s.splitsWord(at); m != nil && m.opener == at.from-1 {
			return m
		}
	}
	return nil
}

const quotes = `'"`

// withOtherQuotes returns the closing quote in a value that breaks out only once
// the server has stripped its outer quotes, or turned one kind into the other.
func (s *search) withOtherQuotes() *mark {
	text := strings.TrimSpace(s.text)
	if !s.marked['"'] && !s.marked['\''] || len(text) > 2*len(s.lexed.text) || !strings.ContainsAny(text, quotes) ||
		!hasLetter(text) {
		return nil
	}
	for _, form := range []string{strings.Trim(text, quotes), strings.ReplaceAll(text, `'`, `"`),
		strings.ReplaceAll(text, `"`, `'`)} {
		if form == text {
			continue
		}
		lead := max(strings.Index(text, form), 0)
		for _, at := range s.verbatim(form) {
			unchanged := at.from >= lead && strings.HasPrefix(s.lexed.text[at.from-lead:], text)
			if m := s.splitsWord(at); m != nil && !unchanged && !s.inCommand(at) {
				return m
			}
		}
	}
	return nil
}

// withSameQuotes returns the closing quote in a value such as "a" -y "b", if the server is
// known to quote the argument. It then has stripped the outer quotes and put its own back.
// Otherwise that script is just as well an unquoted list of words.
func (s *search) withSameQuotes() *mark {
	text := strings.TrimSpace(s.text)
	if len(text) < 2 || strings.IndexByte(quotes, text[0]) < 0 || s.call.Quoted == nil || s.unlikely ||
		len(text) > len(s.lexed.text) || !s.call.Quoted(s.argument) {
		return nil
	}
	for _, at := range s.verbatim(text) {
		if m := s.splitsWord(span{at.from + 1, at.to}); m != nil {
			return m
		}
	}
	return nil
}

// ownsQuote reports whether the closing quote is one of those in the value's gap.
func (s *search) ownsQuote(m *match) bool {
	count := func(from, to int) (all, data int) {
		for at := from; at < to; at++ {
			if s.lexed.text[at] == m.token[0] && s.roles[at] != escape {
				all++
				if s.roles[at] != quote {
					data++
				}
			}
		}
		return all, data
	}
	own := strings.Count(m.own, m.token)
	between := s.lexed.text[m.gap.from : m.at+1]
	all, data := count(m.gap.from, m.gap.to)
	switch {
	case data >= own:
		return false
	case m.left.letters > 0 && m.right.letters > 0:
		return all == own
	case m.left.letters > 0:
		all, _ = count(m.gap.from, m.at+1)
	default:
		all, _ = count(m.at, m.gap.to)
		between = s.lexed.text[m.at:m.gap.to]
	}
	return all <= own && accountsFor(m.own, between)
}

// escapesCloser reports whether a backslash at the end of the value has escaped
// the server's closing quote.
func (s *search) escapesCloser(m *match) bool {
	own := strings.TrimRight(m.own, " \t\r\n")
	plain := func(text string) string { return strings.ReplaceAll(text, `\`, "") }
	return m.right.letters == 0 && strings.HasSuffix(own, `\`) && plain(own) == plain(s.lexed.text[m.gap.from:m.at])
}
