package policy

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

func (j *judge) script(s *script) {
	j.begin(s)
	declared := 0
	for i, stmt := range s.file.Stmts {
		// Functions that are declared in a row may call each other.
		for declared = max(declared, i); declared < len(s.file.Stmts) && !s.unsets; declared++ {
			next := s.file.Stmts[declared]
			fn, ok := next.Cmd.(*syntax.FuncDecl)
			if !ok || fn.Name == nil || next.Background || len(next.Redirs) > 0 {
				break
			}
			put(&j.functions, fn.Name.Value, true)
		}
		j.list(stmt)
	}
}

// begin notes what holds for the whole of s.
func (j *judge) begin(s *script) {
	if s.ambiguity != "" && !j.strictRemote() {
		j.mayHideCommand(show(s.src), "bash may read "+s.ambiguity+" differently from the policy's parser")
	}
	j.mayDeclare(s.functions)
}

func (j *judge) list(stmts ...*syntax.Stmt) {
	for _, stmt := range stmts {
		if j.walk(stmt); j.unsure {
			j.dir, j.unsure = "", false
		}
	}
}

// subshell judges statements whose change of directory does not last.
func (j *judge) subshell(stmts ...*syntax.Stmt) {
	dir, unsure := j.dir, j.unsure
	j.unsure = false
	j.list(stmts...)
	j.dir, j.unsure = dir, unsure
}

// branch judges statements that may or may not run.
func (j *judge) branch(stmts ...*syntax.Stmt) {
	dir := j.dir
	j.conditional = true
	if j.list(stmts...); j.dir != dir {
		j.dir = ""
	}
}

// loop judges statements that may run many times.
func (j *judge) loop(stmts []*syntax.Stmt) {
	dir := j.dir
	j.unordered = true
	if j.branch(stmts...); j.dir != dir && j.noRecheck && (j.noListener || j.mode == Unconfined) {
		// Later turns start in an unknown directory. Only what that changes is listed.
		first := j.Commands
		j.branch(stmts...)
		later := slices.DeleteFunc(j.Commands[len(first):], func(p Part) bool { return slices.Contains(first, p) })
		j.Commands = j.Commands[:len(first)+len(later)]
	}
}

// aside runs f for commands that run at another time, with an input of unknown content.
func (j *judge) aside(f func()) {
	outer := j.flow
	j.unordered, j.stdin = true, input{fed: true}
	f()
	j.flow = outer
}

// captured judges a subshell whose output goes to another command, and returns
// the size of the largest literal text in that output.
func (j *judge) captured(stmts ...*syntax.Stmt) (size int) {
	stdout := j.stdout
	j.stdout = &size
	j.subshell(stmts...)
	j.stdout = stdout
	return size
}

func (j *judge) walk(n syntax.Node) { syntax.Walk(n, j.visit) }

// visit judges one node, and reports whether its children are still to be visited.
func (j *judge) visit(n syntax.Node) bool {
	if j.budget < 0 {
		return false
	}
	switch n := n.(type) {
	case *syntax.Stmt:
		j.statement(n)
	case *syntax.CallExpr:
		j.call(n)
	case *syntax.DeclClause:
		j.declaration(n)
	case *syntax.BinaryCmd:
		j.binary(n)
	case *syntax.Block:
		j.list(n.Stmts...)
	case *syntax.Subshell:
		j.subshell(n.Stmts...)
	case *syntax.CmdSubst:
		j.captured(n.Stmts...)
	case *syntax.ProcSubst:
		j.aside(func() { j.captured(n.Stmts...) })
	case *syntax.IfClause:
		for ; n != nil; n = n.Else {
			j.branch(n.Cond...)
			j.branch(n.Then...)
		}
	case *syntax.WhileClause:
		j.loop(slices.Concat(n.Cond, n.Do))
	case *syntax.ForClause:
		j.walk(n.Loop)
		j.loop(n.Do)
	case *syntax.CaseItem:
		for _, w := range n.Patterns {
			j.walk(w)
		}
		j.branch(n.Stmts...)
	case *syntax.FuncDecl:
		j.function(n)
	case *syntax.CoprocClause:
		if n.Name != nil {
			j.walk(n.Name)
		}
		j.aside(func() { j.subshell(n.Stmt) })
	case *syntax.TimeClause:
		j.timed = true
		return true
	case *syntax.WordIter:
		j.assign(n.Name.Value, argv.Word{Open: true, Final: j.noRecheck})
		return true
	case *syntax.ParamExp:
		j.parameter(n)
		return true
	case *syntax.UnaryTest:
		j.changes = j.changes || n.Op == syntax.TsWrite // a read-only grant would change the answer
		return true
	case *syntax.SglQuoted:
		j.subscript(n.Value)
	case *syntax.Lit:
		j.subscript(n.Value)
	case *syntax.ExtGlob:
		// The parser keeps the pattern as text, and bash expands it.
		if hasSubstitution(n.Pattern.Value) {
			j.cannotFollow(show(n.Pattern.Value), "a pattern holds a substitution")
		}
	case nil, *syntax.Comment, *syntax.Word, *syntax.DblQuoted, *syntax.Assign, *syntax.ArrayExpr, *syntax.ArrayElem,
		*syntax.Redirect, *syntax.CaseClause, *syntax.CStyleLoop, *syntax.LetClause,
		*syntax.ArithmExp, *syntax.ArithmCmd, *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.ParenArithm,
		*syntax.TestClause, *syntax.BinaryTest, *syntax.ParenTest:
		return true
	default:
		j.refuse("", Unsupported, fmt.Sprintf("The policy cannot judge a construct of type %T.", n),
			"Rewrite it with plain commands.")
	}
	return false
}

