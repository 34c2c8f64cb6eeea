package tree

import (
	"io"
	"os"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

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
