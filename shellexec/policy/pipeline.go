package policy

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

const onePipeline = "Send one pipeline in each call, such as `rg pattern | sort | head`."

func soleStage(name string) bool { return name == "cd" || name == "pwd" }

// isPipeline reports whether s has the only shape that the pipeline profile
// takes, plain commands joined by pipes, and refuses it if not.
func (j *judge) isPipeline(s *script) bool {
	if len(s.file.Stmts) > 1 {
		j.refuse(DisallowedCmd, s.src, "The pipeline profile runs one pipeline, not a list of commands.", onePipeline)
	}
	piped := false
	syntax.Walk(s.file, func(n syntax.Node) bool {
		if j.Verdict == Deny {
			return false
		}
		plain, redirects := true, false
		switch n := n.(type) {
		case nil, *syntax.File, *syntax.Comment, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Stmt:
			plain, redirects = !n.Background && !n.Negated, len(n.Redirs) > 0
		case *syntax.BinaryCmd:
			piped, plain, redirects = true, n.Op == syntax.Pipe, n.Op == syntax.PipeAll
		case *syntax.CallExpr:
			if plain = len(n.Assigns) == 0; !plain {
				break
			}
			if name := baseName(argv.Reader{}.Value(n.Args[0]).Text); piped && soleStage(name) {
				j.refuse(DisallowedCmd, s.src, quote(name)+" cannot be a stage of a pipeline.",
					"Send "+quote(name)+" alone, in its own call.")
			}
		case syntax.WordPart:
			j.refuse(DisallowedArg, s.src, "The pipeline profile expands no variables or substitutions.",
				"Write the value out, and put a literal $ in single quotes.")
		default:
			plain = false
		}
		if redirects {
			j.refuse(Redirect, s.src, "The pipeline profile allows no redirections.",
				"Name input files as arguments, and pipe output to `tee FILE` or `tee -a FILE`.")
		} else if !plain {
			j.refuse(DisallowedCmd, s.src, "The pipeline profile allows only plain commands joined by |.", onePipeline)
		}
		return true
	})
	return j.Verdict != Deny
}
