package policy

import (
	"fmt"
	"iter"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	maxDepth    = 32 // commands that stand behind one another
	maxCommands = 20_000
)

// Work is paid for from one budget, in units of one byte of nested script.
const (
	fullBudget = 4 * maxScript
	wordCost   = 32   // of each word of a command, and of making one from braces
	nameCost   = 16   // of each name along a path that is looked up on disk
	searchCost = 1024 // of searching PATH, or git's index

	argumentAllowance = 64 * nameCost
)

// charge takes n from the budget, and refuses the script once it runs out.
func (j *judge) charge(n int) bool {
	if j.budget < 0 {
		return false
	}
	if j.budget -= n; j.budget < 0 || j.depth > maxDepth {
		j.tooDeep()
	}
	return j.budget >= 0
}

func (j *judge) tooDeep() {
	j.overLimit("The script nests too deeply, or has too many words or paths, to be judged.")
}

func (j *judge) overLimit(detail string) {
	j.budget = -1
	j.refuse(Limit, "", detail, "Simplify it, send it in several calls, or save it to a file and run that.")
}

// count pays for one more command, and reports whether judging goes on.
func (j *judge) count(c call) bool {
	if j.commands++; j.commands > maxCommands && j.budget >= 0 {
		j.overLimit(fmt.Sprintf("The script has more than %d commands.", maxCommands))
	}
	return j.charge(wordCost * len(c.words))
}

// access classifies an absolute path, once for each judgement.
func (j *judge) access(full string) workspace.Access {
	access, ok := j.accesses[full]
	if !ok {
		if workspace.IsEnvName(filepath.Base(full)) {
			j.charge(searchCost)
		}
		access = j.layout.Access(full)
		put(&j.accesses, full, access)
	}
	return access
}

// onPath returns the file that a name finds on PATH, or "".
func (j *judge) onPath(name string) string {
	file, ok := j.found[name]
	if !ok && j.charge(searchCost) {
		if path, err := exec.LookPath(name); err == nil {
			file = locateFile(path)
		}
		put(&j.found, name, file)
	}
	return file
}

// upToRoot yields a resolved directory of the workspace and those above it, up to the
// root, for as long as the budget covers a look into each.
func (j *judge) upToRoot(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for ; workspace.Within(j.root, dir) && j.chargePath(dir); dir = filepath.Dir(dir) {
			if !yield(dir) || dir == j.root {
				return
			}
		}
	}
}

// chargePath reports whether the budget covers looking a path up.
func (j *judge) chargePath(full string) bool {
	names := strings.Count(full, "/")
	// Each name is looked up by the whole path that leads to it.
	return j.charge(names * (nameCost + len(full)/64))
}
