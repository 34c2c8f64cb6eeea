package script

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Save says what bash must write out when a script ends. The zero value is for a
// script that cannot change the session's state.
type Save struct {
	// Env is the directory and the exported variables.
	Env bool
	// Functions adds the functions and the other variables.
	Functions bool
	// OnExit has an EXIT trap do the saving. It is off for a script that lists its traps.
	OnExit bool
	// Hooks is set if the script itself was made to use [HookVariable].
	Hooks bool
}

// HookVariable names the shell variable that holds the command which saves the
// state. That command ends in ";", prints nothing and preserves $?.
const HookVariable = "__sinkguard"

// An EXIT trap misses a script that replaces the trap or calls exec, so these are
// added to such a script. Where the variable is not set, as in a child shell that
// inherits a function, they expand to nothing.
const (
	trapHook = `"${` + HookVariable + `-}"`                                    // starts the action of a trap
	wordHook = ` $({ builtin eval "${` + HookVariable + `-}"; } 2>&-)`         // follows exec or exit
	endHook  = "\n\n{ builtin eval \"$" + HookVariable + "\" && :; } >&- 2>&-" // ends the script
)

// RemoveHooks returns a function's definition as it was written.
func RemoveHooks(definition string) string {
	return strings.ReplaceAll(strings.ReplaceAll(definition, wordHook, ""), trapHook, "")
}

// A scanner finds what a script does in the shell's own process.
type scanner struct {
	src       string
	functions map[string]string

	changes bool // it may change the directory, a variable or a function
	defines bool // it may define or remove a function
	unsafe  bool // it may replace the EXIT trap where no hook can be added
	// altersExit is set if it sets a trap or a limit, or replaces bash or its descriptors.
	altersExit bool

	traps, execs, exits []uint // the offsets at which hooks belong
	functionEnd         uint   // of the last definition seen
}

// addHooks returns the text to run in place of the script, and what that saves.
func (s *scanner) addHooks(file *syntax.File) (string, Save) {
	src := s.src
	// BASH_XTRACEFD would receive the hook's trace. The call is told that nothing was saved.
	if !s.changes || strings.Contains(src, "BASH_XTRACEFD") {
		return src, Save{Env: s.changes}
	}
	save := Save{Env: true, Functions: s.defines || len(s.functions) > 0, OnExit: !listsTraps(file)}
	hooks := map[uint]string{}
	add := func(hook string, offsets []uint) {
		for _, at := range offsets {
			hooks[at] += hook
		}
	}
	add(wordHook, s.execs)
	if save.OnExit {
		add(trapHook, s.traps)
	}
	if s.unsafe || !save.OnExit {
		add(wordHook, s.exits)
		if !strings.HasSuffix(src, `\`) {
			add(endHook, []uint{uint(len(src))})
		}
	}
	save.Hooks = len(hooks) > 0
	var text strings.Builder
	copied := uint(0)
	for _, at := range slices.Sorted(maps.Keys(hooks)) {
		text.WriteString(src[copied:at] + hooks[at])
		copied = at
	}
	return text.String() + src[copied:], save
}

func (s *scanner) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.CoprocClause:
		return false
	case *syntax.Stmt:
		return !n.Background
	case *syntax.BinaryCmd:
		return n.Op != syntax.Pipe && n.Op != syntax.PipeAll
	case *syntax.FuncDecl:
		s.changes, s.defines, s.functionEnd = true, true, max(s.functionEnd, n.End().Offset())
	case *syntax.DeclClause, *syntax.ForClause, *syntax.LetClause, *syntax.ArithmCmd, *syntax.ArithmExp:
		s.changes = true
	case *syntax.ParamExp:
		assigns := n.Exp != nil && (n.Exp.Op == syntax.AssignUnset || n.Exp.Op == syntax.AssignUnsetOrNull)
		s.changes = s.changes || assigns
	case *syntax.CallExpr:
		s.call(n.Args)
	}
	return true
}

func (s *scanner) call(words []*syntax.Word) {
	if len(words) == 0 {
		s.changes = true
		return
	}
	name, known := literal(words[0])
	_, kept := s.functions[name]
	s.altersExit = s.altersExit || name == "trap" || name == "ulimit" || name == "exec"
	switch {
	case !known || kept || slices.Contains(indirectBuiltins, name):
		s.changes, s.defines, s.unsafe = true, true, true
	case name == "exec" && len(words) > 1:
		s.execs = append(s.execs, words[0].End().Offset())
	case name == "exit" && words[0].Pos().Offset() >= s.functionEnd: // in a child shell the hook would reset $?
		s.exits = append(s.exits, words[0].End().Offset())
	case name == "trap":
		s.trap(words[1:])
	case name == "printf":
		s.changes = s.changes || len(words) > 1 && strings.HasPrefix(words[1].Lit(), "-v")
	case slices.Contains(builtins, name) && !slices.Contains(statelessBuiltins, name):
		s.changes = true
	}
}

func (s *scanner) trap(args []*syntax.Word) {
	if len(args) > 0 && args[0].Lit() == "--" {
		args = args[1:]
	}
	signals := literals(args[min(1, len(args)):])
	onExit := slices.ContainsFunc(signals, func(name string) bool {
		return name == "0" || strings.EqualFold(name, "EXIT")
	})
	if len(signals) == 0 {
		s.unsafe = true
		return
	}
	// An empty action or "-" is no command, and an expansion may turn out to be either.
	action := strings.Trim(s.src[args[0].Pos().Offset():args[0].End().Offset()], `"'`)
	if onExit && (action == "" || action[0] == '-' || action[0] == '$') {
		s.unsafe = true
	} else if onExit {
		s.traps = append(s.traps, args[0].Pos().Offset())
	}
}

// listsTraps reports whether a script prints its traps, where ours would show.
func listsTraps(file *syntax.File) (lists bool) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "trap" {
			lists = lists || len(call.Args) == 1 || strings.EqualFold(call.Args[1].Lit(), "-p")
		}
		return !lists
	})
	return lists
}
