//go:build unix

package bash

import (
	"bytes"
	"context"
	"io"
	"os"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

// holdOutputs opens the files that the Outputs hook names for a program. It is
// false if the script must stop. Call release either way, once the program has ended.
func (sh *shell) holdOutputs(cmd Command) (release func(), ok bool) {
	if sh.run.Outputs == nil {
		return func() {}, true
	}
	var taken bytes.Buffer
	outputs, err := sh.run.Outputs(cmd, io.TeeReader(sh.fds[0].Reader(sh.ctx), &taken))
	giveBack := func() {}
	if err == nil && taken.Len() > 0 {
		giveBack, err = sh.prependInput(&taken)
	}
	if err != nil {
		sh.run.stop(err)
		return func() {}, false
	}
	var held []*fd.File
	for _, output := range outputs {
		flag := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
		if output.Append {
			flag ^= os.O_TRUNC | os.O_APPEND
		}
		if sh.halted() {
			break
		}
		if f, err := sh.open(output.Name, flag); err == nil { // the program reports a failure in its own words
			held = append(held, f)
		}
	}
	return func() {
		giveBack()
		for _, f := range held {
			f.Release()
		}
	}, !sh.halted()
}

// prependInput makes stdin give first what was taken from it, until undo.
func (sh *shell) prependInput(taken io.Reader) (undo func(), err error) {
	r, w, err := fd.Pipe()
	if err != nil {
		return nil, err
	}
	original, source := sh.fds[0].Hold(), sh.fds[0].Hold()
	ctx, cancel := context.WithCancel(sh.ctx)
	sh.fds.Set(0, r)
	sh.run.tasks.start(func() {
		defer source.Release()
		defer w.Release()
		_, _ = io.Copy(w, io.MultiReader(taken, source.Reader(ctx))) // it ends with the input, or with the program
	})
	return func() {
		cancel()
		sh.fds.Set(0, original)
	}, nil
}
