package injection

import "strings"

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
	if operator && (s.eachIsQuoted(found) || s.isComparison(found)) {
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
			case operator && s.usesOperator(m, at), !operator && (!s.mayBeServerText() || !s.isBoilerplate(m, at.to)):
				return m
			}
		}
	}
	return nil
}
