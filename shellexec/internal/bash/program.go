//go:build unix

package bash

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/format"
)

// A program is parsed source whose words are ready for the library: whatever in
// them must come back to us has been replaced by a call of a hook.
type program struct {
	src, file string
	stmts     []*syntax.Stmt
	hooks     []hook
	special   []string                          // the special variables that it mentions
	operands  map[*syntax.ParamExp]*syntax.Word // as they were before deferOperand
	texts     map[syntax.Node]string            // of commands, taken before their words changed

	setsLocale, setsExtglob, showsCommands bool // as far as its text shows
}

// A hook runs in the middle of an expansion. What it writes takes its place.
type hook func(sh *shell, out io.Writer)

func load(src, file string) (*program, error) {
	tree, err := parse(src, file)
	if err != nil {
		src = Respell(src)
		tree, err = parse(src, file)
	}
	if err != nil {
		return nil, err
	}
	p := newProgram(src, file, tree)
	p.stmts = tree.Stmts
	return p, nil
}

func newProgram(src, file string, tree syntax.Node) *program {
	p := &program{src: src, file: file, texts: map[syntax.Node]string{}, operands: map[*syntax.ParamExp]*syntax.Word{}}
	p.setsLocale, p.setsExtglob = mayChangeLocale(src), strings.Contains(src, "extglob")
	p.showsCommands = strings.Contains(src, "BASH_COMMAND")
	p.prepare(tree)
	return p
}

func (p *program) prepare(root syntax.Node) {
	var path []syntax.Node
	syntax.Walk(root, func(node syntax.Node) bool {
		if node != nil {
			path = append(path, node)
			p.note(node)
			return true
		}
		// Words change on the way up, so that what replaces a part is not walked.
		switch node := path[len(path)-1].(type) {
		case *syntax.Word:
			node.Parts = p.rewrite(node.Parts)
		case *syntax.DblQuoted:
			node.Parts = p.rewrite(node.Parts)
		case *syntax.ParamExp:
			p.deferOperand(node, withinQuotes(path))
		}
		path = path[:len(path)-1]
		return true
	})
}

// withinQuotes reports whether the last node of path is in double quotes or a
// here-document, directly or as the default of an expansion that is.
func withinQuotes(path []syntax.Node) bool {
	for i := len(path) - 2; i >= 0; i-- {
		switch node := path[i].(type) {
		case *syntax.Word:
		case *syntax.ParamExp:
			if !tests(node) {
				return false
			}
		case *syntax.Redirect:
			return node.Hdoc == path[i+1]
		default:
			_, quotes := node.(*syntax.DblQuoted)
			return quotes
		}
	}
	return false
}

func (p *program) note(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.CallExpr, *syntax.DeclClause, *syntax.TestClause, *syntax.LetClause:
		p.texts[node] = p.slice(node)
	case *syntax.ArithmCmd:
		p.texts[node] = p.slice(node)
		mendArithmetic(node.X)
	case *syntax.ArithmExp:
		mendArithmetic(node.X)
	case *syntax.CStyleLoop:
		for _, x := range []syntax.ArithmExpr{node.Init, node.Cond, node.Post} {
			if x != nil {
				p.texts[x] = p.slice(x)
			}
		}
		mendArithmetic(node.Cond)
	case *syntax.FuncDecl:
		p.texts[node] = format.Function(node.Body, p.src)
	case *syntax.Subshell:
		if p.showsCommands {
			p.texts[node] = format.Command(node)
		}
	case *syntax.Stmt:
		if node.Background && node.Cmd != nil {
			p.texts[node] = p.slice(node.Cmd)
		}
	case *syntax.Word:
		if name := node.Lit(); syntax.ValidName(name) {
			p.mention(name) // in arithmetic, a name needs no dollar
		}
	case *syntax.Assign:
		p.texts[node] = p.slice(node)
		node.Index = p.spacedIndex(node.Index)
	case *syntax.ArrayElem:
		node.Index = p.spacedIndex(node.Index)
	case *syntax.WordIter:
		p.texts[node] = p.slices(node.Items)
	case *syntax.CaseClause:
		p.texts[node.Word] = p.slice(node.Word)
	case *syntax.ParamExp:
		node.Index = p.spacedIndex(node.Index)
		if with, ok := slashReplacement(node.Repl); ok {
			node.Repl.Orig, node.Repl.With = quoted("/"), with
		}
		if node.Param != nil && p.mention(node.Param.Value) {
			node.Param.Value = storedAs(node.Param.Value)
		}
	}
}

func (p *program) mention(name string) bool {
	_, ok := specials[name]
	if ok && !slices.Contains(p.special, name) {
		p.special = append(p.special, name)
	}
	return ok
}

func (p *program) slice(node syntax.Node) string { return format.Written(node, p.src) }

func (p *program) slices(words []*syntax.Word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = p.slice(w)
	}
	return strings.Join(texts, " ")
}

func (p *program) rewrite(parts []syntax.WordPart) []syntax.WordPart {
	out := parts[:0:0]
	for _, part := range parts {
		if u := unsupportedNode(part); u != nil {
			out = append(out, p.refusal(u))
			continue
		}
		switch node := part.(type) {
		case *syntax.CmdSubst:
			part = p.hook(func(sh *shell, w io.Writer) { sh.commandSubst(node.Stmts, w) })
		case *syntax.ProcSubst:
			path := p.hook(func(sh *shell, w io.Writer) { sh.processSubst(node, w) })
			part = &syntax.DblQuoted{Parts: []syntax.WordPart{path}}
		case *syntax.ArithmExp:
			if needsPasting(node.X) {
				out = append(out, p.hook(func(sh *shell, _ io.Writer) { sh.setMended(sh.arithmeticText(node.X, " ")) }))
				part = &syntax.ArithmExp{X: word(param(mended))}
			}
		case *syntax.ParamExp:
			if guard := p.localeGuard(node); guard != nil {
				out = append(out, p.hook(guard))
			}
			if mend := p.mendParam(node); mend != nil {
				out = append(out, p.hook(func(sh *shell, _ io.Writer) { sh.applyMend(node, mend) }))
				part = mendedValue(node)
			}
		}
		out = append(out, part)
	}
	return out
}

func (p *program) hook(h hook) *syntax.CmdSubst {
	p.hooks = append(p.hooks, h)
	return &syntax.CmdSubst{Stmts: []*syntax.Stmt{{Cmd: call(cmdHook, strconv.Itoa(len(p.hooks)-1))}}}
}

func (p *program) refusal(u *Unsupported) *syntax.CmdSubst {
	return p.hook(func(sh *shell, _ io.Writer) { sh.refuse(u) })
}

func (sh *shell) runHook(h hook, out io.Writer) {
	if !sh.halted() {
		h(sh, out)
	}
}

// program runs p in this shell. After a failed expansion bash drops the rest of
// the line, and goes on with the next.
func (sh *shell) program(p *program) {
	outer := sh.prog
	sh.prog = p
	if len(p.stmts) == 0 {
		sh.status = 0
	}
	var dropped uint
	for _, st := range p.stmts {
		if st.Pos().Line() == dropped {
			dropped = st.Semicolon.Line()
			continue
		}
		sh.stmt(st)
		if sh.flow == flowAbandon && !sh.options["errexit"] {
			sh.flow, dropped = flowOn, st.Semicolon.Line()
		}
	}
	sh.prog = outer
}
