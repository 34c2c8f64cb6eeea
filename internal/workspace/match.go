package workspace

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// A Match selects paths by name, for a sandbox that takes regular expressions. Those are
// POSIX extended ones without counted repeats, and match from the slash that follows Dir.
type Match struct {
	Dir string
	// Pattern is empty for all of Dir. What Except matches is left out, unless that is empty.
	Pattern, Except string
	// Open lists paths that are left out too, with all beneath them.
	Open []string
}

const (
	anyDirs = "(/.*)?"
	nameEnd = "(/.*)?$"
	// namesPerPattern keeps a pattern well within the 1,024 bytes that Seatbelt takes.
	namesPerPattern = 6
)

// ProtectedMatches returns what [UnitAt] protects in dir, but for git's files: at any depth
// if deep is set, and else in the project at dir alone.
func ProtectedMatches(dir string, deep bool) (matches []Match) {
	for names := range slices.Chunk(slices.Concat(clientConfigs, runOutside), namesPerPattern) {
		m := Match{Dir: dir, Pattern: oneOf(names, true) + nameEnd}
		if deep {
			m.Pattern = anyDirs + m.Pattern
			m.Except = anyDirs + oneOf(append([]string{"vendor"}, DependencyDirs...), false) + m.Pattern
		}
		matches = append(matches, m)
	}
	return matches
}

// GitMatches is ProtectedMatches for some of the [GitControls].
func GitMatches(dir string, deep bool, controls []string) []Match {
	dotGit, control := oneOf([]string{".git"}, true), oneOf(controls, true)+nameEnd
	if !deep {
		return []Match{{Dir: dir, Pattern: dotGit + control}}
	}
	inner := oneOf([]string{"modules", "worktrees"}, true) + "/[^/]+" + anyDirs
	inDependency := oneOf(DependencyDirs, false) + anyDirs + dotGit + "/"
	amongRefs := dotGit + inner + oneOf([]string{"refs", "logs", "objects"}, false) + "/"
	either := "(" + inDependency + "|" + amongRefs + ")"
	return []Match{
		{Dir: dir, Pattern: anyDirs + dotGit + control, Except: anyDirs + inDependency},
		{Dir: dir, Pattern: anyDirs + dotGit + inner + control, Except: anyDirs + either},
	}
}

// EnvMatch selects the names in dir for which [IsEnvName] is true, and if deep is set, those
// beneath it outside dependencies.
func EnvMatch(dir string, deep bool) Match {
	example := `/[^/]*\.` + oneOf(envExamples, true)[1:] + `(\.[^/]*)?$`
	m := Match{
		Dir: dir, Pattern: oneOf([]string{".env", ".env.*"}, true) + "$",
		Except: anyDirs + "(" + oneOf(DependencyDirs, false) + "/|" + example + ")",
	}
	if deep {
		m.Pattern = anyDirs + m.Pattern
	}
	return m
}

// HolderNames returns the names of the directories that are not protected, but have entries
// that are. Whoever can put another directory in the place of one chooses those entries.
func HolderNames() []string {
	names := []string{".git"}
	for name, seconds := range protectedNames {
		if !slices.Contains(seconds, "") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// NameMatch selects the entries of dir with one of the names, in any case, but nothing in them.
func NameMatch(dir string, names []string) Match {
	return Match{Dir: dir, Pattern: oneOf(names, true) + "$"}
}

// Matches returns what the entries of Protect and of Hide cover.
func (l *Layout) Matches() (protect, hide []Match) { return l.protect.matches(), l.hide.matches() }

func (list patterns) matches() (matches []Match) {
	for _, p := range list {
		m, valid := Match{Dir: p.base}, true
		for _, glob := range p.globs {
			_, err := path.Match(glob, "")
			if valid = valid && err == nil; glob == "**" {
				m.Pattern += anyDirs
			} else {
				m.Pattern += "/" + globPattern(glob)
			}
		}
		if m.Pattern != "" {
			m.Pattern += nameEnd
		}
		if valid { // a malformed glob is in the list as a name too
			matches = append(matches, m)
		}
	}
	return matches
}

// oneOf returns a pattern for a slash and any of the globs.
func oneOf(globs []string, anyCase bool) string {
	pattern := "/(" + strings.ReplaceAll(globPattern(strings.Join(globs, "\n")), "\n", "|") + ")"
	if !anyCase {
		return pattern
	}
	return letter().ReplaceAllStringFunc(pattern, func(s string) string { return "[" + s + strings.ToUpper(s) + "]" })
}

var letter = text.LazyRegexp(`[a-z]`)

// globPattern translates a pattern of [path.Match].
func globPattern(glob string) string {
	var b strings.Builder
	inClass, escaped := false, false
	for _, r := range glob {
		switch {
		case escaped:
			b.WriteString(regexp.QuoteMeta(string(r)))
			escaped = false
		case r == '\\':
			escaped = true
		case inClass || r == '[':
			b.WriteRune(r)
			inClass = r != ']'
		case r == '*':
			b.WriteString("[^/]*")
		case r == '?':
			b.WriteString("[^/]")
		default:
			b.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return b.String()
}
