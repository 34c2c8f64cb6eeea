//go:build unix

package bash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/interp"
)

func (sh *shell) cd(opts options, args []string) int {
	if len(args) > 1 {
		return sh.fail(1, "cd: too many arguments")
	}
	dir, show := strings.Join(args, ""), false
	if len(args) == 0 || dir == "-" {
		name := "HOME"
		if show = dir == "-"; show {
			name = "OLDPWD"
		}
		if !sh.vars.Get(name).IsSet() {
			return sh.fail(1, "cd: %s not set", name)
		}
		dir = sh.get(name)
	} else if cdpath := sh.get("CDPATH"); cdpath != "" && !filepath.IsAbs(dir) && !strings.HasPrefix(dir, ".") {
		for base := range strings.SplitSeq(cdpath, ":") {
			if found := filepath.Join(base, dir); enterable(sh.abs(found)) == nil {
				dir, show = found, base != ""
				break
			}
		}
	}
	if sh.changeDir("cd", dir, opts.has('P')) != 0 {
		return 1
	}
	if show {
		return sh.print(sh.shownDir() + "\n")
	}
	return 0
}

func enterable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	} else if !info.IsDir() {
		return syscall.ENOTDIR
	}
	return unix.Access(path, unix.X_OK)
}

func (sh *shell) changeDir(builtin, dir string, physical bool) int {
	path := filepath.Clean(dir)
	if !filepath.IsAbs(dir) {
		path = filepath.Join(sh.lib.Dir, dir)
	}
	err := enterable(path)
	if physical || err != nil && dir != "" {
		if path, err = filepath.EvalSymlinks(sh.abs(dir)); err == nil {
			err = enterable(path)
		}
	}
	if err == nil {
		err = interp.Dir(path)(sh.lib)
	}
	if err != nil {
		return sh.fail(1, "%s: %s: %s", builtin, dir, reason(err))
	}
	if strings.HasPrefix(dir, "//") && !strings.HasPrefix(dir, "///") {
		sh.extraSlash = "/"
	} else if filepath.IsAbs(dir) {
		sh.extraSlash = ""
	}
	if sh.extraSlash != "" {
		sh.setVar("PWD", sh.shownDir())
	}
	return 0
}

// shownDir is the working directory as bash prints it. The hooks get the clean one.
func (sh *shell) shownDir() string { return sh.extraSlash + sh.lib.Dir }

func (sh *shell) pwd(opts options, _ []string) int {
	if !opts.has('P') {
		return sh.print(sh.shownDir() + "\n")
	}
	dir, err := filepath.EvalSymlinks(sh.lib.Dir)
	if err != nil {
		return sh.fail(1, "pwd: %s", reason(err))
	}
	return sh.print(sh.extraSlash + dir + "\n")
}

// stack is the directory stack, the working directory first.
func (sh *shell) stack() []string { return append([]string{sh.shownDir()}, sh.dirs...) }

// stackIndex reads +N or -N. The index may be out of range.
func (sh *shell) stackIndex(arg string) (int, bool) {
	n, err := strconv.Atoi(arg)
	if strings.HasPrefix(arg, "-") {
		n += len(sh.dirs)
	}
	return n, err == nil && strings.ContainsAny(arg, "+-")
}

func (sh *shell) pushd(args []string) int {
	stack := sh.stack()
	switch args = slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool { return arg == "--" }); {
	case slices.Contains(args, "-n"):
		return sh.refuse(&Unsupported{"pushd -n", "use pushd and cd"})
	case len(args) > 1:
		return sh.fail(1, "pushd: too many arguments")
	case len(args) == 0 && len(stack) < 2:
		return sh.fail(1, "pushd: no other directory")
	case len(args) == 0:
		stack[0], stack[1] = stack[1], stack[0]
	default:
		if n, ok := sh.stackIndex(args[0]); !ok {
			stack = append(args, stack...)
		} else if n < 0 || n >= len(stack) {
			return sh.fail(1, "pushd: %s: directory stack index out of range", args[0])
		} else {
			stack = slices.Concat(stack[n:], stack[:n])
		}
	}
	return sh.setStack("pushd", stack)
}

func (sh *shell) popd(args []string) int {
	n, ok := 0, true
	if len(args) > 1 {
		if n, ok = sh.stackIndex(args[1]); args[1] == "-n" {
			n, ok = 1, true
		}
	}
	if len(sh.dirs) == 0 {
		return sh.fail(1, "popd: directory stack empty")
	} else if !ok || n < 0 || n > len(sh.dirs) {
		return sh.fail(1, "popd: %s: directory stack index out of range", args[1])
	}
	return sh.setStack("popd", slices.Delete(sh.stack(), n, n+1))
}

func (sh *shell) setStack(builtin string, stack []string) int {
	if sh.changeDir(builtin, stack[0], false) != 0 {
		return 1
	}
	sh.dirs = stack[1:]
	return sh.listDirs(nil, nil)
}

func (sh *shell) listDirs(opts options, args []string) int {
	if opts.has('c') {
		sh.dirs = nil
		return 0
	}
	stack, home, separator := sh.stack(), sh.get("HOME"), " "
	if len(args) > 0 {
		n, ok := sh.stackIndex(args[0])
		if !ok || n >= len(stack) {
			return sh.fail(1, "dirs: %s: directory stack index out of range", args[0])
		}
		stack = stack[n : n+1]
	}
	for i, dir := range stack {
		if len(home) > 1 && !opts.has('l') && strings.HasPrefix(dir+"/", home+"/") {
			stack[i] = "~" + dir[len(home):]
		}
		if opts.has('v') {
			stack[i] = fmt.Sprintf("%2d  %s", i, stack[i])
		}
	}
	if opts.has('p') || opts.has('v') {
		separator = "\n"
	}
	return sh.print(strings.Join(stack, separator) + "\n")
}

// abs makes a path absolute. Like the kernel, it follows links before "..".
func (sh *shell) abs(path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = strings.TrimSuffix(sh.lib.Dir, "/") + "/" + path
	}
	if i := strings.LastIndex(path+"/", "/../"); i >= 0 {
		dir, err := filepath.EvalSymlinks(path[:i+3])
		if err != nil {
			return path
		}
		path = dir + path[i+3:]
	}
	if clean := filepath.Clean(path); !strings.HasSuffix(path, "/") || clean == "/" {
		return clean
	}
	return filepath.Clean(path) + "/"
}
