package injection

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// The steps that one call may take: a fixed number, and more for each byte.
	baseSteps    = 1 << 20
	stepsPerByte = 32

	maxOccurrences = 16 // of one value, that are looked at
)

// A search looks for the text of one call among the marks of a script.
type search struct {
	*lexed
	call     Call
	unlikely bool
	steps    int // left to take

	text     string // of the current value
	argument string // that it belongs to
	hasLines bool
	inList   bool
	asData   answer // it also stands whole in the script, as data
	previous string // the item before it in a list

	starts  map[int]bool // where values of the call start; made on first use, as counted is
	counted *valueCounts
}

// An answer is a boolean that is computed on first use.
type answer struct{ known, yes bool }

// search returns the first value of the call, other than skip, that has become syntax.
func (r *lexed) search(call Call, skip *value) *Finding {
	if len(r.marks) == 0 {
		return nil
	}
	s := search{lexed: r, call: call, unlikely: call.Unlikely,
		steps: baseSteps + stepsPerByte*(len(r.text)+call.Arguments.size)}
	var last *value
	for v, trust := range call.values() {
		before := cmp.Or(last, v)
		if last = v; trust >= Anything || v == skip {
			continue
		}
		s.text, s.argument, s.asData, s.previous = v.text, v.argument, answer{}, ""
		s.hasLines, s.inList = strings.Contains(v.text, "\n"), v.path != nil && v.path.index >= 0
		if v.follows(before) {
			s.previous = before.text
		}
		m := s.amongLetters()
		if m == nil {
			m = s.withoutLetters()
		}
		if m == nil {
			m = s.withOtherQuotes()
		}
		if m == nil {
			m = s.withSameQuotes()
		}
		if m != nil {
			return v.finding(Syntax, m.token, effects[m.kind])
		}
		if s.steps < 0 {
			return v.finding(Syntax, "", "repeats the script's syntax too often to be audited from it")
		}
	}
	return nil
}

func (s *search) inCommand(at span) bool {
	s.steps -= len(s.exempt)
	return slices.ContainsFunc(s.exempt, func(c span) bool { return c.from <= at.from && at.to <= c.to })
}

// mayBeServerText reports whether there is a reason to think that syntax which
// matches the whole value was written by the server all the same.
func (s *search) mayBeServerText() bool { return s.unlikely || s.standsAsData() }

// isWholeScript reports whether at holds all the letters of its script.
func (s *search) isWholeScript(at span) bool {
	in := s.scriptAt(at.from)
	return !hasLetter(s.lexed.text[in.start:at.from]) &&
		!hasLetter(s.lexed.text[min(at.to, in.start+len(in.text)):in.start+len(in.text)])
}

func (s *search) standsAsData() bool {
	if !s.asData.known {
		s.asData = answer{true, slices.ContainsFunc(s.occurrences(s.text, maxOccurrences), s.isData)}
	}
	return s.asData.yes
}

// amongLetters returns a mark that the value holds next to the same letters.
func (s *search) amongLetters() *mark {
	text := s.text
	for i := 0; i < len(text) && s.steps >= 0; i++ {
		if !s.marked[text[i]] {
			continue
		}
		gap := gapAround(text, i)
		var tried [256]bool
		for ; i < gap.to; i++ {
			b := text[i]
			if !s.marked[b] || tried[b] || b == '\\' && gap.to < len(text) {
				continue
			}
			tried[b] = true
			for _, anchors := range [][]anchor{lookup(s.after, b, text, gap.to, +1),
				lookup(s.before, b, text, gap.from-1, -1)} {
				for _, a := range anchors {
					if m := &s.marks[a.mark]; s.steps >= 0 && s.cameFromGap(m, gap) {
						return m
					}
				}
			}
		}
	}
	return nil
}

// A match aligns a gap of the value with the gap that holds a mark.
type match struct {
	*mark
	own         string // the value's gap
	left, right side
}

// A side is how far the letters agree in one direction.
type side struct {
	letters       int
	value, script int       // offsets of the farthest letter that agrees
	delimiters    delimiter // in the value's gaps, up to the first letter that differs
	complete      bool      // the value has no more letters
}

