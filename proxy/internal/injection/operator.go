package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// isOperator reports whether text is only an operator. Any script may hold one,
// so only its surroundings can show whether it came from an argument.
func isOperator(text string) bool {
	return strings.Trim(text, operators+"# \t'\"\\") == "" && !strings.Contains(text, "$$")
}

// symbol returns the value, or else its base name, if that has no letters to match by.
func (v *value) symbol() string {
	tail := v.text[gapAround(v.text, len(v.text)).from:]
	if len(tail) == len(v.text) {
		return tail
	}
	_, name, _ := strings.Cut(tail, "/")
	return name[strings.LastIndexByte(name, '/')+1:]
}

// asSymbol returns an operator within the value's symbol.
func (s *search) asSymbol() *mark {
	text := s.symbol()
	lone := isOperator(text)
	if !strings.ContainsAny(text, operators+"#") || lone && text != s.text {
		return nil
	} else if !lone {
		text = strings.TrimSpace(text)
	}
	found := s.occurrences(text, -1)
	if !s.spend(len(found)*(1+len(text))) || lone && s.isQuoted(found) {
		return nil
	}
	for _, at := range found {
		for _, m := range s.marksIn(at) {
			if m.isOperator() && !s.isExempt(at) &&
				(lone && s.usesOperator(&m, at) || !lone && (!s.mayBeServerText() || !s.isBoilerplate(&m, at.to))) {
				return &m
			}
		}
	}
	return nil
}

// isQuoted reports whether the places where a lone operator is data account for the call's. Either
// each is quoted on its own, or the only one stands before another argument, as in awk '$3 > 5'.
// The server's own 'NR>1' looks the same, so the latter excuses neither a command nor an item of a list.
func (s *search) isQuoted(found []span) bool {
	operator := normalize(s.text, len(s.text))
	quoted, compares := 0, false
	for _, at := range found {
		if at.from == 0 || !s.isData(at) {
			continue
		}
		if s.roles[at.from-1] == quote && s.roles[at.to] == quote || s.roles[at.from-1] == escape {
			quoted++
		}
		compares = compares || !s.inList && strings.Trim(s.text, "<> ") == "" && s.argumentFollows(at.to)
	}
	for v := range s.call.values(Data, CommandLine) {
		if !s.spend(1) || quoted <= 0 && !compares {
			return false
		}
		if v != s.value && normalize(v.text, len(operator)) == operator {
			quoted--
		}
		compares = compares && (v == s.value || !strings.Contains(v.text, operator[:1]))
	}
	return quoted > 0 || compares
}

// usesOperator reports whether the script has a lone operator from the value.
func (s *search) usesOperator(m *mark, at span) bool {
	switch {
	case m.effect == redirection && strings.HasSuffix(m.token, "&") && s.isBoilerplate(m, at.to),
		m.token == "$" && strings.IndexByte("0123456789", s.script[at.to]) >= 0:
		return false // the 1 of 2>&1 is no argument, nor is that of $1
	case s.argumentFollows(at.to):
		return true
	case s.call.Unlikely:
		return false
	}
	before := s.before(at.from)
	endsList := s.previous != nil && s.spend(len(s.previous.text)) && hasLetter(s.previous.text) &&
		strings.HasSuffix(before, s.previous.text) && s.roles[len(before)-1] == bare
	// The server may have written a redirection itself and left the value out, but a
	// wrong guess the other way overwrites the file.
	redirects := m.effect == redirection && m.token == strings.TrimSpace(s.text) && !s.standsAsData()
	return s.replacesWord(m, at) || (endsList || redirects) && !s.isBoilerplate(m, len(s.script))
}

var (
	awaitsValue = text.LazyRegexp(`\s--?[\w-]+=$`)
	noOperand   = text.LazyRegexp(`^[ \t]*(-[-A-Za-z]|[;&|])`)
)

// replacesWord reports whether an operator stands where no author would write it:
// as the value of an option, or without the command or file that it needs.
func (s *search) replacesWord(m *mark, at span) bool {
	const reach = 64 // bytes on either side
	if m.effect != command && m.effect != redirection && m.effect != comment || m.token == "\n" ||
		s.script[at.from:at.to] != m.token || !s.spend(2*reach) {
		return false
	}
	in := s.partAt(at.from)
	before, after := s.script[max(at.from-reach, in.from):at.from], s.script[at.to:min(at.to+reach, in.to)]
	switch words := strings.TrimRight(before, " \t"); {
	case awaitsValue().MatchString(before), strings.HasSuffix(words, " --"+s.argument):
		return true
	case words == "" || strings.HasSuffix(words, "\n"):
		return false // a comment on a line of its own
	case len(s.verbatim("esac")) > 0 || len(s.verbatim("]]")) > 0:
		return false // these have a grammar of their own, as in -h|--help)
	}
	return noOperand().MatchString(after) ||
		strings.TrimSpace(after) == "" && !slices.Contains([]string{";", "&", "#"}, m.token)
}

// argumentFollows reports whether the next word of the script is a value of the call.
func (s *search) argumentFollows(at int) bool {
	if s.valueStarts == nil {
		s.valueStarts = map[int]bool{}
		for v := range s.call.values(Data, Options) {
			if !hasLetter(v.text) || v.isName() || s.budget < 0 {
				continue
			}
			for _, at := range s.occurrences(v.text, -1) {
				if s.spend(1); !s.hasWordAt(at.to) || at.to-at.from > 3 {
					s.valueStarts[at.from] = true
				}
			}
		}
	}
	for isWrapping(s.script[at]) && s.spend(1) {
		at++
	}
	return s.valueStarts[at]
}
