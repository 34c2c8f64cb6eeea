package bash

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

const useBash = "run that part through bash -c '...'"

// Check reports the first construct that Run cannot do as bash would, where the
// syntax tree shows it. It returns nil for a script that is not bash. Run
// makes the same checks on what it meets while running, after [Respell].
func Check(src string) *Unsupported {
	file, err := parse(src, "")
	if err != nil {
		u, _ := errors.AsType[*Unsupported](err)
		return u
	}
	functions := map[string]bool{}
	for node := range syntax.Preorder(file) {
		u := unsupportedNode(node)
		switch node := node.(type) {
		case *syntax.FuncDecl:
			functions[node.Name.Value] = true
		case *syntax.CallExpr:
			if args := leadingText(node.Args); len(args) > 0 && !functions[args[0]] {
				u = unsupportedCall(args)
			}
			u = cmp.Or(u, unsupportedGlob(node.Args))
		case *syntax.WordIter:
			u = unsupportedGlob(node.Items)
		case *syntax.Redirect:
			if node.Op != syntax.WordHdoc && node.Hdoc == nil {
				path, _ := nodeText(node.Word.Parts)
				u = unsupportedPath(path)
			}
		}
		if u != nil {
			return u
		}
	}
	return nil
}

// leadingText returns the words up to the first that needs expanding.
func leadingText(words []*syntax.Word) (args []string) {
	for _, w := range words {
		s, whole := nodeText(w.Parts)
		if !whole {
			break
		}
		args = append(args, s)
	}
	return args
}

// nodeText returns the start of a word, as far as it is known without expansion.
func nodeText(parts []syntax.WordPart) (s string, whole bool) {
	for _, part := range parts {
		var more string
		switch part := part.(type) {
		case *syntax.Lit:
			more, whole = part.Value, true
		case *syntax.SglQuoted:
			more, whole = part.Value, true
		case *syntax.DblQuoted:
			more, whole = nodeText(part.Parts)
		default:
			whole = false
		}
		if s += more; !whole {
			return s, false
		}
	}
	return s, true
}

var (
	extendedPattern = text.LazyRegexp(`(^|[^\\])[?*+@!]\(.*\)`)

	missingVariables = []string{
		"BASHOPTS", "BASH_ALIASES", "BASH_ARGC", "BASH_ARGV", "BASH_CMDS", "BASH_EXECUTION_STRING", "DIRSTACK", "SHELLOPTS",
	}

	// missingSettings are variables that change how bash works.
	missingSettings = []string{"BASH_XTRACEFD", "FUNCNEST", "GLOBIGNORE"}

	escapedRange = text.LazyRegexp(`(^|[^\\])\[[^\]]+\\-[^\]]+\]`)
	bracedName   = text.LazyRegexp(`^\{(\w[^{}]*(,|\.\.)|[^{}]*,\w)[^{}]*\}`)
)

var (
	settingALimit = Unsupported{"setting a limit with ulimit", "set it for one command: bash -c 'ulimit ...; command'"}
	noCores       = text.LazyRegexp(`^(-[SH] )?-[SH]?c 0$`)
)

// forbidsCores reports whether these are the arguments of ulimit -c 0.
func forbidsCores(args []string) bool { return noCores().MatchString(strings.Join(args, " ")) }

func unsupportedNode(node syntax.Node) *Unsupported {
	switch node := node.(type) {
	case *syntax.CoprocClause:
		return &Unsupported{"coproc", "use a named pipe (mkfifo), or " + useBash}
	case *syntax.ForClause:
		if node.Select {
			return &Unsupported{"select", "there is nobody to answer a menu; use case"}
		}
	case *syntax.TimeClause:
		if startsWithDashes(node.Stmt) { // the parser takes them for the command
			return &Unsupported{"time --", "leave out the --"}
		}
	case *syntax.CmdSubst:
		if !node.Backquotes && overruns(node) {
			return &endsAtParenthesis
		}
	case *syntax.ParamExp:
		return unsupportedParam(node)
	case *syntax.FuncDecl:
		if node.Name.Value == "command_not_found_handle" {
			return &Unsupported{node.Name.Value, "test with command -v, or " + useBash}
		}
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil && slices.Contains(missingSettings, node.Name.Value) {
			return &Unsupported{"setting " + node.Name.Value, useBash}
		}
	}
	return nil
}

