package format

import (
	"cmp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Function lays out the body of a function as declare -f does. It was parsed from src.
func Function(body *syntax.Stmt, src string) string {
	l := layout{tall: true, src: src}
	l.function(body)
	return l.result(body)
}

// Command lays out a command as in $BASH_COMMAND.
func Command(cmd syntax.Command) string {
	var l layout
	l.command(cmd)
	return l.result(cmd)
}

type layout struct {
	strings.Builder
	tall    bool // each command of a list has its own line
	depth   int
	unknown bool // it met something whose layout it does not know
	src     string

	documents     []*syntax.Redirect // whose text is still to be written
	afterDocument bool               // bash then leaves out the next semicolon of a list
}

// result falls back on the parser's own layout, which means the same.
func (l *layout) result(node syntax.Node) string {
	if l.unknown {
		return source(node)
	}
	return l.String()
}

func source(node syntax.Node) string {
	var b strings.Builder
	_ = syntax.NewPrinter(syntax.Indent(4)).Print(&b, node) // a builder takes any write
	return b.String()
}

func sources(words []*syntax.Word, separator string) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = source(w)
	}
	return strings.Join(texts, separator)
}

func (l *layout) put(texts ...string) { l.WriteString(strings.Join(texts, "")) }

func (l *layout) line(text string) { l.put("\n", strings.Repeat("    ", l.depth), text) }

func (l *layout) function(body *syntax.Stmt) {
	if _, braces := body.Cmd.(*syntax.Block); !braces {
		body = &syntax.Stmt{Cmd: &syntax.Block{Stmts: []*syntax.Stmt{body}}}
	}
	l.stmt(body)
	if len(l.documents) > 0 {
		l.writeDocuments()
	}
}

// list writes statements, and end after the last unless that is a job.
func (l *layout) list(list []*syntax.Stmt, end string) {
	for i, st := range list {
		l.stmt(st)
		switch last := i == len(list)-1; {
		case st.Background && last:
			l.operator(" &", "")
		case st.Background:
			l.operator(" &", " ")
		case last && len(l.documents) > 0:
			l.writeDocuments()
		case last:
			l.put(end)
		case len(l.documents) > 0:
			l.writeDocuments()
			l.line("")
		case l.afterDocument:
			l.afterDocument = false
			l.line("")
		case l.tall:
			l.put(";")
			l.line("")
		default:
			l.put("; ")
		}
	}
}

// operator writes op, the here-documents of the command before it, and then gap.
func (l *layout) operator(op, gap string) {
	if l.put(op); len(l.documents) > 0 {
		l.writeDocuments()
		l.put(" ")
	}
	l.put(gap)
}

func (l *layout) writeDocuments() {
	l.put("\n")
	for _, rd := range l.documents {
		if rd.Hdoc != nil {
			for line := range strings.Lines(documentText(rd.Hdoc)) {
				if rd.Op == syntax.DashHdoc {
					line = strings.TrimLeft(line, "\t")
				}
				l.put(line)
			}
		}
		l.put(unquoted.Replace(source(rd.Word)), "\n")
	}
	l.documents, l.afterDocument = nil, true
}

func documentText(doc *syntax.Word) string {
	var b strings.Builder
	for _, part := range doc.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.WriteString(lit.Value)
		} else {
			b.WriteString(source(part))
		}
	}
	return b.String()
}

// Written returns node as it stands in src, which it was parsed from.
func Written(node syntax.Node, src string) string {
	end := min(int(node.End().Offset()), len(src))
	return src[min(int(node.Pos().Offset()), end):end]
}

var unquoted = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

func (l *layout) indented(list []*syntax.Stmt, end, closing string) {
	if l.depth++; len(list) > 0 {
		l.line("")
	} else {
		l.put("\n")
	}
	l.list(list, end)
	l.depth--
	l.line(closing)
}

