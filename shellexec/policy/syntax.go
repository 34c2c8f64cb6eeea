package policy

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// This file holds the two narrower forms of script: the pipeline profile's, and a remote one.

const (
	pipelineStages = "tail, rg, awk, sed, tr, jq, wc, tee, fd, ls, head, sort"
	onlyPipes      = "The pipeline profile allows only plain commands joined by |."
	onePipeline    = "Send one pipeline in each call, such as `rg pattern | sort | head`."
)

// isPipeline reports whether s has the only shape that the pipeline profile
// takes, plain commands joined by pipes, and refuses it if not.
func (j *judge) isPipeline(s *script) bool {
	if len(s.file.Stmts) > 1 {
		j.refuse(show(s.src), DisallowedCmd, "The pipeline profile runs one pipeline, not a list of commands.",
			onePipeline)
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
			if name := baseName(argv.Reader{}.Value(n.Args[0]).Text); piped && (name == "cd" || name == "pwd") {
				j.refuse(show(s.src), DisallowedCmd, quote(name)+" cannot be a stage of a pipeline.",
					"Send "+quote(name)+" alone, in its own call.")
			}
		case syntax.WordPart:
			j.refuse(show(s.src), DisallowedArg, "The pipeline profile expands no variables or substitutions.",
				"Write the value out, and put a literal $ in single quotes.")
		default:
			plain = false
		}
		if redirects {
			j.refuse(show(s.src), Redirect, "The pipeline profile allows no redirections.",
				"Name input files as arguments, and pipe output to `tee FILE` or `tee -a FILE`.")
		} else if !plain {
			j.refuse(show(s.src), DisallowedCmd, onlyPipes, onePipeline)
		}
		return true
	})
	return j.Verdict != Deny
}

// Which shell will run a remote command line is not known. So it may hold only
// syntax that bash, dash and mksh read as the parser does.

const plainSyntax = "Use plain POSIX sh: words, '…' and \"…\" quotes, $NAME, $(…), |, &&, || and ;."

// isPortable reports whether every shell reads s alike, and refuses it if not.
func (j *judge) isPortable(s *script) bool {
	what, instead := unportable(s)
	if what != "" {
		j.refuse("", Unsupported, "The command line has "+what+".", instead)
	}
	return what == ""
}

func differs(what string) string { return what + ", which shells read in different ways" }

var (
	controlCharacter = text.LazyRegexp(`[\x00-\x08\x0b-\x1f\x7f]`)
	// A backslash may end a line only between words.
	splicedLine = text.LazyRegexp(`(^|[^ \t])\\\n|\\[ \t]\\\n|(^|[^\\])(\\\\)*\\$`)
)

// unportable names the first construct that is refused, and what to write instead.
func unportable(s *script) (what, instead string) {
	switch {
	case controlCharacter().MatchString(s.src):
		return differs("a control character"), "Remove it, and end lines with a bare newline."
	case splicedLine().MatchString(s.src),
		strings.Contains(s.src, "\\\n") && (strings.Contains(s.src, "#") || strings.Contains(s.src, "<<")):
		return differs("a backslash at the end of a line"), "Write the command on one line."
	}
	var document *syntax.Word // its text is no word, but its expansions count
	syntax.Walk(s.file, func(n syntax.Node) bool {
		if r, ok := n.(*syntax.Redirect); ok {
			document = r.Hdoc
		}
		if what == "" && n != syntax.Node(document) {
			what, instead = unportableNode(n, s.src)
		}
		return what == ""
	})
	if what == "" {
		posix := syntax.NewParser(syntax.Variant(syntax.LangPOSIX))
		if _, err := posix.Parse(strings.NewReader(s.src), ""); err != nil {
			return differs("syntax beyond POSIX sh"), plainSyntax
		}
	}
	return what, instead
}

