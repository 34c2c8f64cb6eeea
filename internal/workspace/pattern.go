package workspace

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A pattern is one entry of a path list: a literal directory, then globs.
type pattern struct {
	base  string
	globs []string
}

type patterns []pattern

func compile(root string, entries []string) patterns {
	var list patterns
	for _, entry := range entries {
		full := Abs(root, entry)
		// Brackets and stars also occur in real names, so the entry counts as written too.
		list = append(list, pattern{base: Resolve(full)})
		base, globs := full, []string(nil)
		for hasGlob(base) && !Within(base, root) {
			base, globs = filepath.Dir(base), append([]string{filepath.Base(base)}, globs...)
		}
		if globs != nil {
			list = append(list, pattern{Resolve(base), globs})
		}
	}
	return list
}

func anyDepth(entries []string) []string {
	all := slices.Clone(entries)
	for _, entry := range entries {
		if hasGlob(entry) && !strings.Contains(entry, "/") {
			all = append(all, "**/"+entry)
		}
	}
	return all
}

func hasGlob(s string) bool { return strings.ContainsAny(s, "*?[") }

// depth is zero if no entry covers the path, and larger for a closer entry.
func (list patterns) depth(target string) int {
	best := 0
	for _, p := range list {
		rel, ok := Rel(p.base, target)
		if ok && (p.globs == nil || rel != "." && matchLeading(p.globs, strings.Split(rel, "/"))) {
			best = max(best, len(p.base)+len(p.globs))
		}
	}
	return best
}

// ignoresCase is set where the usual file system does.
var ignoresCase = runtime.GOOS == "darwin" || runtime.GOOS == "windows"

// covers reports whether an entry covers the path, under any spelling that leads to it.
func (list patterns) covers(target string) bool {
	return list.depth(target) > 0 || ignoresCase && slices.ContainsFunc(list, func(p pattern) bool {
		lower := pattern{base: strings.ToLower(p.base)}
		for _, glob := range p.globs {
			lower.globs = append(lower.globs, strings.ToLower(glob))
		}
		return patterns{lower}.depth(strings.ToLower(target)) > 0
	})
}

// names reports whether an entry matches the path itself, and not just its directory.
func (list patterns) names(target string) bool {
	return list.depth(target) > list.depth(filepath.Dir(target))
}

// matchLeading reports whether globs match the first names of a path.
func matchLeading(globs, names []string) bool {
	switch {
	case len(globs) == 0:
		return true
	case len(names) == 0:
		return false
	case globs[0] == "**":
		return matchLeading(globs[1:], names) || matchLeading(globs, names[1:])
	}
	ok, _ := path.Match(globs[0], names[0]) // a malformed glob is a literal name
	return ok && matchLeading(globs[1:], names[1:])
}
