package clientconfig

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

// errChanged means that something else wrote to a file after it was read.
var errChanged = errors.New("changed meanwhile; close the client that uses it, and try again")

// Save puts a private copy of the file as it was in backupDir, and returns its
// path. Then it replaces the file in one step, keeping its mode, its owner and
// any symbolic link to it. After an error the file is untouched.
func (f *File) Save(backupDir string) (backup string, err error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	if backup, err = f.backUp(backupDir); err != nil {
		return "", fmt.Errorf("%s: cannot make a backup: %w", f.Path, err)
	}
	if err := f.replaceWith(after.saved); err != nil {
		_ = os.Remove(backup)
		return "", fmt.Errorf("%s: %w", f.Path, err)
	}
	return backup, nil
}

func (f *File) backUp(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A home directory, or a state_dir of the user's choice, may be in a git tree.
	if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return "", err
	}
	name := strings.TrimPrefix(filepath.Base(f.Path), ".") + "." + time.Now().UTC().Format("20060102T150405Z")
	path := filepath.Join(dir, name+"."+rand.Text()[:8]+".bak")
	return path, atomicfile.Write(path, f.saved, atomicfile.Options{Sync: true})
}

func (f *File) replaceWith(data []byte) error {
	target, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	// Clients take no lock that we could share, so look as late as possible.
	unchanged := func() error {
		now, err := readRegular(target)
		if err == nil && !bytes.Equal(now, f.saved) {
			return errChanged
		}
		return err
	}
	err = atomicfile.Write(target, data, atomicfile.Options{Like: info, NeedOwner: true, Sync: true, Before: unchanged})
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write its replacement: %w", err)
	}
	return err
}