func startsWithDashes(st *syntax.Stmt) bool {
	if st == nil {
		return false
	}
	if pipe, ok := st.Cmd.(*syntax.BinaryCmd); ok {
		return startsWithDashes(pipe.X)
	}
	call, ok := st.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && call.Args[0].Lit() == "--"
}

func unsupportedParam(pe *syntax.ParamExp) *Unsupported {
	switch {
	case pe.Param == nil:
	case slices.Contains(missingVariables, pe.Param.Value):
		return &Unsupported{"$" + pe.Param.Value, useBash}
	case startsWithSlash(pe.Repl):
		if _, ok := slashReplacement(pe.Repl); !ok {
			return &Unsupported{"${name///pattern}", `escape the slash, as in ${name//\/pattern}`}
		}
	case pe.Slice != nil && (pe.Param.Value == "@" || pe.Param.Value == "*") && isZero(pe.Slice.Offset):
		return &Unsupported{"${@:0}", `write "$0" "${@:1}"`}
	case pe.Exp != nil && strings.ContainsAny(pe.Exp.Op.String(), "-+=?") && isStep(pe.Index):
		return &Unsupported{"++ or -- in the subscript of ${a[i++]:-text}", "count in a command of its own"}
	case pe.Exp != nil && pe.Exp.Op == syntax.OtherParamOps:
		if op := pe.Exp.Word.Lit(); op == "P" || op == "A" || op == "K" || op == "k" {
			return &Unsupported{"${name@" + op + "}", "use declare -p, or " + useBash}
		}
	}
	return nil
}

// startsWithSlash reports whether r is like ${name///...}. To bash the third slash
// starts the pattern; the parser ends an empty one there.
func startsWithSlash(r *syntax.Replace) bool {
	return r != nil && r.All && (r.Orig == nil || len(r.Orig.Parts) == 0)
}

// slashReplacement returns the text in ${name////text}, whose pattern is one slash.
func slashReplacement(r *syntax.Replace) (*syntax.Word, bool) {
	if !startsWithSlash(r) || r.With == nil || len(r.With.Parts) == 0 {
		return nil, false
	}
	first, ok := r.With.Parts[0].(*syntax.Lit)
	if !ok || !strings.HasPrefix(first.Value, "/") {
		return nil, false
	}
	return &syntax.Word{Parts: append([]syntax.WordPart{&syntax.Lit{Value: first.Value[1:]}}, r.With.Parts[1:]...)}, true
}

func isStep(x syntax.ArithmExpr) bool {
	step, ok := x.(*syntax.UnaryArithm)
	return ok && step.Post
}

func isZero(x syntax.ArithmExpr) bool {
	w, ok := x.(*syntax.Word)
	return ok && w.Lit() == "0"
}

// patternOf returns the pattern that pe removes or replaces, if any.
func patternOf(pe *syntax.ParamExp) *syntax.Word {
	if pe.Repl != nil {
		return pe.Repl.Orig
	}
	if pe.Exp != nil && strings.ContainsAny(pe.Exp.Op.String(), "#%") {
		return pe.Exp.Word
	}
	return nil
}

// runsInto reports whether part is $name, and next is text that re matches.
func runsInto(part, next syntax.WordPart, re *regexp.Regexp) bool {
	pe, isParam := part.(*syntax.ParamExp)
	lit, isLit := next.(*syntax.Lit)
	return isParam && isLit && pe.Short && syntax.ValidName(pe.Param.Value) && re.MatchString(lit.Value)
}

func unquotedMatch(w *syntax.Word, re *regexp.Regexp) bool {
	return w != nil && slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && re.MatchString(lit.Value)
	})
}

