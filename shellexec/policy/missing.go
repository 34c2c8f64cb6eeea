package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// Nobody is asked about a program that does not exist: bash only reports it.

// isMissing reports whether a command names a program that surely does not exist now.
func (j *judge) isMissing(c call, t target, facts *program.Facts) bool {
	if j.searchPath == "" || c.found != "" || c.kind != program.Certain || facts.IsBuiltin {
		return false
	}
	if strings.Contains(c.words[0].Text, "/") {
		return t.path != "" && !isPresent(t.path)
	}
	return !j.exists(t.name)
}

// exists reports whether the script's PATH may have a program of that name.
func (j *judge) exists(name string) bool {
	return !j.charge(searchCost) || slices.ContainsFunc(filepath.SplitList(j.searchPath), func(dir string) bool {
		if !filepath.IsAbs(dir) {
			dir = j.abs(filepath.Clean(dir))
		}
		return dir == "" || isPresent(filepath.Join(dir, name))
	})
}

func isPresent(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// settleMissing asks for the missing programs after all, if the rest of the script
// may create them or change PATH. One that the tables do not know is more likely a
// mistake or a sourced function, so it is left to be judged if it starts.
func (j *judge) settleMissing() {
	for _, f := range j.missing {
		if j.changes && (!f.byDefault || !f.rechecked) {
			j.add(f)
		} else {
			j.active(f.Command, "not found")
		}
	}
}

// pathIn returns the PATH of a program with the given changes to the environment.
func pathIn(env []string) string {
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			return value
		}
	}
	return os.Getenv("PATH")
}