// walk follows the letters from value[v] and script[t] on, for up to limit of them.
func (s *search) walk(v, t, step, limit int) side {
	value, script := s.text, s.lexed.text
	found := side{value: v - step, script: t - step}
	v0, t0 := v, t
	for found.letters < limit && 0 <= v && v < len(value) && 0 <= t && t < len(script) &&
		letters[value[v]] == letters[script[t]] {
		found.letters++
		found.value, found.script = v, t
		for v += step; 0 <= v && v < len(value) && letters[value[v]] == 0; v += step {
			found.delimiters |= delimiters[value[v]]
		}
		for t += step; 0 <= t && t < len(script) && letters[script[t]] == 0; {
			t += step
		}
		found.delimiters = found.delimiters.orEscape(script, t)
	}
	s.steps -= (v - v0 + t - t0) * step
	found.complete = v < 0 || v == len(value)
	return found
}

func (m *match) whole() bool { return m.left.complete && m.right.complete }

// extent is the part of the script that agrees with the value.
func (m *match) extent() span {
	at := span{m.at, m.at + 1}
	if m.left.letters > 0 {
		at.from = m.left.script
	}
	if m.right.letters > 0 {
		at.to = m.right.script + 1
	}
	return at
}

// cameFromGap reports whether the evidence says that a mark came from a gap of the value.
func (s *search) cameFromGap(candidate *mark, gap span) bool {
	s.steps -= 1 + gap.to - gap.from + candidate.gap.to - candidate.gap.from
	align := func(limit int) match {
		return match{
			candidate, s.text[gap.from:gap.to],
			s.walk(gap.from-1, candidate.gap.from-1, -1, limit), s.walk(gap.to, candidate.gap.to, +1, limit),
		}
	}
	// The nearest letters rule out most candidates, at a fixed cost.
	if m := align(1); !s.mayOwn(&m) {
		return false
	}
	m := align(len(s.text))
	switch {
	case !m.whole() && !s.isUsablePart(&m) && !s.isExtracted(candidate, gap) && !s.isSlice(&m),
		s.inCommand(m.extent()):
		return false
	case s.unlikely && !m.whole() && s.isWholeScript(m.extent()):
		return false // a line of a Makefile that an earlier call wrote
	case m.kind == closingQuote:
		return s.breaksOut(&m)
	case m.kind == escapedQuote:
		return m.whole() && !s.unlikely // any later value may have those letters before a \"
	}
	if m.whole() && !s.mayBeServerText() && !isStreamIdiom(s.text) {
		return true
	}
	// The server may have written this itself.
	return !s.isFragment(&m) && !s.isBoilerplate(m.mark, m.extent().to)
}

// mayOwn reports whether the value's gap accounts for the mark. Where letters
// agree on one side only, the script's gap also holds the server's own
// punctuation, so the value must have all that lies between them and the mark.
func (s *search) mayOwn(m *match) bool {
	script := s.lexed.text
	switch {
	case m.right.letters == 0 && !m.right.complete:
		return false // the value goes on, and the script does not follow it
	case m.kind == closingQuote:
		return s.ownsQuote(m)
	case m.kind == escapedQuote:
		return s.escapesCloser(m)
	case m.left.letters > 0 && m.right.letters > 0:
		return true
	case m.left.letters > 0:
		return accountsFor(m.own, script[m.gap.from:m.at+1])
	}
	return accountsFor(m.own, script[m.at:m.gap.to])
}

// accountsFor reports whether quoting, escaping and stripping could turn own into text that holds part.
func accountsFor(own, part string) bool {
	hasQuote, hasDelimiter := strings.ContainsAny(own, `'"`), delimitersIn(strings.Trim(own, "&|;"), 0) != 0
	for i := range len(part) {
		switch b := part[i]; {
		case b == ' ' && !hasDelimiter, (b == '\'' || b == '"') && !hasQuote:
			return false
		case b == '`' || strings.IndexByte(operators, b) >= 0:
			at := strings.IndexByte(own, b)
			if at < 0 {
				return false
			}
			own = own[at+1:]
		}
	}
	return true
}
