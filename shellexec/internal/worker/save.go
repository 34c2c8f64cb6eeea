//go:build unix

package worker

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/script"
)

// maxSaved bounds the state that is read back.
const maxSaved = 16 << 20

// saveCommand returns a command that writes four fields to SavePath, each ended by a NUL:
// nothing that counts, the directory, the variables and the functions. It is valid in
// bash 3.2, whose "declare -p" needs names.
//
// With hooks, more of the script may follow it, so it runs in a subshell and disturbs
// nothing. Without, it is the last thing that bash does, and spares the fork.
func saveCommand(call *Call) string {
	const end = `; builtin printf '\0'; `
	variables, functions := "builtin export -p", "builtin :"
	if call.Save.Functions {
		variables = `if ((BASH_VERSINFO > 3)); then builtin declare -p; ` +
			`else builtin eval builtin declare -p '${!'{{A..Z},{a..z},_}'@}'; fi`
		functions = "builtin declare -f"
	}
	write := `builtin trap - DEBUG ERR; builtin set +eux; builtin umask 77; builtin unset BASH_EXECUTION_STRING; ` +
		`{ builtin :` + end + `builtin pwd` + end + variables + end + functions + end + `} >|` + quote(call.SavePath)
	if !call.Save.Hooks {
		return `{ builtin trap '' XFSZ; ` + write + `; } >&- 2>&-` // the script may have set ulimit -f
	}
	return `{ (builtin set -- $?; ` + write + `; builtin exit $1) && builtin :; } >&- 2>&-;`
}

// readSaved reads and removes the file that saveCommand wrote, and returns how
// the script changed the state that it started with. A script can write the file
// itself, so only values and whole definitions are taken from it.
func (sh *shell) readSaved(call *Call) (dir string, changes State, err error) {
	file, err := os.OpenFile(call.SavePath, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", State{}, errors.New("bash could not save them")
	}
	defer func() { _, _ = file.Close(), os.Remove(call.SavePath) }() // the temp directory goes with the session
	var data []byte
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		data, _ = io.ReadAll(io.LimitReader(file, maxSaved)) // a short read shows below
	}
	fields := strings.Split(string(data), "\x00")
	if len(fields) != 5 {
		return "", State{}, errors.New("they are too large, or could not be written")
	}
	dir = strings.TrimSuffix(fields[1], "\n")
	exported, others, err := parseVariables(fields[2])
	if err != nil {
		return dir, State{}, errors.New("a variable could not be read back")
	}
	before := call.Env.apply(sh.Env)
	maps.DeleteFunc(before, func(name, _ string) bool { return !isKept(name) })
	changes.Env = diff(before, exported)
	for name, value := range changes.Env.Set {
		if first, ok := sh.Env[name]; ok && first == value {
			changes.Env.Restored = append(changes.Env.Restored, name)
		}
	}
	if !call.Save.Functions {
		return dir, changes, nil
	}
	if fields[3] != sh.functions.text {
		parsed, err := parseFunctions(fields[3])
		if err != nil {
			return dir, changes, errors.New("a function uses syntax that the policy cannot read")
		}
		sh.functions = parsed
	}
	maps.DeleteFunc(others, func(name, _ string) bool {
		return !sh.functions.words[name] || bashOwns().MatchString(name)
	})
	changes.Functions, changes.Vars = diff(call.Functions.Set, sh.functions.byName), diff(call.Vars.Set, others)
	return dir, changes, nil
}

func diff(before, after map[string]string) Changes {
	c := Changes{Set: map[string]string{}, Unset: map[string]bool{}}
	for name := range before {
		if _, kept := after[name]; !kept {
			c.Unset[name] = true
		}
	}
	for name, value := range after {
		if old, ok := before[name]; !ok || old != value {
			c.Set[name] = value
		}
	}
	return c
}

// perCall are the variables that bash sets anew for each call, or never imports.
var perCall = []string{"PWD", "SHLVL", "_", "IFS", "SHELLOPTS", "BASHOPTS", "BASH_EXECUTION_STRING"}

func isKept(name string) bool {
	return syntax.ValidName(name) && name != script.HookVariable && !slices.Contains(perCall, name)
}

// bashOwns matches the unexported variables that bash sets for itself.
var bashOwns = text.LazyRegexp(`^(BASH.*|COMP_.*|EPOCH.*|HISTCMD|HOST(NAME|TYPE)|(MACH|OS)TYPE|LINENO|` +
	`OPT(ARG|ERR|IND)|PATH|PPID|PS4|S?RANDOM|REPLY|SECONDS|SHELL|TERM|E?UID)$`)

// escapeRaw rewrites the bytes that the parser would refuse or drop. Bash 3.2 prints them
// as they are, within double quotes.
func escapeRaw(dump string) string {
	if utf8.ValidString(dump) && !strings.Contains(dump, "\r") {
		return dump
	}
	var b strings.Builder
	for i, r := range dump {
		if r == '\r' || r == utf8.RuneError && !strings.HasPrefix(dump[i:], string(r)) {
			fmt.Fprintf(&b, `"$'\x%02x'"`, dump[i])
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// parseVariables reads the output of "declare -p". Arrays and references are left out.
func parseVariables(dump string) (exported, others map[string]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(escapeRaw(dump)), "")
	if err != nil {
		return nil, nil, err
	}
	exported, others = map[string]string{}, map[string]string{}
	config := new(expand.Config)
	for _, stmt := range file.Stmts {
		decl, ok := stmt.Cmd.(*syntax.DeclClause)
		if !ok || len(decl.Args) == 0 {
			continue
		}
		flags, assign := "", decl.Args[len(decl.Args)-1]
		if first := decl.Args[0]; first.Name == nil && first.Value != nil {
			flags = first.Value.Lit()
		}
		if assign.Naked || strings.ContainsAny(flags, "aAn") || !isKept(assign.Name.Value) {
			continue
		}
		values := others
		if strings.Contains(flags, "x") || decl.Variant.Value == "export" {
			values = exported
		}
		if values[assign.Name.Value], err = expand.Literal(config, assign.Value); err != nil {
			return nil, nil, err
		}
	}
	return exported, others, nil
}

// functionSet is the output of "declare -f", parsed.
type functionSet struct {
	text   string
	byName map[string]string
	words  map[string]bool // all that could name a variable
}

var identifier = text.LazyRegexp(`[A-Za-z_]\w*`)

func parseFunctions(dump string) (functionSet, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(dump), "")
	if err != nil {
		return functionSet{}, err
	}
	set := functionSet{text: dump, byName: map[string]string{}, words: map[string]bool{}}
	for _, stmt := range file.Stmts {
		switch cmd := stmt.Cmd.(type) {
		case *syntax.FuncDecl:
			// A function named builtin could take over the restoring of the state.
			if cmd.Name != nil && cmd.Name.Value != "builtin" {
				set.byName[cmd.Name.Value] = script.RemoveHooks(dump[cmd.Pos().Offset():cmd.End().Offset()])
			}
		case *syntax.DeclClause:
			words := strings.Fields(dump[cmd.Pos().Offset():cmd.End().Offset()])
			if len(words) == 3 && set.byName[words[2]] != "" &&
				(words[0] == "export" || strings.Contains(words[1], "x")) {
				set.byName[words[2]] += exportSuffix + quote(words[2])
			}
		}
	}
	for _, word := range identifier().FindAllString(dump, -1) {
		set.words[word] = true
	}
	return set, nil
}
