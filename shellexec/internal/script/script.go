// Package script reads a bash script to decide how it is run: as a plain
// pipeline on OS pipes, or in bash, with or without saving its state at the end.
// It judges nothing; that is the policy's job.
package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Plan says how to run a script.
type Plan struct {
	// Stages holds the commands of a plain pipeline, or else the whole script.
	Stages []Stage
	// Plain is set for programs joined by pipes, with no variable, substitution or redirection.
	Plain bool
	Save  Save
	// Sequence names the commands of a script that runs them one at a time and expands nothing but globs.
	Sequence []string
	// EndsAtOnce is set if bash has nothing to do once the last command has ended.
	EndsAtOnce bool
	// NoFunctions is set if the script cannot call, list or change a function. Bash then
	// need not read those of the session, which takes milliseconds for a tool such as nvm.
	NoFunctions bool
}

// Stage is what one process runs.
type Stage struct {
	// Text is the source that bash would be given.
	Text string
	// Args is set if the stage is a program with literal words, which needs no bash.
	Args []string
}

// NewPlan plans a script that starts with the given functions defined.
func NewPlan(src string, functions map[string]string) Plan {
	file, err := parse(src)
	if err != nil { // bash may still take it
		return Plan{Stages: []Stage{{Text: src}}, Save: Save{Env: true, Functions: true, OnExit: true}}
	}
	plan := Plan{Sequence: sequence(file), NoFunctions: len(functions) > 0 && ignoresFunctions(file, functions)}
	if len(file.Stmts) == 1 {
		plan.Stages = plainStages(src, file.Stmts[0], functions)
	}
	if plan.Plain = len(plan.Stages) > 0; !plan.Plain {
		s := &scanner{src: src, functions: functions}
		syntax.Walk(file, s.visit)
		text, save := s.addHooks(file)
		plan.EndsAtOnce = !s.changes && !s.unsafe && !s.altersExit
		save.Functions = save.Functions && !plan.NoFunctions
		plan.Stages, plan.Save = []Stage{{Text: text}}, save
	}
	return plan
}

func sequence(file *syntax.File) (names []string) {
	for node := range syntax.Preorder(file) {
		simple := true
		switch n := node.(type) {
		case *syntax.File, *syntax.Redirect, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Stmt:
			simple = !n.Background
		case *syntax.BinaryCmd:
			simple = n.Op == syntax.AndStmt || n.Op == syntax.OrStmt
		case *syntax.CallExpr:
			if simple = len(n.Assigns) == 0; simple {
				names = append(names, n.Args[0].Lit())
			}
		default:
			simple = false
		}
		if !simple {
			return nil
		}
	}
	return names
}

// ignoresFunctions reports whether a script runs nothing but programs and builtins that
// have no use for functions, and sets no variable that one might name.
func ignoresFunctions(file *syntax.File, functions map[string]string) bool {
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.FuncDecl, *syntax.DeclClause, *syntax.ForClause, *syntax.LetClause, *syntax.ArithmCmd,
			*syntax.ArithmExp:
			return false
		case *syntax.CallExpr:
			if len(n.Args) == 0 {
				return false
			}
			name, known := literal(n.Args[0])
			harmless := name == "cd" || name != "type" && slices.Contains(statelessBuiltins, name)
			if !known || functions[name] != "" || slices.Contains(builtins, name) && !harmless {
				return false
			}
		}
	}
	return functions["command_not_found_handle"] == ""
}

func parse(src string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(src), "")
}

// Foreground drops a & at the end of a script, with which a job would end at
// once and take its command along.
func Foreground(src string) string {
	file, err := parse(src)
	if err != nil || len(file.Stmts) == 0 {
		return src
	}
	last := file.Stmts[len(file.Stmts)-1]
	if at := int(last.Semicolon.Offset()); last.Background && at < len(src) && src[at] == '&' {
		return src[:at] + src[at+1:]
	}
	return src
}

// maxStages bounds the pipes and threads of a plain pipeline. Bash runs longer ones.
const maxStages = 32

// plainStages returns the stages of stmt, or nil if it is not a plain pipeline.
// A lone builtin or function is not, since it acts on the shell.
func plainStages(src string, stmt *syntax.Stmt, functions map[string]string) (stages []Stage) {
	plain := !strings.Contains(src, "\r") // the parser drops some that bash keeps
	syntax.Walk(stmt, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Stmt:
			plain = plain && !n.Background && !n.Negated
		case *syntax.BinaryCmd:
			plain = plain && n.Op == syntax.Pipe
		case *syntax.CallExpr:
			if plain = plain && len(n.Assigns) == 0 && len(stages) < maxStages; !plain {
				break
			}
			stage := Stage{Text: src[n.Pos().Offset():n.End().Offset()]}
			name, known := literal(n.Args[0])
			if _, defined := functions[name]; known && !defined && !slices.Contains(builtins, name) {
				stage.Args = literals(n.Args)
			} else if n == stmt.Cmd {
				plain = false
			}
			stages = append(stages, stage)
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return nil
	}
	return stages
}

// literals returns the values of words, or nil if bash might expand one.
func literals(words []*syntax.Word) []string {
	values := make([]string, len(words))
	for i, word := range words {
		var known bool
		if values[i], known = literal(word); !known {
			return nil
		}
	}
	return values
}

// literal returns the value of a word that needs nothing but its quotes removed.
func literal(word *syntax.Word) (value string, known bool) {
	if word.Lit() == "[" {
		return "[", true
	}
	for _, part := range word.Parts {
		special := `*?[{~\$`
		if quoted, ok := part.(*syntax.DblQuoted); ok && !quoted.Dollar && len(quoted.Parts) == 0 {
			continue
		} else if ok && !quoted.Dollar && len(quoted.Parts) == 1 {
			part, special = quoted.Parts[0], `\`
		}
		if quoted, ok := part.(*syntax.SglQuoted); ok && !quoted.Dollar {
			value += quoted.Value
		} else if lit, ok := part.(*syntax.Lit); ok && !strings.ContainsAny(lit.Value, special) {
			value += lit.Value
		} else {
			return "", false
		}
	}
	return value, true
}

var (
	// statelessBuiltins change nothing that a session keeps.
	statelessBuiltins = strings.Fields(`: [ break caller continue dirs disown echo exit false help jobs kill pwd
		return test times true type ulimit umask wait`)
	// indirectBuiltins run code that is not in the script's syntax tree.
	indirectBuiltins = strings.Fields(`. alias builtin command enable eval fc source`)

	builtins = slices.Concat(statelessBuiltins, indirectBuiltins, strings.Fields(`bg bind cd compgen complete compopt
		declare exec export fg getopts hash history let local logout mapfile popd printf pushd read readarray readonly
		set shift shopt suspend trap typeset unalias unset`))
)
