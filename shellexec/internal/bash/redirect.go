//go:build unix

package bash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

const maxDescriptor = 1023

var openFlags = map[syntax.RedirOperator]int{
	syntax.RdrIn:    os.O_RDONLY,
	syntax.RdrInOut: os.O_RDWR | os.O_CREATE,
	syntax.RdrOut:   os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	syntax.RdrClob:  os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	syntax.RdrAll:   os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	syntax.AppOut:   os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	syntax.AppAll:   os.O_WRONLY | os.O_CREATE | os.O_APPEND,
}

// redirected runs body with the statement's redirections in place.
func (sh *shell) redirected(st *syntax.Stmt, body func()) {
	var saved fd.Table
	// A subshell that ends with this statement must not keep the old files: they
	// may be a pipe whose reader waits for its end.
	if len(st.Redirs) > 0 && st != sh.sole {
		saved = fd.Table{}
	}
	if !sh.redirect(st.Redirs, saved) {
		sh.finish(1)
	} else if !sh.halted() {
		body()
	}
	for n, f := range saved {
		sh.fds.Set(n, f)
	}
}

// redirect applies redirections. It puts what they replace in saved, if not nil.
func (sh *shell) redirect(list []*syntax.Redirect, saved fd.Table) bool {
	set := func(n int, f *fd.File) {
		if _, ok := saved[n]; !ok && saved != nil {
			saved[n] = sh.fds[n].Hold()
		}
		sh.fds.Set(n, f)
	}
	for _, rd := range list {
		if sh.halted() {
			return false
		}
		sh.refresh()
		if err := sh.redirectOne(rd, set); err != nil {
			if !sh.halted() {
				sh.fail(1, "%v", err)
			}
			return false
		}
	}
	return true
}

func (sh *shell) redirectOne(rd *syntax.Redirect, set func(int, *fd.File)) error {
	f, both, err := sh.redirectSource(rd, set)
	if err != nil {
		return err
	}
	n := 1
	if strings.HasPrefix(rd.Op.String(), "<") {
		n = 0
	}
	if rd.N != nil {
		number := rd.N.Value
		if name, ok := strings.CutPrefix(number, "{"); ok { // {name}>file picks a descriptor, and keeps it
			name, set = strings.TrimSuffix(name, "}"), sh.fds.Set
			if f != nil {
				sh.setVar(name, strconv.Itoa(sh.freeDescriptor(10)))
			}
			number = sh.get(name)
		}
		if n, err = strconv.Atoi(number); err != nil || n < 0 || n > maxDescriptor {
			f.Release()
			return fmt.Errorf("%s: %s", rd.N.Value, reason(syscall.EBADF))
		}
	}
	if set(n, f); both {
		set(2, f.Hold())
	}
	return nil
}

func (sh *shell) freeDescriptor(from int) int {
	for sh.fds[from] != nil {
		from++
	}
	return from
}

// redirectSource returns the file that rd refers to, held, or nil for a close.
// both says that it is for stdout and stderr.
func (sh *shell) redirectSource(rd *syntax.Redirect, set func(int, *fd.File)) (f *fd.File, both bool, err error) {
	op := rd.Op
	switch op {
	case syntax.Hdoc, syntax.DashHdoc:
		f, err = sh.feed(sh.document(rd))
		return f, false, err
	case syntax.WordHdoc:
		f, err = sh.feed(sh.literal(rd.Word) + "\n")
		return f, false, err
	}
	words := sh.fields(rd.Word)
	if len(words) != 1 {
		return nil, false, errors.New("ambiguous redirect")
	}
	name := words[0]
	if op == syntax.DplIn || op == syntax.DplOut {
		number, move := strings.CutSuffix(name, "-")
		n, err := strconv.Atoi(number)
		switch {
		case name == "-":
			return nil, false, nil
		case err == nil && sh.fds[n] == nil:
			return nil, false, fmt.Errorf("%d: %s", n, reason(syscall.EBADF))
		case err == nil:
			if f = sh.fds[n].Hold(); move {
				set(n, nil)
			}
			return f, false, nil
		case op == syntax.DplIn || rd.N != nil && rd.N.Value != "1":
			return nil, false, fmt.Errorf("%s: ambiguous redirect", name)
		}
		op = syntax.RdrAll
	}
	flag := openFlags[op]
	if sh.options["noclobber"] && flag&os.O_TRUNC != 0 && op != syntax.RdrClob {
		if info, err := os.Stat(sh.abs(name)); err != nil {
			flag |= os.O_EXCL
		} else if info.Mode().IsRegular() {
			return nil, false, fmt.Errorf("%s: cannot overwrite existing file", name)
		}
	}
	if f, err = sh.open(name, flag); err != nil {
		return nil, false, fmt.Errorf("%s: %s", name, reason(err))
	}
	return f, op == syntax.RdrAll || op == syntax.AppAll, nil
}

