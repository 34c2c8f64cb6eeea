// Package clientconfig finds and edits the files in which MCP clients list
// their servers.
//
// These files hold people's secrets and comments, so nothing is ever encoded
// again: an edit replaces a few bytes of an entry's command and args, in a way
// that [File.Unwrap] can reverse from the text alone.
package clientconfig

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/text"
)

// maxFileSize is generous, since Claude Code keeps its history beside its servers.
const maxFileSize = 128 << 20

// A File is a client's config as it was read, and the edits not yet saved.
type File struct {
	Path    string
	Servers []*Server // in the order of the file

	saved    []byte   // what was on disk
	text     string   // UTF-8, without a byte order mark
	format   string   // JSON, TOML or YAML
	projects []string // the directories that Claude Code lists
	edits    []udiff.Edit
}

// Read parses the file at path, which is JSON (comments and trailing commas
// are allowed), TOML or YAML. An error names the file and, if there is one, the line.
func Read(path string) (*File, error) {
	var data []byte
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("not a regular file")
	case info.Size() > maxFileSize:
		err = fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	default:
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return parse(path, data)
}

func parse(path string, data []byte) (*File, error) {
	f := &File{Path: path, saved: data, text: text.Decode(data)}
	if again, err := f.encode(f.text); err != nil || !bytes.Equal(again, data) || strings.Contains(f.text, "\x00") {
		return nil, fmt.Errorf("%s: not UTF-8, and not valid UTF-16 with a byte order mark; save it as UTF-8", path)
	}
	root, err := f.parseTree()
	if err != nil {
		return nil, err
	}
	f.findServers(root)
	return f, nil
}

// encode turns text back into bytes, with the byte order mark that the file had.
func (f *File) encode(text string) ([]byte, error) {
	for mark, enc := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": encoding.Nop,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if bytes.HasPrefix(f.saved, []byte(mark)) {
			return enc.NewEncoder().Bytes([]byte("\ufeff" + text))
		}
	}
	return []byte(text), nil
}

// Changed reports whether there are edits to save.
func (f *File) Changed() bool { return len(f.edits) > 0 }

// edited returns the file as it will read once saved. It fails rather than
// return one in which an entry starts anything but what was meant.
func (f *File) edited() (*File, error) {
	text, applyErr := udiff.Apply(f.text, f.edits)
	data, encodeErr := f.encode(text)
	after, err := parse(f.Path, data)
	same := func(a, b *Server) bool { return a.Name == b.Name && slices.Equal(a.Argv, b.Argv) }
	if cmp.Or(applyErr, encodeErr, err) != nil || !slices.EqualFunc(f.Servers, after.Servers, same) {
		return nil, fmt.Errorf("%s: cannot be edited safely as it is laid out; change command and args by hand", f.Path)
	}
	return after, nil
}

var (
	errChanged = errors.New("changed meanwhile; close the client that uses it, and try again")
	// ErrDamaged is the one error of [File.Save] after which the file is not as it was.
	ErrDamaged = errors.New("only partly written")
)

// Save puts a private copy of the file as it was in backupDir, and returns its path. Then it replaces the file
// in one step, or writes it in place where only that keeps its owner, links and attributes.
func (f *File) Save(backupDir string) (backup string, err error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	name := strings.TrimPrefix(filepath.Base(f.Path), ".") + "." + time.Now().UTC().Format("20060102T150405Z")
	backup = filepath.Join(backupDir, name+"."+rand.Text()[:8]+".bak")
	err = cmp.Or(os.MkdirAll(backupDir, 0o700),
		os.WriteFile(filepath.Join(backupDir, ".gitignore"), []byte("*\n"), 0o600), // state_dir may be in a git tree
		atomicfile.Write(backup, f.saved, atomicfile.Options{Sync: true}))
	if err != nil {
		return "", fmt.Errorf("%s: cannot make a backup: %w", f.Path, err)
	}
	switch err = f.replaceWith(after.saved); {
	case err == nil:
		return backup, nil
	case errors.Is(err, ErrDamaged):
		return "", fmt.Errorf("%s: %w; restore it from %s", f.Path, err, backup)
	}
	_ = os.Remove(backup)
	return "", fmt.Errorf("%s: %w", f.Path, err)
}

func (f *File) replaceWith(data []byte) error {
	target, linkErr := filepath.EvalSymlinks(f.Path)
	info, err := os.Stat(f.Path)
	if err = cmp.Or(linkErr, err); err != nil {
		return err
	}
	// Clients take no lock that we could share, so look as late as possible.
	options := atomicfile.Options{Like: info, Exact: true, Sync: true, Before: f.checkUnchanged}
	if err = atomicfile.Write(target, data, options); errors.Is(err, atomicfile.ErrUnlike) {
		return f.overwrite(data)
	}
	if errors.As(err, new(*fs.PathError)) {
		return fmt.Errorf("cannot write its replacement: %w", err)
	}
	return err
}

// overwrite never empties the file, which a running client would take for no settings. So after a
// failure, such as a full disk, the old content still has its room and is put back.
func (f *File) overwrite(data []byte) error {
	file, err := os.OpenFile(f.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // Sync has told of any error
	write := func(data []byte) error {
		if _, err := file.WriteAt(data, 0); err != nil {
			return err
		}
		return cmp.Or(file.Truncate(int64(len(data))), file.Sync())
	}
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	if err = write(data); err != nil && write(f.saved) != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return err
}

func (f *File) checkUnchanged() error {
	now, err := os.ReadFile(f.Path)
	if err == nil && !bytes.Equal(now, f.saved) {
		return errChanged
	}
	return err
}
