package tree

import (
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// Rules say which contents are kept.
type Rules struct {
	Exclude, Include Globs
	MaxFileSize      int64
	Keep             func(path string) bool
	// HasSource, if set, reports whether a directory with a dependency's name holds the project's own files.
	HasSource func(path string) bool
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

// classify says whether an entry of a directory is kept, and whether it is seen at all. old is
// what the index has of it, or nil.
func (r *Rules) classify(dir, name string, e, old *Entry, inGit bool) (skip Skip, seen bool) {
	switch {
	case e.Kind == Dir && len(r.Own) > 0 && slices.Contains(r.Own, join(dir, name)):
		return Excluded, false
	case e.Kind == Special:
		return Unreadable, true
	case inGit:
		return classifyInGit(dir, name, e)
	case e.Kind == Dir && name == ".git" && r.Exclude.Match(join(dir, name)):
		return Git, true
	case e.Kind == Dir && slices.Contains(workspace.DependencyDirs, name):
		// One that is kept stays so, since the call that removes its files also ends their tracking.
		wasKept := old != nil && old.Kind == Dir && old.Skip == Kept
		if !wasKept && (r.HasSource == nil || !r.HasSource(join(dir, name))) {
			skip = Cache
		}
	case e.Kind == File && e.Size > r.MaxFileSize:
		skip = Large
	}
	if skip != Kept && r.Include.Match(join(dir, name)) {
		skip = Kept
	}
	if len(r.Exclude) > 0 && r.Exclude.Match(join(dir, name)) && !r.Include.Match(join(dir, name)) {
		skip = Excluded
	}
	if skip != Kept && r.keeps(join(dir, name)) {
		skip = Kept
	}
	return skip, true
}

// LeftOut returns the outermost directory, path itself or one above it, whose
// content is left out, or "". A tagged cache counts once the index has it.
func (r *Rules) LeftOut(index *Index, path string) (top string, why Skip) {
	if path == "" || path == "." || path == LinkedGit {
		return "", Kept
	}
	dir, name := Split(path)
	if top, why := r.LeftOut(index, dir); top != "" {
		return top, why
	}
	known := index.Get(path)
	skip, seen := r.classify(dir, name, &Entry{Kind: Dir}, &known, GitDir(dir) != "")
	if skip == Kept && known.Kind == Dir && known.Skip != Git && !slices.Contains(workspace.DependencyDirs, name) {
		skip = known.Skip
	}
	if skip == Kept && seen {
		return "", Kept
	}
	return path, skip
}

// CacheTag is the name of the file that marks a directory as a cache.
const CacheTag = "CACHEDIR.TAG"

// tagged reports whether a directory calls itself a cache: https://bford.info/cachedir/.
func (d dir) tagged() bool {
	const signature = "Signature: 8a477f597d28d172789f06886806bc55"
	e, err := d.lstat(CacheTag)
	return err == nil && e.Kind == File && string(d.head(CacheTag, int64(len(signature)))) == signature
}

// The sizes up to which git's files, other than objects, are copied, whatever the Rules say.
const (
	maxGitFile  = 16 << 20
	maxGitIndex = 256 << 20
)

// GitDir returns the outermost git directory that is path or holds it, or "".
func GitDir(path string) string {
	if Within(LinkedGit, path) {
		return LinkedGit
	}
	if !strings.Contains(path, ".git") {
		return ""
	}
	if i := strings.Index("/"+path+"/", "/.git/"); i >= 0 {
		return path[:i+len(".git")]
	}
	return ""
}

// ObjectsDir returns the directory of git objects that is path or holds it, or "".
func ObjectsDir(path string) string {
	top := GitDir(path)
	inner := path[len(top):] + "/"
	i := strings.LastIndex(inner, "/objects/")
	if top == "" || i < 0 || strings.Contains(inner[:i+1], "/refs/") {
		return ""
	}
	return path[:len(top)+i+len("/objects")]
}

func classifyInGit(dir, name string, e *Entry) (skip Skip, seen bool) {
	inObjects := ObjectsDir(dir) != ""
	switch {
	case inObjects && (strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp-")): // not yet an object
		return Git, false
	case e.Kind == File && inObjects && namedByHash(name):
		return Object, true
	case e.Kind == File && e.Size > maxGitFile && (name != "index" && name != "packed-refs" || e.Size > maxGitIndex):
		return Large, true
	}
	return Kept, true
}

// namedByHash reports whether a name holds as many hex digits in a row as that of a loose object.
func namedByHash(name string) bool {
	run := 0
	for _, c := range []byte(name) {
		if run++; (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			run = 0
		} else if run == 38 {
			return true
		}
	}
	return false
}

// holdsLooseObjects reports whether path is a directory like objects/4f, and not
// one of git-lfs, which has further levels.
func (x *Index) holdsLooseObjects(path string) bool {
	objects, name := Split(path)
	repository, _ := Split(objects)
	return len(name) == 2 && ObjectsDir(objects) == objects && x.Get(repository+"/HEAD").Kind == File
}

func isGitIndex(path string) bool { return strings.HasSuffix(path, "/index") && GitDir(path) != "" }

// Staged returns the digest of the file at path if it is git's index, and else "".
func (r Root) Staged(path string) Text {
	if !isGitIndex(path) {
		return ""
	}
	return Text(git.IndexDigest(r.Head(path, maxGitIndex)))
}

// indexDigest is Staged for a file that is open.
func indexDigest(path string, f *os.File) Text {
	if !isGitIndex(path) {
		return ""
	}
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, maxGitIndex)) // a part has no digest
	return Text(git.IndexDigest(data))
}
