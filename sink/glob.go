package sink

import (
	"cmp"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules"
)

func (l *layer) covers(tool string) bool {
	return l.matches(tool) || l.alias != "" && (l.matches(l.alias+tool) || l.tool == rules.ListedName(l.alias, tool))
}

func (l *layer) matches(tool string) bool {
	if l.tool == "" || l.tool == tool {
		return true
	}
	if !strings.HasPrefix(tool, l.prefix) {
		return false
	}
	if l.tool[len(l.prefix):] == "*" {
		return true
	}
	return rules.MatchTool(l.tool, tool)
}

// mayOverlap is false only for layers that no tool can fall under both of.
func (l *layer) mayOverlap(other *layer) bool {
	switch {
	case l.tool == "" || other.tool == "":
		return true
	case l.tool == l.prefix:
		return other.covers(l.tool)
	case other.tool == other.prefix:
		return l.covers(other.tool)
	}
	return strings.HasPrefix(l.prefix, other.prefix) || strings.HasPrefix(other.prefix, l.prefix)
}

// bySpecificity orders exact names before globs, and globs by how much of a name
// they pin down.
func bySpecificity(a, b string) int {
	aLiteral, aSingle, aStars := countGlobParts(a)
	bLiteral, bSingle, bStars := countGlobParts(b)
	return cmp.Or(
		cmp.Compare(min(aSingle+aStars, 1), min(bSingle+bStars, 1)),
		cmp.Compare(bLiteral, aLiteral),
		cmp.Compare(bSingle, aSingle),
		cmp.Compare(aStars, bStars),
		cmp.Compare(a, b),
	)
}

// countGlobParts counts a glob's literal characters, its one-character wildcards and its stars.
func countGlobParts(glob string) (literal, single, stars int) {
	var escaped, inClass bool
	for _, r := range glob {
		switch {
		case !escaped && r == '\\':
			escaped = true
			continue
		case inClass:
			inClass = escaped || r != ']'
		case escaped || !strings.ContainsRune("*?[", r):
			literal++
		case r == '*':
			stars++
		default:
			single++
			inClass = r == '['
		}
		escaped = false
	}
	return literal, single, stars
}
