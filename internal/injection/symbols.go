package injection

import (
	"slices"
	"strings"
)

// withoutLetters returns a mark within a value, or its base name, that has no
// letters to match by.
func (s *search) withoutLetters() *mark {
	text := s.text
	if hasLetter(text) {
		text = text[strings.LastIndexByte(text, '/')+1:]
		if hasLetter(text) || isOperator(text) {
			return nil
		}
	}
	if !strings.ContainsAny(text, operators+"`#'\"") {
		return nil
	}
	if m := s.amongQuotes(text); m != nil {
		return m
	}
	operator := isOperator(text)
	if !operator {
		text = strings.TrimSpace(text)
	}
	found := s.occurrences(text, -1)
	if operator && s.eachIsQuoted(found) {
		return nil
	}
	for _, at := range found {
		if s.steps -= 1 + at.to - at.from; s.steps < 0 {
			return nil
		}
		if s.inCommand(at) {
			continue
		}
		marks := s.marksIn(at)
		for i := range marks {
			switch m := &marks[i]; {
			case m.kind >= closingQuote:
			case operator && s.putsToWork(m, at), !operator && (!s.mayBeServers() || !s.isPlumbing(m, at.to)):
				return m
			}
		}
	}
	return nil
}

// putsToWork reports whether a lone operator acts on another argument, or ends a
// joined list and so acts on the server's own words.
func (s *search) putsToWork(m *mark, at span) bool {
	if s.argumentFollows(at.to) {
		return true
	}
	s.steps -= len(s.previous)
	before := strings.TrimRight(s.reading.text[:at.from], " ")
	return !s.bystander && hasLetter(s.previous) && strings.HasSuffix(before, s.previous) &&
		s.roles[len(before)-1] == bare && !s.isPlumbing(m, len(s.reading.text))
}

// isOperator reports whether text is no more than an operator, such as any
// script may hold.
func isOperator(text string) bool {
	c := core(text, len(text))
	return len(strings.Trim(string(c), operators+"`#")) == 0 && !strings.Contains(text, "$$")
}

// amongQuotes returns the closing quote in a value such as " ", which splits a
// quoted word in two.
func (s *search) amongQuotes(text string) *mark {
	if text = strings.TrimSpace(text); len(text) < 3 || !strings.ContainsAny(text, `'"`) {
		return nil
	}
	for _, at := range s.verbatim(text) {
		marks := s.marksIn(at)
		// The server's own "a" "b" has no quote to spare on either side.
		if len(marks) > 0 && marks[0].kind == closingQuote && marks[0].opener == at.from-1 && slices.Contains(s.roles[at.from:at.to], blank) {
			return &marks[0]
		}
	}
	return nil
}

// eachIsQuoted reports whether the script quotes the value, on its own, as often
// as the call holds it.
func (s *search) eachIsQuoted(found []span) bool {
	s.steps -= len(found)
	missing := 0
	for _, at := range found {
		if at.from > 0 && s.isData(at) && (s.roles[at.from-1] == quote && s.roles[at.to] == quote || s.roles[at.from-1] == escape) {
			missing--
		}
	}
	if missing == 0 {
		return false
	}
	if s.counts == nil {
		s.counts = map[string]int{}
		for _, v := range s.values {
			if !hasLetter(v.text) {
				s.counts[string(core(v.text, len(v.text)))]++
			}
		}
	}
	return missing+s.counts[string(core(s.text, len(s.text)))] <= 0
}

// argumentFollows reports whether the next word of the script is a value of the call.
func (s *search) argumentFollows(at int) bool {
	if s.starts == nil {
		s.starts = map[int]bool{}
		for _, v := range s.values {
			if v.exempt || !hasLetter(v.text) || v.isKey && v.place == nil {
				continue
			}
			found := s.occurrences(v.text, -1)
			if s.steps -= len(found); s.steps < 0 {
				return false
			}
			for _, at := range found {
				if next := s.reading.text[at.to]; letters[next] == 0 || next == barrier[0] || at.to-at.from > 3 {
					s.starts[at.from] = true
				}
			}
		}
	}
	for ; isWrapping(s.reading.text[at]); at++ {
		s.steps--
	}
	return s.starts[at]
}
