package suggest

import (
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// The config keys that advice can add an argument to.
const (
	freeTextArgs  = "free_text_args"
	installerArgs = "installer_args"
	quotedArgs    = "quoted_args"
)

// An advice says what to do with one argument of one tool.
type advice struct {
	key     string // the rule to add it to; without one it keeps the rule that it has
	says    string
	context quoting.Context // for quotedArgs
	// refuses says that recorded values would be refused, which a person should review.
	refuses bool
}

// screened is the advice where there is nothing to tell.
var screened = advice{}

// docs/suggest.md explains these thresholds.
const (
	minValues    = 3  // that must agree, before anything is learned from them
	manyValues   = 8  // more than an attack is retried
	documentSize = 80 // bytes, from which several lines may quote code
)

// scriptTokens are those that a sentence has no use for.
var scriptTokens = []string{"$(", "<(", ">(", "`", "&&", "||"}

func isMultiline(shape argshape.Shape) bool { return slices.Contains(shape.Tokens, "\n") }

// couldBeProse reports whether a value's tokens have an innocent reading.
func couldBeProse(shape argshape.Shape) bool {
	return isMultiline(shape) && shape.Size >= documentSize ||
		!slices.ContainsFunc(shape.Tokens, func(token string) bool { return slices.Contains(scriptTokens, token) })
}

// couldQuoteCode also admits a short text of several lines, and Markdown's backticks.
func couldQuoteCode(shape argshape.Shape) bool {
	return isMultiline(shape) ||
		!slices.ContainsFunc(shape.Tokens, func(token string) bool { return token != "`" && slices.Contains(scriptTokens, token) })
}

// judge advises on an argument that no rule names yet.
func (a *argument) judge() advice {
	if version, ok := a.judgeVersion(); ok {
		return version
	}
	if a.flagged == 0 {
		return screened
	}
	const (
		ifProse  = " If it is text that never reaches a shell, add it to " + freeTextArgs + "."
		ifQuoted = " If those values were harmless and the server quotes them, say how in quoted_args."
	)
	freeText := advice{key: freeTextArgs, says: "Looks like free text: a guess. Remove it below if the server passes it to a shell."}
	var why string
	switch meaning := meaningOf(a.name); {
	case a.runs || meaning == meansCommand:
		why = "it looks like a command. If the server runs it whole, judge it with command_args."
	case meaning == meansIdentifier || meaning == meansAddress || meaning == meansVersion:
		why = "an argument of this name is not prose." + ifQuoted
	case meaning == meansProse && a.mostlyQuotesCode():
		return freeText
	case 2*a.prose <= a.flagged:
		why = "this is the syntax of a script, not of prose, and may be an attack. Find out what sent it."
	case !a.oftenProse(meaning):
		why = "it was flagged too rarely to tell prose from an attack." + ifProse
	case !a.variedProse(meaning):
		why = "the flagged values are so alike that they may be one attack, repeated." + ifProse
	default:
		return freeText
	}
	return advice{says: "Stays screened: " + why, refuses: true}
}

// mostlyQuotesCode holds for the likes of issue bodies and saved scripts. Their
// tokens are those of an attack, so most values must have them, not just many.
func (a *argument) mostlyQuotesCode() bool {
	return a.hasLines && len(a.quotingSizes) >= minValues && 3*a.quoting >= 2*a.values
}

func (a *argument) oftenProse(m meaning) bool {
	if m == meansProse && len(a.proseSizes) >= manyValues {
		return 10*a.prose >= a.values
	}
	return a.prose >= minValues && 4*a.prose >= a.values && (2*a.prose >= a.values || m == meansProse || a.prose >= manyValues)
}

// variedProse tells values apart by their sizes, which is all that the log has.
// Values of one size need more to speak for them.
func (a *argument) variedProse(m meaning) bool {
	if len(a.proseSizes) >= minValues {
		return true
	}
	signs := 0
	for _, sign := range []bool{m == meansProse, a.multiline == a.prose, a.prose >= manyValues} {
		if sign {
			signs++
		}
	}
	return signs >= 2 && 2*a.prose >= a.values
}

// judgeVersion leaves flagged values out of account: both rules refuse them.
func (a *argument) judgeVersion() (_ advice, isVersion bool) {
	const says = "Looks like a version, and must now be one: no tag, range, path or URL."
	meaning, others := meaningOf(a.name), a.values-a.flagged-a.versions
	switch {
	case meaning != meansVersion:
		// 10.0.0.1 is a valid version, and so is a heading that reads "v2".
		plausible := meaning != meansAddress && meaning != meansProse && meaning != meansCommand
		always := others == 0 && a.nonNumbers >= minValues && 2*a.nonNumbers >= a.values
		return advice{key: installerArgs, says: says, refuses: a.flagged > 0}, plausible && always
	case a.nonNumbers == 0 && a.decimals == 0:
		return advice{}, false
	case others == 0:
		return advice{key: installerArgs, says: says, refuses: a.flagged > 0}, true
	case a.shortOthers == 0 && 4*others <= a.versions:
		// One "file:../x" in the log must not keep that door open.
		return advice{key: installerArgs, refuses: true,
			says: fmt.Sprintf("%s That refuses %s seen here; admit tags with installer_tags.", says, count(others, "other value"))}, true
	}
	return advice{refuses: a.flagged > 0, says: fmt.Sprintf("Screened. Not a bare version in %s. If it reaches a package manager, "+
		"add it to %s, and tags such as latest to installer_tags.", count(others, "call"), installerArgs)}, true
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
