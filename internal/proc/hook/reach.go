package hook

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// This file tells whether the hooks reach a server.

// filters pass a server's input or output on, and start nothing.
var filters = []string{"tee", "cat", "grep"}

// Reached reports whether the hooks reached the server, and if not, names a process that lacks one. It
// names none if the server has ended too soon to tell. Call it once, when the server has spoken and is
// idle. pid is the command's process, and output the inode of its standard output.
//
// A launcher such as npx has a hook whatever it starts. So each process with no child must have one,
// and one with a hook must write to the server's output, which a helper of a Go server does not.
// A native helper counts against a server, since a launcher that relays to a native server looks the same.
func (s *Server) Reached(pid int, output uint64) (reached bool, missed string) {
	tree := slices.DeleteFunc(proc.Descendants(pid, nil), func(p proc.Process) bool { return p.Zombie })
	root, running := proc.Find(pid)
	s.mu.Lock()
	outputs := s.outputs
	s.outputs = nil
	s.mu.Unlock()
	if len(outputs) == 0 {
		return false, s.program
	} else if !running || root.Zombie {
		return false, ""
	}
	isFiltered := func(p proc.Process) bool { // by a shell, as in "server | tee log"
		parent, _ := proc.Find(p.Parent)
		return strings.HasSuffix(parent.Name, "sh") && slices.ContainsFunc(tree, func(other proc.Process) bool {
			return other.Parent == p.Parent && slices.Contains(filters, other.Name)
		})
	}
	for _, p := range append(tree, root) {
		inode, hooked := outputs[ownPID(p.PID)]
		reached = reached || inode == strconv.FormatUint(output, 10) || (hooked || p.Name == "uv") && isFiltered(p)
		isLeaf := !slices.ContainsFunc(tree, func(child proc.Process) bool { return child.Parent == p.PID })
		// A fork has the hook of its parent. esbuild, which tsx leaves running, starts nothing.
		if isLeaf && !hooked && p.Name != "esbuild" && !slices.Contains(filters, p.Name) &&
			(outputs[ownPID(p.Parent)] == "" || !slices.Equal(proc.Argv(p.PID), proc.Argv(p.Parent))) {
			return false, p.Name
		}
	}
	if !reached {
		missed = s.program
	}
	return reached, missed
}

var innermostPID = text.LazyRegexp(`(?m)^NSpid:.*\s(\d+)$`)

// ownPID returns the id by which a process knows itself, which differs inside the sandbox.
func ownPID(pid int) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // only Linux has it
	if m := innermostPID().FindSubmatch(status); m != nil {
		return string(m[1])
	}
	return strconv.Itoa(pid)
}

func recordPath(stateDir string, argv []string) string {
	return filepath.Join(stateDir, "hooks", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", argv))))
}

// Record keeps for [Reaches] whether the hooks reached the server that argv started.
func Record(stateDir string, argv []string, reached bool) error {
	path := recordPath(stateDir, argv)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, strconv.AppendBool(nil, reached), 0o600)
}

var (
	runtimes = text.LazyRegexp(`(^|[\s/"'])(node(js)?|p?np[mx]|yarn|tsx|uvx?|pipx|poetry|python[\d.]*)($|\s)`)
	// unhooked matches what keeps a hook out: an option of Python, or a script that sets its variable anew.
	unhooked = text.LazyRegexp(`python[\d.]*\s+(-\w+\s+)*?-[bBdOqsuv]*[IES]|(PYTHONPATH|NODE_OPTIONS)=[^$\s]*\s`)
)

// Reaches reports whether the hooks reached the server that argv starts when it last ran. If it
// has not, the answer is a guess from its program, and from the start of that if it is a script.
func Reaches(stateDir string, argv []string) bool {
	if last, err := os.ReadFile(recordPath(stateDir, argv)); err == nil || len(argv) == 0 {
		return string(last) == "true"
	}
	argv = argv[program.SkipWrappers(argv):]
	line, isScript := strings.Join(argv, " "), strings.HasSuffix(argv[0], "sh") && program.ScriptIndex(argv[1:]) >= 0
	if !runtimes().MatchString(argv[0]) && !isScript {
		path, _ := exec.LookPath(argv[0])
		if line = string(workspace.ReadRegular(path, 4096)); !strings.HasPrefix(line, "#!") {
			return false
		}
	}
	return runtimes().MatchString(line) && !unhooked().MatchString(line)
}
