package policy

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// streams is what is known of a command's standard input and output.
type streams struct {
	stdin input

	// stdout keeps the size of the largest literal text that is printed. It is
	// nil where the output can reach no file.
	stdout *int
}

type input struct {
	fed     bool       // something may arrive on it
	text    *argv.Word // all of it, from a here-document
	literal int        // how many of its bytes the script spells out
}

// withUnknownStdin runs f with a standard input of unknown content.
func (j *judge) withUnknownStdin(f func()) {
	stdin := j.stdin
	j.stdin = input{fed: true}
	f()
	j.stdin = stdin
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

// copyInput follows literal text through a program that passes its input on.
func (j *judge) copyInput(paths []program.Path) {
	if j.stdout != nil {
		*j.stdout = max(*j.stdout, j.stdin.literal)
	}
	for _, p := range paths {
		if p.Use == program.Saves && !isStream(p.Word) {
			j.LiteralWrite = max(j.LiteralWrite, j.stdin.literal)
		}
	}
}

func (j *judge) statement(s *syntax.Stmt) {
	outer, own := j.shell, j.streams
	call, simple := s.Cmd.(*syntax.CallExpr)
	for _, r := range s.Redirs {
		j.walk(r)
		j.redirect(r, &own)
	}
	if !simple && own.stdin.text != outer.stdin.text {
		own.stdin.text = nil // any command inside may read a part
	}
	if j.streams = own; s.Cmd != nil {
		j.walk(s.Cmd)
	}
	j.streams = outer.streams
	if simple && len(call.Args) == 1 && call.Args[0].Lit() == "exec" {
		j.streams = streams{input{fed: own.stdin.fed}, own.stdout}
	}
	if s.Background {
		j.dir, j.unsure = outer.dir, outer.unsure
	}
}

// redirect judges a redirection, and applies it to a command's streams.
func (j *judge) redirect(r *syntax.Redirect, s *streams) {
	is := func(fd string) bool { return r.N == nil || r.N.Value == fd }
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		if s.stdin = (input{fed: true}); is("0") {
			s.stdin = j.document(r)
		}
		return
	case syntax.RdrIn, syntax.RdrInOut, syntax.DplIn:
		s.stdin = input{fed: true}
	}
	for _, file := range j.fields(nil, r.Word) {
		descriptor := r.Op == syntax.DplIn ||
			r.Op == syntax.DplOut && !file.Open && strings.Trim(file.Text, "0123456789-") == ""
		if !descriptor {
			j.open(file, r.Op != syntax.RdrIn)
		}
		if !descriptor && r.Op != syntax.RdrIn {
			j.noteOutput(file, r.Op == syntax.AppOut || r.Op == syntax.AppAll || r.Op == syntax.RdrInOut)
		}
		if r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut || r.Op == syntax.DplIn || !is("1") {
			continue
		}
		if s.stdout = nil; !descriptor && !isStream(file) {
			s.stdout = &j.LiteralWrite
		}
	}
}

func (j *judge) noteOutput(file argv.Word, appending bool) {
	if !j.noListener || file.Open {
		return
	}
	if path := j.abs(file.Text); path != "" {
		j.Outputs = append(j.Outputs, Output{path, appending})
	}
}

// document returns the input that a here-document or a here-string gives.
func (j *judge) document(r *syntax.Redirect) input {
	if r.Op == syntax.WordHdoc {
		text := j.reader().Value(r.Word)
		return input{true, &text, text.Known() + len("\n")}
	}
	text := j.reader().Document(r)
	return input{true, &text, text.Known()}
}