// open opens a file for the shell itself.
func (sh *shell) open(name string, flag int) (*fd.File, error) {
	path := sh.abs(name)
	if u := unsupportedPath(path); u != nil {
		sh.refuse(u)
		return nil, u
	}
	if path == "" {
		return nil, syscall.ENOENT
	}
	if n, ok := fd.Named(path); ok {
		if sh.fds[n] == nil {
			return nil, syscall.ENOENT
		}
		if path = sh.reopened(sh.fds[n]); path == "" {
			return sh.fds[n].Hold(), nil
		}
	}

	var (
		f    *os.File
		done func()
		err  error
	)
	open := func() {
		if sh.run.Open == nil || path == os.DevNull {
			f, err = os.OpenFile(path, flag, 0o666)
		} else {
			f, done, err = sh.run.Open(path, flag, 0o666)
		}
	}
	if info, statErr := os.Stat(path); statErr == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		sh.started(0)
		opened := make(chan struct{})
		stop := context.AfterFunc(sh.ctx, func() { unblockFIFO(path, opened) })
		open()
		close(opened)
		stop()
	} else {
		withUmask(sh.umask, open)
	}
	if err != nil {
		if _, ordinary := errors.AsType[*fs.PathError](err); !ordinary {
			sh.run.stop(err)
		}
		return nil, err
	}
	return fd.Own(f, done), nil
}

// reopened returns the path that /dev/fd/N leads to when N is f, or "" if f is to
// be shared. Linux opens a file on disk anew, to truncate it or read it from the
// start. The caller's own files are never opened again.
func (sh *shell) reopened(f *fd.File) string {
	if runtime.GOOS != "linux" || !f.Regular() || f.OS == sh.run.Stdout || f.OS == sh.run.Stderr {
		return ""
	}
	held, _ := f.OS.Stat()
	if named, err := os.Stat(f.OS.Name()); err != nil || !os.SameFile(held, named) {
		return ""
	}
	return f.OS.Name()
}

// unblockFIFO ends the wait of a call that is opening a named pipe, by being its
// other end for a moment.
func unblockFIFO(path string, opened <-chan struct{}) {
	if f, err := os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0); err == nil {
		select {
		case <-opened:
		case <-time.After(killGrace):
		}
		_ = f.Close()
	}
}

// feed returns a pipe from which text can be read.
func (sh *shell) feed(text string) (*fd.File, error) {
	r, w, err := fd.Pipe()
	if err != nil {
		return nil, err
	}
	write := func() {
		_, _ = w.Write([]byte(text)) // the reader need not want it all
		w.Release()
	}
	if len(text) <= 4096 { // fits any pipe
		write()
	} else {
		sh.run.tasks.start(write)
	}
	return r, nil
}

var documentEscapes = strings.NewReplacer(`\\`, `\`, `\$`, `$`, "\\`", "`")

// document expands a here-document.
func (sh *shell) document(rd *syntax.Redirect) string {
	if rd.Hdoc == nil {
		return ""
	}
	verbatim := slices.ContainsFunc(rd.Word.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return !ok || strings.Contains(lit.Value, `\`)
	})
	var body strings.Builder
	lineStart := true
	for i := 0; i < len(rd.Hdoc.Parts) && !sh.halted(); i++ {
		lit, ok := rd.Hdoc.Parts[i].(*syntax.Lit)
		if !ok {
			body.WriteString(sh.literal(word(&syntax.DblQuoted{Parts: rd.Hdoc.Parts[i : i+1]})))
			lineStart = false
			continue
		}
		for line := range strings.Lines(lit.Value) {
			if lineStart && rd.Op == syntax.DashHdoc {
				line = strings.TrimLeft(line, "\t")
			}
			lineStart = strings.HasSuffix(line, "\n")
			if !verbatim {
				line = documentEscapes.Replace(line)
			}
			body.WriteString(line)
		}
	}
	if !rd.ClosePos.IsValid() && !lineStart { // cut short by the end of the script
		body.WriteByte('\n')
	}
	return body.String()
}
