package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Grantable reports whether one call may be given a resolved path. Nothing hidden or
// protected by the config can be, nor write access to a directory that holds such a
// path or sinkguard's own config, since commands could swap what is in it.
func (l *Layout) Grantable(path string, write bool) bool {
	if !write || Within(l.root, path) {
		return !l.Concealed(path) && (!write || !l.Listed(path))
	}
	closed := append(l.Named(), l.root)
	if dir, ok := ConfigDir(); ok {
		closed = append(closed, Resolve(dir))
	}
	overlaps := func(other string) bool { return Within(path, other) || Within(other, path) }
	return !l.Concealed(path) && !l.Listed(path) && !HoldsHome(path) && !slices.ContainsFunc(closed, overlaps)
}

// GrantFor returns what a call must be granted to reach path, and whether it can be. For a
// path that does not exist that is the nearest directory that does or, if that is too much
// to grant, the missing one in it.
func (l *Layout) GrantFor(path string, write bool) (grant string, ok bool) {
	target := Resolve(path)
	grant = target
	for _, err := os.Lstat(grant); err != nil && grant != filepath.Dir(grant); _, err = os.Lstat(grant) {
		if dir := filepath.Dir(grant); l.Grantable(dir, write) && !HoldsHome(dir) || !Exists(dir) {
			grant = dir
			continue
		}
		if grant != target || os.IsPathSeparator(path[len(path)-1]) {
			grant += "/"
		}
		break
	}
	return grant, l.Grantable(filepath.Clean(grant), write)
}

// AccessFor returns a sentence with the access argument that gives a call a path, or one
// that says there is none.
func (l *Layout) AccessFor(path string, write bool) string {
	grant, ok := l.GrantFor(path, write)
	switch {
	case !ok:
		return "No call can be given that path."
	case write:
		return AskFor("write", grant)
	}
	return AskFor("read", grant)
}

// AskFor returns the sentence that tells a model how to ask for values under a key of
// execute_command's access argument.
func AskFor[T string | int](key string, values ...T) string {
	list, _ := json.Marshal(values) // plain data
	return fmt.Sprintf(`To ask the user for it, send execute_command with access: {%q:%s}.`, key, list)
}
