//go:build unix

package worker

import (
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
)

// runWrite writes a file. That happens here, and not in the server, so that the
// kernel holds it to the same paths as a command.
func (sh *shell) runWrite(file *File) Outcome {
	err := sh.writeFile(file)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return Outcome{Refusal: &refused.Decision}
	}
	if err == nil {
		return Outcome{}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // the path in it may be the draft's
	}
	_, _ = fmt.Fprintf(sh.stdio[2], "write_file: %s: %v\n", file.Path, err)
	return Outcome{ExitCode: 1}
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
	case err != nil:
	case old.IsDir():
		err = syscall.EISDIR
	case !old.Mode().IsRegular():
		err = errors.New("not a regular file")
	default:
		err = unix.Access(target, unix.W_OK) // renaming over it would not ask
	}
	if err != nil {
		return err
	}

	announce := func() error {
		rel, inside := workspace.Rel(sh.root, target)
		if !inside {
			return nil
		}
		return sh.report(Write{Path: rel, Append: file.Append})
	}
	if file.Append && old != nil {
		return appendTo(target, file.Content, announce)
	}
	return atomicfile.Write(target, file.Content, atomicfile.Options{Perm: 0o666, Like: old, Before: announce})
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
