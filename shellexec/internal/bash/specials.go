//go:build unix

package bash

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// specials are the variables that a shell keeps up to date by itself. Each gives
// its value, or nil to leave it alone. Those that a program mentions are stored
// before each of its expansions.
var specials map[string]func(*shell) []string

var specialArrays = []string{"PIPESTATUS", "FUNCNAME", "BASH_SOURCE", "BASH_LINENO", "BASH_VERSINFO", "GROUPS"}

func init() {
	one := func(v any) []string { return []string{fmt.Sprint(v)} }
	preset := func(name string, value func(*shell) []string) {
		specials[name] = func(sh *shell) []string {
			if sh.vars.Get(name).IsSet() {
				return nil
			}
			return value(sh)
		}
	}
	stack := func(field func(frame) string) func(*shell) []string {
		return func(sh *shell) []string {
			list := []string{}
			for _, f := range slices.Backward(sh.frames) {
				list = append(list, field(f))
			}
			return list
		}
	}
	specials = map[string]func(*shell) []string{
		"?":             func(sh *shell) []string { return one(sh.status) },
		"-":             func(sh *shell) []string { return one(sh.flags()) },
		"0":             func(sh *shell) []string { return one(sh.name) },
		"_":             func(sh *shell) []string { return one(sh.lastArg) },
		"!":             (*shell).lastPID,
		"LINENO":        func(sh *shell) []string { return one(sh.line) },
		"BASHPID":       func(sh *shell) []string { return one(sh.ownPID()) },
		"BASH_COMMAND":  func(sh *shell) []string { return one(sh.command) },
		"BASH_SUBSHELL": func(sh *shell) []string { return one(sh.subshells) },
		"EPOCHSECONDS":  func(*shell) []string { return one(time.Now().Unix()) },
		"EPOCHREALTIME": func(*shell) []string {
			now := time.Now()
			return one(fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000))
		},
		"SECONDS":     (*shell).elapsed,
		"PIPESTATUS":  func(sh *shell) []string { return numbers(sh.pipeStatus) },
		"FUNCNAME":    stack(func(f frame) string { return f.name }),
		"BASH_LINENO": stack(func(f frame) string { return fmt.Sprint(f.line) }),
		"BASH_SOURCE": func(sh *shell) []string {
			list := stack(func(f frame) string { return cmp.Or(f.file, "environment") })(sh)
			if sh.name != "bash" {
				list = append(list, sh.name)
			}
			return list
		},
	}
	preset("BASH_VERSION", func(*shell) []string { return one("5.2.0(1)-release") })
	preset("BASH_VERSINFO", func(*shell) []string { return []string{"5", "2", "0", "1", "release"} })
	preset("BASH", func(sh *shell) []string { return one(sh.abs(sh.findProgram("bash", sh.get("PATH")))) })
	system := strings.Replace(runtime.GOOS, "linux", "linux-gnu", 1)
	machine := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
	vendor := cmp.Or(map[string]string{"darwin": "apple"}[system], map[string]string{"x86_64": "pc"}[machine], "unknown")
	preset("OSTYPE", func(*shell) []string { return one(system) })
	preset("HOSTTYPE", func(*shell) []string { return one(machine) })
	preset("MACHTYPE", func(*shell) []string { return one(machine + "-" + vendor + "-" + system) })
	preset("SHELL", func(*shell) []string { return one(loginShell()) })
	preset("PS4", func(*shell) []string { return one(defaultPrompt) })
	preset("OPTERR", func(*shell) []string { return one(1) })
	preset("HOSTNAME", func(*shell) []string { name, _ := os.Hostname(); return one(name) })
	preset("GROUPS", func(*shell) []string { return one(os.Getgid()) })
}

func loginShell() string {
	users, _ := os.ReadFile("/etc/passwd") // bash too falls back on /bin/sh
	for line := range strings.Lines(string(users)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[2] == strconv.Itoa(os.Getuid()) {
			return cmp.Or(fields[6], "/bin/sh")
		}
	}
	return "/bin/sh"
}

func numbers(list []int) []string {
	out := make([]string, len(list))
	for i, n := range list {
		out[i] = strconv.Itoa(n)
	}
	return out
}

// storedAs is the variable that holds a special one. It has another name where
// the library would compute a value of its own.
func storedAs(name string) string {
	if len(name) == 1 || name == "LINENO" {
		return hidden + name
	}
	return name
}

// elapsed is $SECONDS, which counts on from whatever the script assigns to it.
func (sh *shell) elapsed() []string {
	if now := sh.get("SECONDS"); now != sh.seconds {
		n, _ := strconv.Atoi(now)
		sh.epoch = time.Now().Add(-time.Duration(n) * time.Second)
	}
	sh.seconds = strconv.FormatInt(time.Now().Unix()-sh.epoch.Unix(), 10)
	return []string{sh.seconds}
}

// refresh stores the special variables that the program mentions.
func (sh *shell) refresh() {
	for _, name := range sh.prog.special {
		value, stored := specials[name](sh), storedAs(name)
		old := sh.vars.Get(stored)
		switch {
		case value == nil:
		case slices.Contains(specialArrays, name):
			if !slices.Equal(old.List, value) {
				sh.libAssign(arrayAssign(stored, value))
			}
		case !old.IsSet() || old.Str != value[0]:
			sh.libAssign(&syntax.Assign{Name: &syntax.Lit{Value: stored}, Value: quoted(value[0])})
		}
	}
}
