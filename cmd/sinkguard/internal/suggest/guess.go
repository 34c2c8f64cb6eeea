package suggest

import "slices"

// Where the watch saw nothing, all there is to go by is an argument's name and its values' sizes and
// tokens. An attack is rare among ordinary calls, is retried much the same, and uses a script's syntax;
// prose is frequent and varied. Sizes stand in for the values, to tell them apart.
const (
	minValues    = 3  // that must agree, before anything is learned from them
	manyValues   = 8  // more than an attack is retried
	documentSize = 80 // bytes, from which several lines may quote code
)

const isGuess = "is a guess: remove it if the server passes it to a shell"

// values are some of one argument's, other than null.
type values []value

func (vs values) where(keep func(value) bool) values {
	return slices.DeleteFunc(slices.Clone(vs), func(v value) bool { return !keep(v) })
}

func (vs values) any(is func(value) bool) bool { return slices.ContainsFunc(vs, is) }

// sizes counts the different ones.
func (vs values) sizes() int {
	sizes := map[int]bool{}
	for _, v := range vs {
		sizes[v.Size] = true
	}
	return len(sizes)
}

func isFlagged(v value) bool { return len(v.Tokens) > 0 }
func isVersion(v value) bool { return v.VersionLike }
func hasLines(v value) bool  { return slices.Contains(v.Tokens, "\n") }

// mayBeTag holds for a value as short as "latest".
func mayBeTag(v value) bool {
	return !isFlagged(v) && !isVersion(v) && v.Size <= len("latest")
}

// hasOnly reports whether v has tokens, and all are those of a sentence, or else also.
func hasOnly(v value, also string) bool {
	return isFlagged(v) && !slices.ContainsFunc(v.Tokens, func(token string) bool {
		return token != also && slices.Contains([]string{"$(", "<(", ">(", "`", "&&", "||"}, token)
	})
}

func mayBeProse(v value) bool {
	return hasLines(v) && v.Size >= documentSize || hasOnly(v, "")
}

// guess advises on an argument from its name and values alone.
func (a *argument) guess() advice {
	const ifProse = "; if it never reaches a shell, add it to " + freeTextArgs
	meaning, all, flagged := meaningOf(a.name), len(a.values), a.values.where(isFlagged)
	prose := flagged.where(mayBeProse)
	code := flagged.where(func(v value) bool { return hasLines(v) || hasOnly(v, "`") }) // as in Markdown

	n, named := len(prose), meaning == meansProse
	many, lines := n >= manyValues, len(prose.where(hasLines)) == n
	often := n >= minValues && 4*n >= all && (2*n >= all || named || many) ||
		named && prose.sizes() >= manyValues && 10*n >= all
	varied := prose.sizes() >= minValues || (named && lines || named && many || lines && many) && 2*n >= all
	switch {
	case a.values.areVersions(meaning):
		return advice{key: installerArgs}
	case len(flagged) == 0:
		return advice{}
	case meaning == meansCommand || len(a.findings) > 0:
		return advice{says: "it looks like a command; if the server runs it whole, add it to " + commandArgs}
	case meaning != meansUnknown && !named:
		return advice{says: "an argument of this name is not prose; if the server quotes it, say how in " + quotedArgs}
	case named && code.any(hasLines) && code.sizes() >= minValues && 3*len(code) >= 2*all:
		// Issue bodies and saved scripts have the tokens of an attack, so most values must have them, not just many.
	case 2*n <= len(flagged):
		return advice{says: "this is the syntax of a script, and may be an attack; find out what sent it"}
	case !often:
		return advice{says: "it was flagged too rarely to tell prose from an attack" + ifProse}
	case !varied:
		return advice{says: "the values are so alike that they may be one attack, repeated" + ifProse}
	}
	return advice{key: freeTextArgs, says: isGuess}
}

// areVersions leaves flagged values out of account: a rule for versions refuses them, as the screen does.
func (vs values) areVersions(m meaning) bool {
	versions := vs.where(isVersion)
	others := len(vs) - len(vs.where(isFlagged)) - len(versions)
	nonNumbers := len(versions.where(func(v value) bool { return !v.NumberLike && v.Size >= len("v1") }))
	switch m {
	case meansAddress, meansProse, meansCommand: // 10.0.0.1 is a valid version, and so is a heading that reads "v2"
		return false
	case meansVersion: // one "file:../x" in the log must not keep that door open
		return (nonNumbers > 0 || versions.any(func(v value) bool { return v.Size >= len("3.9") })) &&
			!vs.any(mayBeTag) && 4*others <= len(versions)
	default:
		return others == 0 && nonNumbers >= minValues && 2*nonNumbers >= len(vs)
	}
}
