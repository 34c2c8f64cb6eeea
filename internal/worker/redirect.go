//go:build unix

package worker

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/bash"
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

// teeOutputs names the files that c will write, if it is tee. With a limit it
// first waits for all of tee's input, so that too much leaves them untouched.
func teeOutputs(c bash.Command, stdin io.Reader, limit int64) ([]bash.Output, error) {
	if name := filepath.Base(c.Args[0]); name != "tee" && name != "gtee" {
		return nil, nil
	}
	names, appending := parseTee(c.Args[1:])
	var outputs []bash.Output
	for _, name := range names {
		path := name
		if !filepath.IsAbs(name) {
			path = c.Dir + "/" + name
		}
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			outputs = append(outputs, bash.Output{Name: name, Append: appending})
		}
	}
	if limit > 0 && len(outputs) > 0 {
		if n, _ := io.CopyN(io.Discard, stdin, limit+1); n > limit { // tee meets any error again
			return nil, &refusedError{Oversize(limit)}
		}
	}
	return outputs, nil
}

// parseTee reads tee's arguments. It returns no files for an option with which
// tee would only print something.
func parseTee(args []string) (files []string, appending bool) {
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		abbreviates := func(option string) bool { return len(name) > 2 && strings.HasPrefix(option, name) }
		switch {
		case arg == "--":
			return append(files, args[i+1:]...), appending
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			files = append(files, arg)
		case abbreviates("--append") && name == arg:
			appending = true
		case abbreviates("--ignore-interrupts"), abbreviates("--output-error"):
		case strings.Trim(arg[1:], "aip") == "":
			appending = appending || strings.Contains(arg, "a")
		default:
			return nil, false
		}
	}
	return files, appending
}
