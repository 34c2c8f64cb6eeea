//go:build unix

package bash

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func (sh *shell) stmts(list []*syntax.Stmt) {
	for _, st := range list {
		sh.stmt(st)
	}
}

// finishWith runs list as all that this shell has to do.
func (sh *shell) finishWith(list []*syntax.Stmt) {
	sh.final = finalOf(list)
	sh.stmts(list)
}

// finalOf returns the statement for which bash would not fork, if there is one.
func finalOf(list []*syntax.Stmt) *syntax.Stmt {
	if len(list) == 0 {
		return nil
	}
	st := list[len(list)-1]
	if b, ok := st.Cmd.(*syntax.BinaryCmd); ok && !isPipe(b) && (len(list) == 1 || list[len(list)-2].End().Line() < st.Pos().Line()) {
		st = b.Y
	}
	if st.Negated || len(st.Redirs) > 0 {
		return nil
	}
	return st
}

func (sh *shell) stmt(st *syntax.Stmt) {
	if sh.halted() {
		return
	}
	if st.Background {
		sh.background(st)
		return
	}
	sh.foreground(st)
	sh.pendingTraps()
}

func (sh *shell) foreground(st *syntax.Stmt) {
	if sh.prog.file != evaluated {
		sh.line = st.Pos().Line()
	}
	if text, ok := sh.prog.texts[st.Cmd]; ok && sh.runningTrap == "" {
		sh.command = text
	}
	if st.Negated {
		sh.tested++
	}
	mark := len(sh.temporary)
	_, watched := sh.traps["ERR"] // a trap that the command itself sets is not for it
	whole := sh.perform(st)
	sh.followKeys()
	for _, n := range sh.temporary[mark:] {
		sh.fds.Set(n, nil)
	}
	sh.temporary = sh.temporary[:mark]
	if whole {
		if !isPipe(st.Cmd) {
			sh.pipeStatus = []int{sh.status}
		}
		sh.checkFailure(watched)
	}
	if st.Negated {
		if sh.tested--; !sh.halted() && !st.Background {
			sh.status = boolStatus(sh.status != 0)
		}
	}
}

// perform runs a statement. It reports whether the status is the statement's own,
// and so subject to errexit, rather than that of a command inside it.
func (sh *shell) perform(st *syntax.Stmt) bool {
	switch cmd := st.Cmd.(type) {
	case nil:
		sh.simple(st, &syntax.CallExpr{})
		return true
	case *syntax.CallExpr:
		sh.simple(st, cmd)
		return true
	case *syntax.DeclClause:
		sh.declClause(st, cmd)
		return true
	}
	if !isPipe(st.Cmd) {
		sh.started(0)
	}
	whole := true
	sh.redirected(st, func() { whole = sh.compound(st) })
	return whole
}

func (sh *shell) compound(st *syntax.Stmt) (whole bool) {
	switch cmd := st.Cmd.(type) {
	case *syntax.Block:
		sh.stmts(cmd.Stmts)
	case *syntax.Subshell:
		if st == sh.sole {
			sh.finishWith(cmd.Stmts)
			return false
		}
		sub := sh.fork()
		sh.status = sub.live(func() { sub.finishWith(cmd.Stmts) })
		return true
	case *syntax.BinaryCmd:
		if isPipe(cmd) {
			sh.pipeline(cmd)
			return true
		}
		if sh.holds(cmd.X) == (cmd.Op == syntax.AndStmt) {
			sh.stmt(cmd.Y)
		}
	case *syntax.IfClause:
		sh.ifClause(cmd)
	case *syntax.WhileClause:
		sh.loop(cmd.Do, func() bool { return sh.holds(cmd.Cond...) != cmd.Until })
	case *syntax.ForClause:
		sh.forClause(cmd)
	case *syntax.CaseClause:
		sh.caseClause(cmd)
	case *syntax.FuncDecl:
		if u := unsupportedNode(cmd); u != nil {
			sh.refuse(u)
		}
		name := cmd.Name.Value
		sh.funcs[name] = function{body: cmd.Body, prog: sh.prog, text: sh.prog.texts[cmd], exported: sh.funcs[name].exported}
		sh.status = 0
	case *syntax.TimeClause:
		sh.timeClause(cmd)
	case *syntax.TestClause:
		sh.refresh()
		sh.finish(sh.conditional(cmd.X))
		return true
	case *syntax.ArithmCmd:
		sh.refresh()
		sh.traceArithmetic(strings.TrimSuffix(strings.TrimPrefix(sh.prog.texts[cmd], "(("), "))"))
		n, _ := sh.arithmetic(cmd.X)
		sh.finish(boolStatus(n != 0))
		return true
	case *syntax.LetClause:
		sh.trace(sh.prog.texts[cmd])
		sh.refresh()
		sh.finish(sh.letClause(cmd))
		return true
	default:
		u := unsupportedNode(cmd)
		if u == nil {
			u = &Unsupported{fmt.Sprintf("the syntax at %s", cmd.Pos()), useBash}
		}
		sh.refuse(u)
	}
	return false
}