func (l *layout) stmt(st *syntax.Stmt) {
	if st.Negated {
		l.put("! ")
	}
	l.command(st.Cmd)
	for i, rd := range st.Redirs {
		if i > 0 || st.Cmd != nil {
			l.put(" ")
		}
		number, gap, target := "", " ", source(rd.Word)
		l.afterDocument = false
		switch rd.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			if gap = ""; unquoted.Replace(target) != target {
				target = "'" + unquoted.Replace(target) + "'"
			}
			l.documents, l.unknown = append(l.documents, rd), l.unknown || !l.tall
		case syntax.DplOut:
			if number, gap = "1", ""; strings.Trim(target, "0123456789-") != "" {
				number = ""
			}
		case syntax.DplIn:
			number, gap = "0", ""
		}
		if rd.N != nil {
			number = rd.N.Value
		}
		l.put(number, rd.Op.String(), gap, target)
	}
}

func (l *layout) command(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.CallExpr, *syntax.DeclClause, *syntax.LetClause, *syntax.TestClause, *syntax.ArithmCmd:
		l.put(source(cmd))
	case *syntax.BinaryCmd:
		l.stmt(cmd.X)
		if cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt {
			l.operator(" "+cmd.Op.String()+" ", "")
		} else {
			l.operator(strings.Replace(" "+cmd.Op.String(), "|&", "2>&1 |", 1), " ")
		}
		l.stmt(cmd.Y)
	case *syntax.Subshell:
		l.put("( ")
		l.list(cmd.Stmts, "")
		l.put(" )")
	case *syntax.Block:
		if l.put("{ "); l.tall {
			l.indented(cmd.Stmts, "", "}")
		} else {
			l.list(cmd.Stmts, ";")
			l.put(" }")
		}
	case *syntax.IfClause:
		l.ifClause(cmd)
	case *syntax.WhileClause:
		l.put(map[bool]string{false: "while ", true: "until "}[cmd.Until])
		l.list(cmd.Cond, ";")
		l.put(" do")
		l.indented(cmd.Do, ";", "done")
	case *syntax.ForClause:
		l.forClause(cmd)
	case *syntax.CaseClause:
		l.put("case ", source(cmd.Word), " in ")
		l.depth++
		for _, item := range cmd.Items {
			l.line(sources(item.Patterns, " | ") + ")")
			l.indented(item.Stmts, "", item.Op.String())
		}
		l.depth--
		l.line("esac")
	case *syntax.TimeClause:
		if l.put("time "); cmd.PosixFormat {
			l.put("-p ")
		}
		if cmd.Stmt != nil {
			l.stmt(cmd.Stmt)
		}
	case *syntax.FuncDecl:
		l.put("function ", cmd.Name.Value, " () ")
		l.line("")
		l.function(cmd.Body)
	default:
		l.unknown = true
	}
}

// ifClause writes elif as an if inside an else.
func (l *layout) ifClause(c *syntax.IfClause) {
	l.put("if ")
	l.list(c.Cond, ";")
	l.put(" then")
	if c.Else == nil {
		l.indented(c.Then, ";", "fi")
		return
	}
	l.indented(c.Then, ";", "else")
	otherwise := c.Else.Then
	if len(c.Else.Cond) > 0 {
		otherwise = []*syntax.Stmt{{Cmd: c.Else}}
	}
	l.indented(otherwise, ";", "fi")
}

func (l *layout) forClause(c *syntax.ForClause) {
	if head, ok := c.Loop.(*syntax.CStyleLoop); ok && l.tall {
		clauses := strings.Split(strings.TrimSuffix(strings.TrimPrefix(Written(head, l.src), "(("), "))"), ";")
		for i, clause := range clauses {
			clauses[i] = cmp.Or(strings.TrimLeft(clause, " \t"), "1")
		}
		l.put("for ((", strings.Join(clauses, "; "), "))")
		l.line("do")
		l.indented(c.Do, ";", "done")
		return
	}
	head, ok := c.Loop.(*syntax.WordIter)
	if !ok || c.Select {
		l.unknown = true
		return
	}
	items := `"$@"`
	if head.InPos.IsValid() {
		items = sources(head.Items, " ")
	}
	l.put("for ", head.Name.Value, " in ", items, ";")
	l.line("do")
	l.indented(c.Do, ";", "done")
}
