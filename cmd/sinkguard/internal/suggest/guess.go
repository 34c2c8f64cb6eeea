package suggest

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// Where the watch saw nothing, all there is to go by is an argument's name and its values' sizes and
// tokens. An attack is rare among ordinary calls, is retried much the same, and uses a script's syntax;
// prose is frequent and varied. Sizes stand in for the values, to tell them apart.
const (
	minValues    = 3  // that must agree, before anything is learned from them
	manyValues   = 8  // more than an attack is retried
	documentSize = 80 // bytes, from which several lines may quote code
)

// scriptTokens are those that a sentence has no use for.
var scriptTokens = []string{"$(", "<(", ">(", "`", "&&", "||"}

// stats sum up some values of one argument.
type stats struct {
	count   int // other than null
	risks   quoting.Risks
	isEmpty bool // one of them
	flagged int  // those with shell tokens

	prose     sample // the flagged values that could be prose
	withCode  sample // the same, if prose may quote code however short it is
	multiline int    // of prose
	hasLines  bool   // some value has several

	versions    int // bare versions
	nonNumbers  int // of those, the ones that are more than a number
	decimals    int // the numbers that are long enough to be a version, as "3.9" is
	shortOthers int // values that are no version, and may be a tag such as "latest"
}

type sample struct {
	count int
	sizes []int // the different ones, up to manyValues
}

func (s *sample) add(size int) {
	if s.count++; len(s.sizes) < manyValues && !slices.Contains(s.sizes, size) {
		s.sizes = append(s.sizes, size)
	}
}

func (s *stats) add(shape argshape.Shape) {
	if shape.Type == "null" {
		return
	}
	s.count++
	s.risks |= shape.Risks
	s.isEmpty = s.isEmpty || shape.Type == "string" && shape.Size == 0
	switch {
	case len(shape.Tokens) > 0:
		s.addFlagged(shape)
	case shape.VersionLike:
		s.versions++
		if !shape.NumberLike && shape.Size >= len("v1") {
			s.nonNumbers++
		} else if shape.Size >= len("3.9") {
			s.decimals++
		}
	case shape.Size <= len("latest"):
		s.shortOthers++
	}
}

func (s *stats) addFlagged(shape argshape.Shape) {
	s.flagged++
	multiline := slices.Contains(shape.Tokens, "\n")
	script := slices.DeleteFunc(slices.Clone(shape.Tokens),
		func(t string) bool { return !slices.Contains(scriptTokens, t) })
	s.hasLines = s.hasLines || multiline
	if multiline || len(script) == 0 || slices.Equal(script, []string{"`"}) { // backticks may be Markdown
		s.withCode.add(shape.Size)
	}
	if multiline && shape.Size >= documentSize || len(script) == 0 {
		if s.prose.add(shape.Size); multiline {
			s.multiline++
		}
	}
}

// guess advises on an argument from its name and values alone.
func (a *argument) guess() advice {
	s, meaning := a.values, meaningOf(a.name)
	const ifProse = "; if it never reaches a shell, add it to " + freeTextArgs
	switch {
	case s.areVersions(meaning):
		return advice{key: installerArgs}
	case s.flagged == 0:
		return advice{}
	case meaning == meansCommand || len(a.findings) > 0:
		return advice{says: "it looks like a command; if the server runs it whole, add it to " + commandArgs}
	case meaning == meansIdentifier || meaning == meansAddress || meaning == meansVersion:
		return advice{says: "an argument of this name is not prose; if the server quotes it, say how in " + quotedArgs}
	case meaning == meansProse && s.mostlyQuoteCode():
	case 2*s.prose.count <= s.flagged:
		return advice{says: "this is the syntax of a script, and may be an attack; find out what sent it"}
	case !s.oftenProse(meaning):
		return advice{says: "it was flagged too rarely to tell prose from an attack" + ifProse}
	case !s.variedProse(meaning):
		return advice{says: "the values are so alike that they may be one attack, repeated" + ifProse}
	}
	return advice{key: freeTextArgs, says: "is a guess: remove it if the server passes it to a shell"}
}

// mostlyQuoteCode holds for the likes of issue bodies and saved scripts. Their tokens are those of an
// attack, so most values must have them, not just many.
func (s stats) mostlyQuoteCode() bool {
	return s.hasLines && len(s.withCode.sizes) >= minValues && 3*s.withCode.count >= 2*s.count
}

func (s stats) oftenProse(m meaning) bool {
	n := s.prose.count
	if m == meansProse && len(s.prose.sizes) >= manyValues {
		return 10*n >= s.count
	}
	return n >= minValues && 4*n >= s.count && (2*n >= s.count || m == meansProse || n >= manyValues)
}

// variedProse asks for several sizes, or else for two other signs of prose.
func (s stats) variedProse(m meaning) bool {
	if len(s.prose.sizes) >= minValues {
		return true
	}
	named, lines, many := m == meansProse, s.multiline == s.prose.count, s.prose.count >= manyValues
	return (named && lines || named && many || lines && many) && 2*s.prose.count >= s.count
}

// areVersions leaves flagged values out of account: a rule for versions refuses them, as the screen does.
func (s stats) areVersions(m meaning) bool {
	others := s.count - s.flagged - s.versions
	switch m {
	case meansAddress, meansProse, meansCommand: // 10.0.0.1 is a valid version, and so is a heading that reads "v2"
		return false
	case meansVersion: // one "file:../x" in the log must not keep that door open
		return s.nonNumbers+s.decimals > 0 && (others == 0 || s.shortOthers == 0 && 4*others <= s.versions)
	default:
		return others == 0 && s.nonNumbers >= minValues && 2*s.nonNumbers >= s.count
	}
}
