package policy

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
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
	name   string // its base name
	path   string // absolute; empty if unknown
	place  place
	remote bool // it is on another machine, so path is as it was spelled
}

func baseName(program string) string {
	name := program[strings.LastIndexByte(program, '/')+1:]
	if runtime.GOOS == "darwin" && name != "R" && name != "Rscript" {
		return strings.ToLower(name) // its file systems ignore case
	}
	return name
}

// locate returns c with the program that it names, and what that does.
func (j *judge) locate(c call) *call {
	spelled := c.words[0].Text
	t, bare := target{name: baseName(spelled)}, !strings.Contains(spelled, "/")
	for _, dir := range j.addedPath {
		file := filepath.Join(dir, spelled)
		if bare && c.found == "" && !program.Lookup(spelled).IsBuiltin() && workspace.Exists(file) && j.inRoot(file) {
			c.found = file
		}
	}
	switch {
	case j.mode == Remote:
		t = locateRemote(spelled)
	case !bare:
		t.path = j.abs(spelled)
		t.place = j.placeOf(t)
	case c.found != "":
		if t.path = j.abs(c.found); j.inRoot(t.path) {
			t.place = inWorkspace
		}
	}
	return c.as(t)
}

// placeOf places a program that is named by its path.
func (j *judge) placeOf(t target) place {
	if t.path == "" || j.inRoot(t.path) {
		return inWorkspace
	}
	switch access := j.access(filepath.Dir(t.path)); {
	case access == workspace.Readable, lookPath(t.name) == locateFile(t.path):
		return installed
	case access == workspace.Writable, access == workspace.Protected:
		return inWorkspace
	}
	return elsewhere
}

// lookPath returns the file that a name finds on the server's PATH, or "".
func lookPath(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return locateFile(path)
	}
	return ""
}

// names reports whether a command's name, as bash looks it up, leads to the file at path.
func (j *judge) names(name, path string) bool {
	if strings.Contains(name, "/") {
		return filepath.Clean(j.abs(name)) == filepath.Clean(j.abs(path))
	}
	return name == filepath.Base(path)
}

// hasNodeTool reports whether the project has installed a tool, so that npx need not fetch it.
func (j *judge) hasNodeTool(name string) bool {
	if j.mode == Remote || strings.ContainsAny(name, "/@") {
		return false
	}
	for dir := workspace.Resolve(cmp.Or(j.dir, j.root)); workspace.Within(j.root, dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, "node_modules", ".bin", name)); err == nil && !info.IsDir() {
			return true
		}
		if dir == j.root || !j.chargePath(dir) {
			break
		}
	}
	return false
}

// missing is the ask for a program that does not exist now. Nobody is asked about one
// that cannot exist by the time it is started: bash only reports it.
type missing struct {
	finding
	files     []string // where it would be found
	rechecked bool     // it will be judged again if it starts
}

// absent returns the files at which a program is looked for, if none of them exists.
func (j *judge) absent(c *call) []string {
	if j.searchPath == "" || c.found != "" || c.kind != program.Certain || c.facts.Program.IsBuiltin() {
		return nil
	}
	files := []string{c.path}
	if !strings.Contains(c.words[0].Text, "/") {
		files = j.candidates(c.name)
	}
	if slices.ContainsFunc(files, mayExist) {
		return nil
	}
	return files
}

// candidates returns the files that a name may find on the script's PATH. An unknown one is "".
func (j *judge) candidates(name string) (files []string) {
	for _, dir := range filepath.SplitList(j.searchPath) {
		files = append(files, j.abs(filepath.Join(dir, name)))
	}
	return files
}

func mayExist(file string) bool { return file == "" || workspace.Exists(file) }

// settleMissing asks for the missing programs after all, if the rest of the script may
// change PATH or create them. One that the tables do not know is more likely a mistake
// or a sourced function, so it is left to be judged if it starts.
func (j *judge) settleMissing() {
	writable := func(file string) bool {
		return j.mode == Unconfined && j.RunsCode || j.access(file) >= workspace.Protected
	}
	acts := slices.ContainsFunc(j.Commands, func(p Part) bool { return !p.Inert })
	for _, m := range j.missing {
		mayAppear := j.changes && (j.setsPath || acts && slices.ContainsFunc(m.files, writable))
		if mayAppear && (!m.byDefault || !m.rechecked) {
			j.add(m.Command, m.finding)
		} else {
			j.active(m.Command, "not found")
		}
	}
}

// changedPath returns the PATH among changes to the environment, or "".
func changedPath(env []string) string {
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			return value
		}
	}
	return ""
}
