//go:build unix

package worker

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// open opens the file of a redirection. Programs write to the file itself, and
// the server copies what they added when it is closed, so the mirror costs a
// command neither speed nor its view of a real file.
func (sh shell) open(path string, flag int, perm fs.FileMode) (*os.File, func(), error) {
	writing := flag&(os.O_WRONLY|os.O_RDWR) != 0
	if err := sh.enforce(sh.policy.Open(path, writing)); err != nil {
		return nil, nil, err
	}
	target := workspace.Resolve(path)
	rel, inside := workspace.Rel(sh.root, target)
	before, statErr := os.Stat(path)
	if !writing || !inside || statErr == nil && !before.Mode().IsRegular() {
		f, err := os.OpenFile(path, flag, perm)
		return f, nil, err
	}

	// The old content stays until the server has agreed.
	f, err := os.OpenFile(path, flag&^os.O_TRUNC, perm)
	if err != nil {
		return nil, nil, err
	}
	write := Write{Path: rel, Phase: Appending}
	if flag&os.O_TRUNC != 0 || flag&os.O_EXCL != 0 {
		write.Phase = Overwriting
	}
	if err = sh.announce(write, f); err == nil && write.Phase == Overwriting {
		err = f.Truncate(0)
	}
	if err != nil {
		_ = f.Close()
		if errors.Is(statErr, fs.ErrNotExist) {
			_ = os.Remove(target) // at worst an empty file stays, and is recorded
		}
		return nil, nil, err
	}
	// The server notes a failure in the result.
	return f, func() { _ = sh.report(Write{Path: rel, Phase: Written}) }, nil
}

// announce reports a write to f, and lends the server a way to read it back.
func (sh shell) announce(write Write, f *os.File) error {
	reader, err := os.OpenFile(f.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return sh.report(write) // a file may be writable and not readable
	}
	defer func() { _ = reader.Close() }()
	return sh.report(write, reader)
}
