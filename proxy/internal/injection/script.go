package injection

import (
	"cmp"
	"path"
	"strings"
)

// A source is a script that a shell is about to run.
type source struct {
	text string
	// bash is set if the shell is known to read quotes as bash does. Otherwise the
	// text must be harmless both to bash and to dash.
	bash bool
}

// shells tells, for each shell, whether it reads quotes as bash does.
var shells = map[string]bool{
	"bash": true, "rbash": true, "zsh": true, "rzsh": true, "ksh": true, "rksh": true, "mksh": true, "lksh": true,
	"sh": false, "dash": false, "ash": false, "hush": false, "posh": false, "yash": false, "oksh": false,
	"pdksh": false,
}

// Words returns the command, starting with the name that its program goes by.
func (e Exec) Words() []string {
	if len(e.Args) > 0 && (isMultiCall(e.Path) || isMultiCall(e.File)) {
		return e.Args
	}
	return append([]string{cmp.Or(e.Path, e.File)}, e.Args[min(1, len(e.Args)):]...)
}

// script returns the script if e starts a shell with one.
func (e Exec) script() (script source, ok bool) {
	path, file, args := e.Path, e.File, e.Args
	if len(args) == 0 {
		return source{}, false
	}
	bash, isShell := shells[programName(file)]
	if !isShell {
		bash, isShell = shells[programName(path)]
		bash = bash && file == ""
	}
	if isMultiCall(file) || isMultiCall(path) {
		if isMultiCall(args[0]) {
			args = args[1:]
		}
		if len(args) > 0 {
			_, isShell = shells[programName(args[0])]
		}
	}
	if !isShell || len(args) == 0 {
		return source{}, false
	}
	i := scriptIndex(args[1:])
	if i < 0 {
		return source{}, false
	}
	return source{text: args[1+i], bash: bash}, true
}

func isMultiCall(file string) bool {
	name := programName(file)
	return name == "busybox" || name == "toybox"
}

// programName reduces "-bash", "/bin/bash-5.2", "ksh93" and "zsh-static" to the plain name.
func programName(file string) string {
	name := strings.TrimPrefix(path.Base(file), "-")
	for _, build := range []string{"-static", ".static", ".distrib", ".real"} {
		name = strings.TrimSuffix(name, build)
	}
	if i := strings.IndexAny(name, "0123456789"); i > 0 &&
		(name[i-1] == '-' || strings.Trim(name[i:], "0123456789.") == "" || name[:i] == "ksh") {
		name = strings.TrimSuffix(name[:i], "-")
	}
	return name
}

// scriptIndex finds the script among a shell's arguments, or returns -1. The
// script is the first operand, wherever -c stands among the options.
func scriptIndex(args []string) int {
	hasScript := false
	i := 0
options:
	for ; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" || arg == "-":
			i++
			break options
		case arg == "--rcfile" || arg == "--init-file" || arg == "--emulate" || arg == "-rcfile" || arg == "-init-file":
			i++
		case strings.HasPrefix(arg, "--") || oneDashOptions[arg]:
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			hasScript = hasScript || strings.Contains(arg, "c")
			i += strings.Count(arg, "o") + strings.Count(arg, "O")
		default:
			break options
		}
	}
	if !hasScript || i >= len(args) {
		return -1
	}
	return i
}

// oneDashOptions are long options, which bash also takes with a single dash.
var oneDashOptions = map[string]bool{
	"-login": true, "-norc": true, "-noprofile": true, "-noediting": true, "-posix": true, "-restricted": true,
	"-verbose": true,
}
