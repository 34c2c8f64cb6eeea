package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// isOperator reports whether text is only an operator. Any script may hold one,
// so only its surroundings can show whether it came from an argument.
func isOperator(text string) bool {
	c := normalize(text, len(text))
	return len(strings.Trim(string(c), operators+"`#")) == 0 && !strings.Contains(text, "$$")
}

// usesOperator reports whether the script has a lone operator from the value: it
// acts on another argument, ends a joined list, or stands where a word belongs.
func (s *search) usesOperator(m *mark, at span) bool {
	switch {
	case m.kind == redirection && strings.HasSuffix(m.token, "&") && s.isBoilerplate(m, at.to):
		return false // the 1 of 2>&1 is no argument
	case m.token == "$" && strings.IndexByte("0123456789", s.lexed.text[at.to]) >= 0:
		return false // nor is that of $1
	case s.argumentFollows(at.to):
		return true
	}
	return !s.unlikely && (s.endsList(m, at) || s.replacesWord(m, at) || s.redirects(m))
}

// redirects reports whether the value is the operator of a redirection to or from a file,
// and the script has it nowhere as data. The server may have written that itself and left
// the value out, but a wrong guess the other way overwrites the file.
func (s *search) redirects(m *mark) bool {
	return m.kind == redirection && m.token == strings.TrimSpace(s.text) && !s.standsAsData() &&
		!s.isBoilerplate(m, len(s.lexed.text))
}

// endsList reports whether an operator follows the item before it, unquoted.
func (s *search) endsList(m *mark, at span) bool {
	s.steps -= len(s.previous)
	before := strings.TrimRight(s.lexed.text[:at.from], " ")
	return hasLetter(s.previous) && strings.HasSuffix(before, s.previous) &&
		s.roles[len(before)-1] == bare && !s.isBoilerplate(m, len(s.lexed.text))
}

var (
	awaitsValue = text.LazyRegexp(`\s--?[\w-]+=$`)
	noOperand   = text.LazyRegexp(`^[ \t]*(-[-A-Za-z]|[;&|])`)
)

// replacesWord reports whether an operator stands where no author would write it:
// as the value of an option, or without the command or file that it needs.
func (s *search) replacesWord(m *mark, at span) bool {
	const reach = 64 // bytes on either side
	in := s.scriptAt(at.from)
	from, to := at.from-in.start, at.to-in.start
	if m.kind != command && m.kind != redirection && m.kind != comment || m.token == "\n" ||
		to > len(in.text) || in.text[from:to] != m.token {
		return false
	}
	s.steps -= 2 * reach
	before, after := in.text[max(from-reach, 0):from], in.text[to:min(to+reach, len(in.text))]
	words := strings.TrimRight(before, " \t")
	switch {
	case awaitsValue().MatchString(before), s.argument != "" && strings.HasSuffix(words, " --"+s.argument):
		return true
	case words == "" || strings.HasSuffix(words, "\n"):
		return false // a comment on a line of its own
	case len(s.verbatim("esac")) > 0 || len(s.verbatim("]]")) > 0:
		return false // these have a grammar of their own, as in -h|--help)
	}
	return noOperand().MatchString(after) || strings.TrimSpace(after) == "" &&
		!slices.Contains([]string{";", "&", "#"}, m.token)
}

// eachIsQuoted reports whether the script quotes the value, on its own, as often
// as the call holds it.
func (s *search) eachIsQuoted(found []span) bool {
	s.steps -= len(found)
	quoted := 0
	for _, at := range found {
		if at.from > 0 && s.isData(at) && (s.roles[at.from-1] == quote && s.roles[at.to] == quote ||
			s.roles[at.from-1] == escape) {
			quoted++
		}
	}
	return quoted > 0 && quoted >= s.valueCounts().symbols[string(normalize(s.text, len(s.text)))]
}

// isComparison reports whether the value is data before another argument, as in
// awk '$3 > 5', and no other text of the call could have put it there. The server's
// own 'NR>1' looks the same, so this excuses neither a command nor an item of a list.
func (s *search) isComparison(found []span) bool {
	if s.inList || strings.Trim(s.text, "<> ") != "" {
		return false
	}
	return slices.ContainsFunc(found, func(at span) bool {
		if s.steps -= len(s.text); s.steps < 0 {
			return true
		}
		b := s.lexed.text[at.from]
		return s.isData(at) && s.valueCounts().bytes[b] == strings.Count(s.text, string(b)) && s.argumentFollows(at.to)
	})
}

// valueCounts counts the symbols and bytes in the values of a call.
type valueCounts struct {
	symbols map[string]int // the values without letters, by their normalized text
	bytes   [256]int
}

func (s *search) valueCounts() *valueCounts {
	if s.counted == nil {
		s.counted = &valueCounts{symbols: map[string]int{}}
		for v := range s.call.values() {
			if !hasLetter(v.text) {
				s.counted.symbols[string(normalize(v.text, len(v.text)))]++
			}
			for i := range len(v.text) {
				s.counted.bytes[v.text[i]]++
			}
		}
	}
	return s.counted
}

// argumentFollows reports whether the next word of the script is a value of the call.
func (s *search) argumentFollows(at int) bool {
	if s.starts == nil {
		s.starts = map[int]bool{}
		for v, trust := range s.call.values() {
			if trust >= Anything || !hasLetter(v.text) || v.isName() {
				continue
			}
			found := s.occurrences(v.text, -1)
			if s.steps -= len(found); s.steps < 0 {
				return false
			}
			for _, at := range found {
				if next := s.lexed.text[at.to]; letters[next] == 0 || next == separator[0] || at.to-at.from > 3 {
					s.starts[at.from] = true
				}
			}
		}
	}
	for ; isWrapping(s.lexed.text[at]); at++ {
		s.steps--
	}
	return s.starts[at]
}