func unportableNode(n syntax.Node, src string) (what, instead string) {
	text := func() string { return src[n.Pos().Offset():min(len(src), int(n.End().Offset()))] }
	switch n := n.(type) {
	case *syntax.FuncDecl:
		return "a function, which could stand in for an allowed program", "Write its commands out where they are used."
	case *syntax.Comment:
		if at := n.Hash.Offset(); at > 0 && !strings.ContainsAny(src[at-1:at], " \t\n") {
			return differs("a # that follows a word"), "Quote the #, or leave the comment out."
		}
	case *syntax.Redirect:
		return unportableRedirect(n)
	case *syntax.SglQuoted:
		if n.Dollar {
			return differs("$'…' quoting"), "Use '…' or \"…\"."
		}
	case *syntax.DblQuoted:
		if n.Dollar {
			return differs("$\"…\" quoting"), "Use '…' or \"…\"."
		}
	case *syntax.Word:
		if braceList().MatchString(argv.Unquoted(n)) {
			return differs("a brace expansion"), "Write the words out, or quote the braces."
		}
	case *syntax.CmdSubst:
		switch {
		case n.TempFile, n.ReplyVar:
			return differs("a ${ …; } substitution"), "Use $(…)."
		case n.Backquotes && strings.ContainsAny(text(), "\\'\"#\n"):
			return differs("quotes, escapes or several lines inside backquotes"), "Use $(…)."
		case strings.Contains(text(), "<<"):
			return differs("a here-document inside a substitution"), "Pass the text as a quoted argument."
		}
	case *syntax.ParamExp:
		if n.Exp != nil && strings.ContainsAny(strings.TrimSuffix(strings.TrimPrefix(text(), "${"), "}"),
			"\\'\"`{}()\n") {
			return differs("quotes or brackets inside ${…}"), "Keep the text inside ${…} plain."
		}
	case *syntax.ArithmExp:
		if n.Bracket || !plainArithmetic().MatchString(text()) {
			return "arithmetic on more than numbers, through which a value can run commands", "Write the number out."
		}
	case *syntax.Assign:
		if n.Append || n.Index != nil || n.Array != nil {
			return differs("an array or +="), plainSyntax
		}
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CoprocClause, *syntax.CStyleLoop,
		*syntax.ProcSubst, *syntax.ExtGlob:
		return differs("syntax beyond POSIX sh"), plainSyntax
	case *syntax.ForClause:
		if n.Select || n.Braces {
			return differs("syntax beyond POSIX sh"), plainSyntax
		}
	case *syntax.TimeClause:
		// dash has no such keyword, and the program of that name takes options.
		if n.Stmt != nil && !plainStart().MatchString(src[n.Stmt.Pos().Offset():]) {
			return differs("`time` before more than a program's name"), "Write `time PROGRAM ARGUMENTS`."
		}
	case *syntax.BinaryCmd:
		if n.Op == syntax.PipeAll {
			return differs("|&"), "Write 2>&1 | instead."
		}
	}
	return "", ""
}

var (
	braceList       = text.LazyRegexp(`(?s)\{.*(,|\.\.).*\}`)
	plainArithmetic = text.LazyRegexp(`^\$\(\([-+*/%()\d ]*\)\)$`)
	plainStart      = text.LazyRegexp(`^[\w./]`)
	plainDelimiter  = text.LazyRegexp(`^\w+$`)
)

func unportableRedirect(r *syntax.Redirect) (what, instead string) {
	if r.N != nil && len(r.N.Value) > 1 {
		return differs("a descriptor that is not one digit"), "Use 1 or 2, or put a space before the redirection."
	}
	switch r.Op {
	case syntax.RdrAll, syntax.AppAll:
		return differs("&>"), "Write >/dev/null 2>&1 instead."
	case syntax.WordHdoc:
		return differs("<<<"), "Pipe the text in from echo or printf."
	case syntax.DplIn, syntax.DplOut:
		if fd := r.Word.Lit(); len(fd) != 1 || !strings.ContainsAny(fd, "012-") {
			return "a redirection to a file or to an unknown descriptor",
				"Let the command print its output. `2>&1` and `>/dev/null` are fine."
		}
	case syntax.Hdoc, syntax.DashHdoc:
		if !plainDelimiter().MatchString(argv.Reader{}.Value(r.Word).String()) {
			return differs("a here-document whose delimiter is no plain word"), "Use <<'EOF'."
		}
	}
	return "", ""
}