// unsupportedGlob looks at words that may name files. In case and [[ ]],
// extended patterns work.
func unsupportedGlob(words []*syntax.Word) *Unsupported {
	for _, w := range words {
		if unquotedMatch(w, escapedRange()) {
			return &Unsupported{`an escaped hyphen inside a glob's brackets, as in [a\-c],`, "put the hyphen last: [ac-]"}
		}
		for i, part := range w.Parts {
			if i > 0 && runsInto(w.Parts[i-1], part, bracedName()) {
				return &Unsupported{"$name{a,b}, which reads $namea and $nameb,", "write ${name}{a,b}"}
			}
			if glob, ok := part.(*syntax.ExtGlob); ok {
				return &Unsupported{"the extended glob " + glob.Op.String() + "...)", "use find, or bash -O extglob -c '...'"}
			}
		}
	}
	return nil
}

func unsupportedPath(path string) *Unsupported {
	if strings.HasPrefix(path, "/dev/tcp/") || strings.HasPrefix(path, "/dev/udp/") {
		return &Unsupported{"redirection to " + path[:len("/dev/tcp")], "use curl or nc, or " + useBash}
	}
	return nil
}

// missingBuiltins are those of an interactive shell, and a few as rare.
var missingBuiltins = []string{"bind", "caller", "compopt", "enable", "fc", "help", "suspend"}

// missingOptions are the options of set and shopt that may not be turned on.
var missingOptions = []string{
	"keyword", "noexec", "onecmd", "physical", "posix", "privileged", "verbose",
	"assoc_expand_once", "cdable_vars", "compat31", "compat32", "compat40", "compat41", "compat42", "compat43", "compat44",
	"execfail", "expand_aliases", "extdebug", "failglob", "localvar_inherit", "localvar_unset", "xpg_echo",
	"noexpand_translation", "varredir_close",
}

// fixedOptions may not be turned off.
var fixedOptions = []string{"globasciiranges", "globskipdots", "sourcepath"}

// unsupportedCall judges a builtin by its arguments, or by the first few.
func unsupportedCall(args []string) *Unsupported {
	name, rest := args[0], args[1:]
	switch name {
	case "set":
		changes, _, _ := parseSet(rest)
		for _, c := range changes {
			if c.on && slices.Contains(missingOptions, c.name) || !c.on && c.name == "braceexpand" {
				return &Unsupported{"the shell option " + c.name, "leave it out, or " + useBash}
			}
		}
	case "shopt":
		opts, names, _ := parseOptions(rest, "supqo")
		for _, option := range names {
			if opts.has('s') && slices.Contains(missingOptions, option) || opts.has('u') && slices.Contains(fixedOptions, option) {
				return &Unsupported{"the shell option " + option, "leave it out, or " + useBash}
			}
		}
	case "trap":
		if _, rest, _ = parseOptions(rest, "lp"); len(rest) > 1 && rest[0] != "-" {
			for _, event := range rest[1:] {
				if event = strings.ToUpper(event); event == "DEBUG" || strings.HasSuffix(event, "CHLD") {
					return &Unsupported{"trap on " + event, "use set -x or wait, or " + useBash}
				}
			}
		}
	case "ulimit":
		if !forbidsCores(rest) && slices.ContainsFunc(rest, func(arg string) bool { return !strings.HasPrefix(arg, "-") }) {
			return &settingALimit
		}
	case "mapfile", "readarray":
		if opts, _, _ := parseOptions(rest, mapfileOptions); opts.has('C') {
			return &Unsupported{name + " -C", "use a while read loop"}
		}
	case "compgen":
		// An option may lack its value here, where Check sees only the first words.
		opts, _, err := parseOptions(append(slices.Clip(rest), ""), compgenOptions)
		if err != nil || len(opts) > 1 || !slices.Contains([]string{"", "export", "function", "variable"}, opts['A']) {
			return &Unsupported{"compgen, other than with one of -G, -e, -v and -A function,", useBash}
		}
	case "hash":
		if opts, _, _ := parseOptions(rest, hashOptions); opts.has('p') || opts.has('t') || opts.has('l') {
			return &Unsupported{"hash -p, -t or -l", "use command -v, or the program's full path"}
		}
	}
	if slices.Contains(missingBuiltins, name) {
		return &Unsupported{"the builtin " + name, useBash}
	}
	return nil
}
