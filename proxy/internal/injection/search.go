package injection

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/sink"
)

// A search looks for the text of one call among the marks of a script.
type search struct {
	*lexed
	*value // the current one
	budget
	call        Call
	asData      *bool        // the result of standsAsData; made on first use, as valueStarts is
	valueStarts map[int]bool // where values of the call start in the script
}

func (r *lexed) newSearch(call Call) *search {
	return &search{lexed: r, call: call, budget: budgetFor(len(r.script) + call.Arguments.size)}
}

// findSyntax returns the first value of the call, other than skip, that has become syntax.
func (r *lexed) findSyntax(call Call, skip *value) *Finding {
	if len(r.marks) == 0 {
		return nil
	}
	s := r.newSearch(call)
	for a := range call.arguments {
		for _, in := range a.suspects(r, call.Trust(a.name)) {
			if a.values[in.value] == skip {
				continue
			}
			if m := s.find(a.values[in.value], span{int(in.from), int(in.to)}); m != nil {
				return s.finding(call, sink.DenyInjection, m.token, string(m.effect))
			} else if s.budget < 0 {
				return s.finding(call, sink.DenyInjection, "", string(repetition))
			}
		}
	}
	return nil
}

// find returns a mark that came from a stretch of v. With the first stretch it also tries v as a whole.
func (s *search) find(v *value, in span) *mark {
	if v == s.value {
		return s.amongLetters(in)
	}
	s.value, s.asData = v, nil
	return cmp.Or(s.amongLetters(in), s.asSymbol(), s.requoted())
}

// standsAsData reports whether the value also stands whole in the script, as data.
func (s *search) standsAsData() bool {
	if s.asData == nil {
		s.asData = new(slices.ContainsFunc(s.occurrences(s.text, maxOccurrences), s.isData))
	}
	return *s.asData
}

// mayBeServerText reports whether there is a reason to think that syntax which
// matches the whole value was written by the server all the same.
func (s *search) mayBeServerText() bool { return s.call.Unlikely || s.standsAsData() }

// amongLetters returns a mark that a stretch of the value holds next to the same letters.
func (s *search) amongLetters(in span) *mark {
	for a, gap := range anchorsIn(s.text, in, &s.marked) {
		for _, m := range s.anchors[a] {
			if !s.spend(1 + gap.to - gap.from + m.gap.to - m.gap.from) {
				return nil
			} else if s.cameFrom(m, gap) {
				return m
			}
		}
	}
	return nil
}

// A match aligns a gap of the value with the gap that holds a mark.
type match struct {
	*mark
	own         string // the value's gap
	ownEnd      int    // where that ends
	left, right side
	extent      span // the part of the script that agrees with the value
}

func (s *search) align(m *mark, gap span, limit int) match {
	left := s.walk(s.text, s.script, gap.from-1, m.gap.from-1, -1, limit)
	right := s.walk(s.text, s.script, gap.to, m.gap.to, +1, limit)
	extent := span{m.at, m.at + 1}
	if left.letters > 0 {
		extent.from = left.line
	}
	if right.letters > 0 {
		extent.to = right.line + 1
	}
	return match{m, s.text[gap.from:gap.to], gap.to, left, right, extent}
}

func (m *match) whole() bool { return m.left.complete && m.right.complete }

// cameFrom reports whether the evidence says that a mark came from a gap of the value.
func (s *search) cameFrom(candidate *mark, gap span) bool {
	// The nearest letters rule out most candidates, at a fixed cost.
	if m := s.align(candidate, gap, 1); !s.mayOwn(&m) {
		return false
	}
	m := s.align(candidate, gap, len(s.text))
	switch {
	case !m.whole() && !s.isPart(&m), s.isExempt(m.extent):
		return false
	case m.effect == closingQuote:
		return s.breaksOut(&m)
	case m.effect == escapedQuote:
		return m.whole() && !s.call.Unlikely // any later value may have those letters before a \"
	case m.whole() && !s.mayBeServerText() && !isStreamIdiom(s.text):
		return true
	}
	// The server may have written this itself. A few letters out of a longer word of the script say nothing.
	isFragment := m.left.letters+m.right.letters <= 3 && m.effect != redirection &&
		(m.right.letters > 0 && s.hasWordAt(m.extent.to) || m.right.letters == 0 && s.hasWordAt(m.extent.from-1))
	return !isFragment && !s.isBoilerplate(m.mark, m.extent.to)
}

// mayOwn reports whether the value's gap accounts for the mark. Where letters
// agree on one side only, the script's gap also holds the server's own
// punctuation, so the value must have all that lies between them and the mark.
func (s *search) mayOwn(m *match) bool {
	between, oneSided := m.gap, m.left.letters == 0 || m.right.letters == 0
	if m.left.letters == 0 {
		between.from = m.at
	} else if oneSided {
		between.to = m.at + 1
	}
	switch {
	case m.right.letters == 0 && !m.right.complete:
		return false // the value goes on, and the script does not follow it
	case m.effect == escapedQuote: // by a backslash at the end of the value
		own := strings.TrimRight(m.own, " \t\r\n")
		return m.right.letters == 0 && strings.HasSuffix(own, `\`) &&
			strings.ReplaceAll(own, `\`, "") == strings.ReplaceAll(s.script[m.gap.from:m.at], `\`, "")
	case m.effect == closingQuote:
		own := strings.Count(m.own, m.token)
		all, _ := s.countQuotes(m.token[0], between)
		if _, data := s.countQuotes(m.token[0], m.gap); data >= own || all > own || all < own && !oneSided {
			return false
		}
	}
	return !oneSided || accountsFor(m.own, s.script[between.from:between.to])
}

// accountsFor reports whether quoting, escaping and stripping could turn own into text that holds part.
func accountsFor(own, part string) bool {
	hasQuote, hasDelimiter := strings.ContainsAny(own, quotes), delimitersIn(strings.Trim(own, "&|;"), 0) != 0
	for _, b := range []byte(part) {
		if b == ' ' && !hasDelimiter || (b == '\'' || b == '"') && !hasQuote {
			return false
		} else if strings.IndexByte(operators, b) >= 0 {
			var found bool
			if _, own, found = strings.Cut(own, string(b)); !found {
				return false
			}
		}
	}
	return true
}
