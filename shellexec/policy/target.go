package policy

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// place classifies the directory of a program's file.
type place int

const (
	installed   place = iota // a builtin, on PATH or in a system directory, so the program tables apply
	inWorkspace              // where commands can write
	elsewhere
)

// target is the program that a command names.
type target struct {
	name  string // its base name
	path  string // absolute; empty if unknown
	place place
}

func baseName(program string) string {
	name := program[strings.LastIndexByte(program, '/')+1:]
	if runtime.GOOS == "darwin" && name != "R" && name != "Rscript" {
		return strings.ToLower(name) // its file systems ignore case
	}
	return name
}

func (j *judge) locate(c call) target {
	spelled := c.words[0].Text
	if j.mode == Remote {
		return locateRemote(spelled)
	}
	t := target{name: baseName(spelled)}
	if !strings.Contains(spelled, "/") {
		if c.found != "" {
			if t.path = j.abs(c.found); j.inRoot(t.path) {
				t.place = inWorkspace
			}
		}
		return t
	}
	if t.path = j.abs(spelled); t.path == "" || j.inRoot(t.path) {
		t.place = inWorkspace
		return t
	}
	if j.onPath(t.name) == locateFile(t.path) {
		return t
	}
	switch j.access(filepath.Dir(t.path)) {
	case workspace.Readable:
	case workspace.Writable, workspace.Protected:
		t.place = inWorkspace
	default:
		t.place = elsewhere
	}
	return t
}

// names reports whether a command's name, as bash looks it up, leads to the file at path.
func (j *judge) names(name, path string) bool {
	if strings.Contains(name, "/") {
		return filepath.Clean(j.abs(name)) == filepath.Clean(j.abs(path))
	}
	return name == filepath.Base(path)
}

// inRoot reports whether a program's file, or the link to it, is in the workspace.
func (j *judge) inRoot(path string) bool {
	return workspace.Within(j.root, locateFile(path))
}

// locateFile resolves the symlinks in a path's directory, but not its last name.
func locateFile(path string) string {
	dir, name := filepath.Split(path)
	return filepath.Join(workspace.Resolve(dir), name)
}

// hasNodeTool reports whether the project has installed a tool, so that npx need not fetch it.
func (j *judge) hasNodeTool(name string) bool {
	if j.mode == Remote || strings.ContainsAny(name, "/@") {
		return false
	}
	dir := j.root
	if j.dir != "" {
		dir = workspace.Resolve(j.dir)
	}
	for dir := range j.upToRoot(dir) {
		if info, err := os.Stat(filepath.Join(dir, "node_modules", ".bin", name)); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}