// finish sets the status, unless an exit or a failed expansion already has.
func (sh *shell) finish(status int) {
	if sh.flow < flowAbandon {
		sh.status = status & 0xff
	}
}

func boolStatus(ok bool) int {
	if ok {
		return 0
	}
	return 1
}

// checkFailure applies the ERR trap and errexit to the command that just ended.
func (sh *shell) checkFailure(watched bool) {
	if sh.status == 0 || sh.tested > 0 || sh.halted() {
		return
	}
	if watched {
		sh.trap("ERR")
	}
	if sh.options["errexit"] && !sh.halted() {
		sh.exit(sh.status)
	}
}

// holds runs a condition.
func (sh *shell) holds(cond ...*syntax.Stmt) bool {
	sh.tested++
	sh.stmts(cond)
	sh.tested--
	return sh.status == 0
}

func (sh *shell) ifClause(c *syntax.IfClause) {
	for ; c != nil && !sh.halted(); c = c.Else {
		if len(c.Cond) == 0 || sh.holds(c.Cond...) {
			sh.stmts(c.Then)
			return
		}
	}
	if !sh.halted() {
		sh.status = 0
	}
}

// loop runs body for as long as more says.
func (sh *shell) loop(body []*syntax.Stmt, more func() bool) {
	sh.loops++
	status := 0
	for !sh.halted() {
		if !more() && !sh.halted() {
			break
		}
		sh.stmts(body)
		status = sh.status
		if sh.flow == flowBreak || sh.flow == flowContinue {
			if sh.levels--; sh.levels > 0 {
				break
			}
			leave := sh.flow == flowBreak
			if sh.flow = flowOn; leave {
				break
			}
		}
	}
	sh.loops--
	if !sh.halted() {
		sh.status = status
	}
}

func (sh *shell) forClause(c *syntax.ForClause) {
	if u := unsupportedNode(c); u != nil {
		sh.refuse(u)
		return
	}
	failed := false
	switch head := c.Loop.(type) {
	case *syntax.WordIter:
		if sh.vars.Get(head.Name.Value).Kind == expand.NameRef {
			sh.refuse(&Unsupported{"a name reference as the variable of a for loop", "use declare -n inside the loop"})
		}
		items, written := sh.lib.Params, `"$@"`
		if head.InPos.IsValid() {
			sh.refresh()
			items, written = sh.fields(head.Items...), sh.prog.texts[head]
		}
		i, line := -1, "for "+head.Name.Value+" in "+written
		sh.loop(c.Do, func() bool {
			if i++; i == len(items) {
				return false
			}
			sh.trace(line)
			failed = !sh.setVar(head.Name.Value, items[i])
			return !failed
		})
	case *syntax.CStyleLoop:
		eval := func(x syntax.ArithmExpr) bool {
			if x == nil || failed {
				return !failed
			}
			sh.refresh()
			sh.traceArithmetic(sh.prog.texts[x])
			n, ok := sh.arithmetic(x)
			failed = !ok
			return n != 0
		}
		advance := head.Init
		sh.loop(c.Do, func() bool {
			eval(advance)
			advance = head.Post
			return eval(head.Cond)
		})
	}
	if failed {
		sh.finish(1)
	}
}

func (sh *shell) caseClause(c *syntax.CaseClause) {
	sh.refresh()
	sh.trace("case " + sh.prog.texts[c.Word] + " in")
	subject := sh.literal(c.Word)
	ran, fall := false, false
	for _, item := range c.Items {
		matched := fall
		for _, pattern := range item.Patterns {
			matched = matched || !sh.halted() && sh.matches(subject, pattern)
		}
		if !matched {
			continue
		}
		sh.stmts(item.Stmts)
		ran, fall = len(item.Stmts) > 0, item.Op == syntax.Fallthrough
		if !fall && item.Op != syntax.Resume {
			break
		}
	}
	if !ran && !sh.halted() {
		sh.status = 0
	}
}
