package tree

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Rules say which contents are kept.
type Rules struct {
	Exclude, Include Globs
	MaxFileSize      int64
	Keep             func(path string) bool
	// Own are sinkguard's directories inside the root, which are not seen at all.
	Own []string
}

// Globs match a name at any depth or, if they hold a slash, a path from the
// root, where "**" stands for any directories.
type Globs [][]string

// Compile checks and splits patterns.
func Compile(patterns []string) (Globs, error) {
	var globs Globs
	for _, p := range patterns {
		clean := strings.TrimSuffix(strings.TrimSuffix(p, "/**"), "/")
		parts := strings.Split(strings.TrimPrefix(path.Clean(clean), "/"), "/")
		if _, err := path.Match(clean, ""); err != nil || parts[0] == ".." || parts[0] == "." {
			return nil, fmt.Errorf("%q is not a glob for a name or for a path inside the root", p)
		}
		if !strings.Contains(strings.TrimSuffix(p, "/"), "/") {
			parts = []string{"**", clean}
		}
		globs = append(globs, parts)
	}
	return globs, nil
}

// Match reports whether one of the globs matches a path from the root.
func (g Globs) Match(rel string) bool {
	return slices.ContainsFunc(g, func(parts []string) bool { return matchParts(parts, rel) })
}

func matchParts(parts []string, rel string) bool {
	if len(parts) == 0 || rel == "" {
		return len(parts) == 0 && rel == ""
	}
	name, rest, _ := strings.Cut(rel, "/")
	if parts[0] == "**" {
		return matchParts(parts[1:], rel) || matchParts(parts, rest)
	}
	ok, _ := path.Match(parts[0], name)
	return (ok || parts[0] == name) && matchParts(parts[1:], rest)
}

func (r *Rules) keeps(rel string) bool { return r.Keep != nil && r.Keep(rel) }

// classify says whether an entry of the directory dir, which is skipped for the
// reason within, is kept, and whether it is seen at all.
func (r *Rules) classify(dir, name string, e *Entry, within Skip) (skip Skip, seen bool) {
	switch {
	case e.Kind == Dir && len(r.Own) > 0 && slices.Contains(r.Own, join(dir, name)):
		return Excluded, false
	case within == Git && !workspace.IsGitControl(join(dir, name)):
		return Git, e.Kind == Dir && !isGitData(dir, name) && (leadsToControls(dir) || name == "modules" || name == "worktrees") ||
			name == "objects" || name == "refs" || name == "HEAD"
	case e.Kind == Special:
		return Unreadable, true
	case e.Kind == Dir && strings.EqualFold(name, ".git"):
		return Git, true
	case e.Kind == Dir && slices.Contains(workspace.DependencyDirs, name):
		skip = Cache
	case e.Kind == File && e.Size > r.MaxFileSize:
		skip = Large
	}
	if skip != Kept && r.Include.Match(join(dir, name)) {
		skip = Kept
	}
	if len(r.Exclude) > 0 && r.Exclude.Match(join(dir, name)) && !r.Include.Match(join(dir, name)) {
		skip = Excluded
	}
	if skip != Kept && (workspace.IsGitControl(join(dir, name)) || r.keeps(join(dir, name))) {
		skip = Kept
	}
	return skip, true
}

// isGitData reports whether a directory holds git's history, and is no submodule by such a name.
func isGitData(dir, name string) bool {
	return (name == "objects" || name == "refs" || name == "logs") && path.Base(dir) != "modules" && path.Base(dir) != "worktrees"
}

// leadsToControls reports whether dir is beneath a .git directory, not the directory itself.
func leadsToControls(dir string) bool {
	_, name := Split(dir)
	return !strings.EqualFold(name, ".git")
}

const cacheTag = "CACHEDIR.TAG"

// tagged reports whether a directory calls itself a cache: https://bford.info/cachedir/.
func (d dir) tagged() bool {
	const signature = "Signature: 8a477f597d28d172789f06886806bc55"
	if e, err := d.lstat(cacheTag); err != nil || e.Kind != File {
		return false
	}
	f, _, err := d.openFile(cacheTag)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, int64(len(signature))))
	return string(head) == signature
}
