//go:build unix

package worker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/edit"
)

// runWrite writes a file. That happens here, and not in the server, so that the
// kernel holds it to the same paths as a command.
func (sh *shell) runWrite(file *File) Outcome {
	tool, write := "write_file", sh.writeFile
	if file.Edit.Old != "" {
		tool, write = "edit_file", sh.editFile
	}
	err := write(file)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return Outcome{Refusal: &refused.Decision, Reusable: true}
	}
	if err == nil {
		return Outcome{Reusable: true}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // the path in it may be the draft's
	}
	_, _ = fmt.Fprintf(sh.stdio[2], "%s: %s: %v\n", tool, file.Path, err)
	return Outcome{ExitCode: 1, Reusable: true}
}

func (sh *shell) writeFile(file *File) (err error) {
	target := workspace.Resolve(file.Path)
	old, err := os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		var made []string
		made, err = makeParents(target)
		defer func() {
			for i := 0; err != nil && i < len(made); i++ {
				_ = os.Remove(made[i]) // one that is no longer empty is someone's
			}
		}()
	case err == nil:
		err = replaceable(target, old)
	}
	if err != nil {
		return err
	}

	announce := func() error { return sh.announce(target, Write{Append: file.Append}) }
	if file.Append && old != nil {
		return appendTo(target, file.Content, announce)
	}
	return replace(target, file.Content, old, announce)
}

// replace gives the file at path new content in one step, once before has returned nil. Where
// only the file may be written and not its directory, it writes in place.
func replace(path string, content []byte, old fs.FileInfo, before func() error) error {
	drafted := false
	err := atomicfile.Write(path, content, atomicfile.Options{Perm: 0o666, Like: old, Before: func() error {
		drafted = true
		return before()
	}})
	if drafted || old == nil || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	previous, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := before(); err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0); err != nil {
		return errors.Join(err, os.WriteFile(path, previous, 0))
	}
	return nil
}

// editFile replaces text in a file, and prints the difference.
func (sh *shell) editFile(file *File) error {
	target := workspace.Resolve(file.Path)
	old, err := os.Stat(target)
	if err != nil {
		return err
	}
	if err := replaceable(target, old); err != nil {
		return err
	}
	if old.Size() > edit.MaxSize {
		return errors.New("it is over 60 MiB; use a program such as sed")
	}
	content, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	name, inside := workspace.Rel(sh.Root, target)
	if !inside {
		name = target
	}
	edited, report, err := file.Edit.Apply(name, string(content))
	if err != nil {
		return err
	}
	data := []byte(edited)
	err = replace(target, data, old, func() error {
		if err := sh.announce(target, Write{Edited: data}); err != nil {
			return err
		}
		if now, err := os.ReadFile(target); err != nil || !bytes.Equal(now, content) {
			return errors.New("something else changed it meanwhile, so it was left as it is; send the edit again")
		}
		return nil
	})
	if err == nil {
		_, err = io.WriteString(sh.stdio[1], report)
	}
	return err
}

func replaceable(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return syscall.EISDIR
	case !info.Mode().IsRegular():
		return errors.New("not a regular file")
	}
	return unix.Access(path, unix.W_OK) // renaming over it would not ask
}

// announce tells the server of a write to target, if that is in the workspace. The worker
// cannot keep the mirror itself: it has no more access than commands do.
func (sh *shell) announce(target string, w Write) error {
	var inside bool
	if w.Path, inside = workspace.Rel(sh.Root, target); !inside {
		return nil
	}
	if err := sh.conn.Send(reply{Write: &w}); err != nil {
		return err
	}
	answer, _, err := sh.conn.Recv()
	if answer.Refusal != nil {
		return &refusedError{*answer.Refusal}
	}
	return err
}

// makeParents makes the missing directories above path, and lists them, deepest first.
func makeParents(path string) (made []string, err error) {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return made, os.MkdirAll(filepath.Dir(path), 0o777)
		}
		made = append(made, dir)
	}
}

// appendTo adds to the file itself, which a program may be following, and takes
// back a write that did not fit.
func appendTo(path string, content []byte, announce func() error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if err = announce(); err == nil {
		var n int
		if n, err = f.Write(content); err != nil && n > 0 {
			end, seekErr := f.Seek(0, io.SeekCurrent)
			if seekErr == nil {
				err = errors.Join(err, f.Truncate(end-int64(n)))
			}
		}
	}
	return cmp.Or(err, f.Close())
}