func (j *judge) statement(s *syntax.Stmt) {
	outer := j.shell
	j.unordered = j.unordered || s.Background
	own := j.flow
	call, simple := s.Cmd.(*syntax.CallExpr)
	for _, r := range s.Redirs {
		j.walk(r)
		j.redirect(r, &own)
	}
	if !simple && own.stdin.text != outer.stdin.text {
		own.stdin.text = nil // any command inside may read a part
	}
	if j.flow = own; s.Cmd != nil {
		j.walk(s.Cmd)
	}
	if j.flow = outer.flow; simple && len(call.Args) == 1 && call.Args[0].Lit() == "exec" {
		j.stdin, j.stdout = input{fed: own.stdin.fed}, own.stdout
	}
	if s.Background {
		j.dir, j.unsure = outer.dir, outer.unsure
	} else if s.Negated && j.dir != outer.dir {
		j.dir = ""
	}
}

// redirect judges a redirection, and applies it to a command's streams.
func (j *judge) redirect(r *syntax.Redirect, s *flow) {
	is := func(fd string) bool { return r.N == nil || r.N.Value == fd }
	document := r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc
	reads := r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut || r.Op == syntax.DplIn
	if document || reads {
		s.stdin = input{fed: true}
	}
	switch {
	case r.Op == syntax.WordHdoc && is("0"):
		word := j.reader().Value(r.Word)
		s.stdin = input{true, &word, word.Known() + len("\n")}
	case document && is("0"):
		word := j.reader().Document(r)
		s.stdin = input{true, &word, word.Known()}
	case !document:
		for _, file := range j.fields(nil, r.Word) {
			descriptor := r.Op == syntax.DplIn ||
				r.Op == syntax.DplOut && !file.Open && strings.Trim(file.Text, "0123456789-") == ""
			if r.Op == syntax.RdrIn {
				j.open(file, false)
			} else if !descriptor {
				j.save(file, r.Op == syntax.AppOut || r.Op == syntax.AppAll || r.Op == syntax.RdrInOut)
			}
			if !reads && is("1") {
				if s.stdout = nil; !descriptor && !isStream(file) {
					s.stdout = &j.LiteralWrite
				}
			}
		}
	}
}

func (j *judge) binary(b *syntax.BinaryCmd) {
	if b.Op == syntax.Pipe || b.Op == syntax.PipeAll {
		unordered := j.unordered
		j.unordered = true
		size := j.captured(b.X)
		j.unordered, j.stdin = unordered, input{fed: true, literal: size}
		j.subshell(b.Y)
		return
	}
	start := j.dir
	j.walk(b.X)
	left := j.dir
	if j.conditional = true; b.Op == syntax.AndStmt {
		j.walk(b.Y)
		j.unsure = j.unsure || j.dir != left
		return
	}
	// After "cd dir || exit" the directory is dir, but the right side runs elsewhere.
	if left != start {
		j.dir = ""
	}
	before := j.dir
	if j.walk(b.Y); j.dir == before && !j.unsure {
		j.dir = left
	} else {
		j.dir = ""
	}
}

func (j *judge) call(c *syntax.CallExpr) {
	for _, a := range c.Assigns {
		j.walk(a)
		j.assign(a.Name.Value, j.assigned(a))
	}
	words := make([]argv.Word, 0, len(c.Args))
	for _, w := range c.Args {
		j.walk(w)
		words = j.fields(words, w)
	}
	if len(words) == 0 {
		return
	}
	if j.timed && strings.HasPrefix(words[0].Text, "-") {
		// In "time -v COMMAND" the parser takes the option for the command, which other shells do not.
		j.command(call{words: append(argv.Literal("time"), words...)})
	}
	j.command(call{words: words, direct: true})
}

// assigned returns what is known of a variable's value after a.
func (j *judge) assigned(a *syntax.Assign) argv.Word {
	if a.Append || a.Array != nil {
		return argv.Word{Open: true, Final: j.noRecheck}
	}
	return j.reader().Value(a.Value)
}

// declaration judges export, declare and their kin as the commands that they are.
func (j *judge) declaration(d *syntax.DeclClause) {
	words := argv.Literal(d.Variant.Value)
	for _, a := range slices.Concat(d.Assigns, d.Args) {
		switch j.walk(a); {
		case a.Name == nil:
			words = j.fields(words, a.Value)
		case a.Naked:
			words = append(words, argv.Word{Text: a.Name.Value})
		default:
			w := j.assigned(a)
			w.Text = a.Name.Value + "=" + w.Text
			words = append(words, w)
		}
	}
	j.command(call{words: words})
}

func (j *judge) parameter(p *syntax.ParamExp) {
	if p.Exp == nil || p.Param == nil {
		return
	}
	switch op := p.Exp.Op; {
	case op == syntax.AssignUnset, op == syntax.AssignUnsetOrNull:
		j.assign(p.Param.Value, j.reader().Value(p.Exp.Word))
	case op == syntax.OtherParamOps && j.reader().Value(p.Exp.Word).CouldBe("P"):
		j.mayHideCommand("${"+show(p.Param.Value)+"@P}", "it expands a value as a prompt")
	}
}

// subscript looks for text such as 'a[$(cmd)]', which bash itself runs if the
// text is ever used as a number or a name.
func (j *judge) subscript(s string) {
	if hasSubstitution(s) && !strings.HasPrefix(s, "[ ") && !strings.HasPrefix(s, "[[ ") &&
		activeSubscript().MatchString(s) {
		j.mayHideCommand(show(s), "bash runs a substitution inside an array subscript")
	}
}

var activeSubscript = text.LazyRegexp(`(^|\w)\[[^]]*(\$\(|\x60)`)
