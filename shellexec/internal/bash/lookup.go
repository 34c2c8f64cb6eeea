//go:build unix

package bash

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const standardPath = "/bin:/usr/bin"

// candidates lists the files called name in the folders of path, spelled as
// path spells them.
func (sh *shell) candidates(name, path string, yield func(file string, runnable bool) bool) {
	dirs := strings.Split(path, ":")
	if strings.Contains(name, "/") {
		dirs = []string{""}
	} else if !sh.vars.Get("PATH").IsSet() && path == "" {
		dirs = strings.Split("/usr/local/bin:"+standardPath, ":")
	}
	for _, dir := range dirs {
		file := name
		if !strings.Contains(name, "/") {
			file = strings.TrimSuffix(cmp.Or(dir, "."), "/") + "/" + name
		}
		abs := sh.abs(file)
		if info, err := os.Stat(abs); err == nil && !info.IsDir() && !yield(file, unix.Access(abs, unix.X_OK) == nil) {
			return
		}
	}
}

// findProgram returns the file that name would run, as path spells it, or "".
// As in bash, one that may not be run is better than none.
func (sh *shell) findProgram(name, path string) (found string) {
	sh.candidates(name, path, func(file string, runnable bool) bool {
		if runnable || found == "" {
			found = file
		}
		return !runnable
	})
	return found
}

// A hashed program is one that the shell has found, and does not look for again
// until PATH is assigned.
type hashed struct {
	name, file string
	path       string // the value of PATH that it was found in
	hits       int
}

func (sh *shell) hashTable() []hashed {
	path := sh.get("PATH")
	sh.hashed = slices.DeleteFunc(sh.hashed, func(h hashed) bool { return h.path != path })
	return sh.hashed
}

// recall returns the entry for name, or nil.
func (sh *shell) recall(name string) *hashed {
	if i := slices.IndexFunc(sh.hashTable(), func(h hashed) bool { return h.name == name }); i >= 0 {
		return &sh.hashed[i]
	}
	return nil
}

// remember is like recall, but first looks for a program that is not in the table.
func (sh *shell) remember(name string) *hashed {
	if !sh.options["hashall"] || strings.Contains(name, "/") {
		return nil
	}
	if h := sh.recall(name); h != nil {
		return h
	}
	path := sh.get("PATH")
	sh.candidates(name, path, func(file string, runnable bool) bool {
		if runnable && filepath.IsAbs(file) {
			sh.hashed = append(sh.hashed, hashed{name: name, file: file, path: path})
		}
		return !runnable
	})
	return sh.recall(name)
}

// locate is findProgram for a command that is about to run.
func (sh *shell) locate(name, path string) string {
	if path == sh.get("PATH") {
		if h := sh.remember(name); h != nil {
			h.hits++
			return h.file
		}
	}
	return sh.findProgram(name, path)
}

func (sh *shell) hash(opts options, names []string) (status int) {
	if opts.has('r') {
		sh.hashed = nil
	} else if len(names) == 0 {
		return sh.listHashed()
	}
	for _, name := range names {
		found := sh.recall(name) != nil
		sh.hashed = slices.DeleteFunc(sh.hashed, func(h hashed) bool { return h.name == name })
		if !opts.has('d') {
			_, isFunction := sh.funcs[name]
			found = isFunction || builtins[name] != nil || sh.remember(name) != nil || len(sh.meanings(name, nil)) > 0
		}
		if !found {
			status = sh.fail(1, "hash: %s: not found", name)
		}
	}
	return status
}

func (sh *shell) listHashed() int {
	var names []string
	for _, h := range sh.hashTable() {
		names = append(names, h.name)
	}
	if len(names) == 0 {
		return sh.print("hash: hash table empty\n")
	}
	lines := []string{"hits\tcommand\n"}
	for _, name := range tableOrder(names, 256) {
		h := sh.recall(name)
		lines = append(lines, fmt.Sprintf("%4d\t%s\n", h.hits, h.file))
	}
	return sh.print(strings.Join(lines, ""))
}
