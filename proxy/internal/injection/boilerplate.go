package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// These match boilerplate: syntax that servers commonly write themselves, and that
// gains an attacker next to nothing. Where the evidence is weak, only boilerplate runs.
var (
	benignRedirection = text.LazyRegexp(`^[<>&]+ *(/dev/null|[012-])($|[\s;&|)])`)
	benignVariable    = text.LazyRegexp(`^[${]+(HOME|PATH|PWD|USER|TMPDIR|[0-9?@*#!$])($|[^\w\[])`)
	variableName      = text.LazyRegexp(`^[${]*(\w+)($|[^\w\[])`)
	benignCommand     = text.LazyRegexp(`^(` +
		`(echo|printf|true|false|exit|cd|pwd|test|\[|:|tr|then|else|fi|do|done|\})|` +
		`(echo|printf|exit|cd|test|\[|tr) .*|` +
		`(wc|head|tail|sort|uniq|cat|cut|date)( +(-[a-np-rt-zA-Z0-9]*[,:]?|[0-9]+|\+\S+))*|` +
		`grep( +-[cEFinqvw]*)*( +[^\s-]+)?|` +
		`)$`)
	streamIdiom = text.LazyRegexp(`^\s*([012]?[<>&]+ *(/dev/null|[012-])\s*)+$`)
)

const maxBoilerplate = 256 // bytes

// isStreamIdiom reports whether a value is only something like 2>&1.
func isStreamIdiom(text string) bool {
	return len(text) <= maxBoilerplate && streamIdiom().MatchString(text)
}

// setsVariable reports whether the script itself sets the variable that text starts by expanding.
func (s *search) setsVariable(text string) bool {
	name := variableName().FindStringSubmatch(text)
	return name != nil && slices.ContainsFunc(append(s.verbatim(name[1]+"="), s.verbatim("for "+name[1]+" ")...),
		func(at span) bool { return s.starts[at.from] })
}

// isBoilerplate reports whether a mark, and the command after it up to the offset end, are boilerplate.
func (s *search) isBoilerplate(m *mark, end int) bool {
	ahead := s.script[m.at:min(m.at+maxBoilerplate, s.partAt(m.at).to)]
	switch s.spend(len(ahead)); {
	case m.effect == redirection:
		return benignRedirection().MatchString(ahead)
	case m.effect == expansion:
		return m.token == "}" || benignVariable().MatchString("$"+ahead) || s.setsVariable(ahead)
	case m.effect == comment:
		return false
	case m.token == ")" || end <= m.at+len(m.token):
		return true // the value supplies nothing after the mark
	}
	// The command ends at the next operator, or with the word that the value ends in.
	from := m.at + len(ahead) - len(strings.TrimLeft(ahead, ";&|($` \t\n"))
	for to := from; to < from+maxBoilerplate; to++ {
		if b := s.script[to]; s.roles[to] == active && b != '$' || b == '`' || to >= end && s.roles[to] == blank {
			return benignCommand().MatchString(strings.TrimSpace(s.script[from:to]))
		}
	}
	return false
}
