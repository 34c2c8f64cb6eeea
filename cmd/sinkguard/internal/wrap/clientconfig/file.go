// Package clientconfig finds and edits the files in which MCP clients list
// their servers.
//
// These files hold people's secrets and comments, so nothing is ever encoded
// again: an edit replaces a few bytes of an entry's command and args, in a way
// that [File.Unwrap] can reverse from the text alone.
package clientconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// maxFileSize is generous, since Claude Code keeps its history beside its servers.
const maxFileSize = 128 << 20

// A File is a client's config as it was read, and the edits not yet saved.
type File struct {
	Path    string
	Servers []*Server // in the order of the file

	saved    []byte            // what was on disk
	encoding encoding.Encoding // turns text back into saved
	text     string            // UTF-8, without a byte order mark
	isTOML   bool
	strings  []*node // every string value
	edits    []udiff.Edit
}

// Read parses the file at path, which is JSON (comments and trailing commas
// are allowed) or TOML. An error names the file and, if there is one, the line.
func Read(path string) (*File, error) {
	data, err := readRegular(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parse(path, data)
}

func readRegular(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	}
	return os.ReadFile(path)
}

func parse(path string, data []byte) (*File, error) {
	f := &File{Path: path, saved: data}
	if !f.decode() {
		return nil, fmt.Errorf("%s: not valid UTF-16; save it as UTF-8", path)
	}
	f.isTOML = looksLikeTOML(path, f.text)
	root, err := f.parseTree()
	if bad, ok := errors.AsType[*syntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", path, bad.line, bad.problem)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.findServers(root)
	return f, nil
}

// decode sets text and encoding, and reports whether they give back the same bytes.
func (f *File) decode() bool {
	f.encoding = encoding.Nop
	switch head := string(f.saved[:min(2, len(f.saved))]); {
	case head == "\xff\xfe":
		f.encoding = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	case head == "\xfe\xff":
		f.encoding = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)
	case strings.IndexByte(head, 0) == 1:
		f.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.IndexByte(head, 0) == 0:
		f.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	text, err := f.encoding.NewDecoder().String(string(f.saved))
	if err != nil {
		return false
	}
	if f.encoding == encoding.Nop {
		text = strings.TrimPrefix(text, utf8BOM)
	}
	f.text = text
	again, err := f.encode(text)
	return err == nil && bytes.Equal(again, f.saved)
}

const utf8BOM = "\xef\xbb\xbf"

func (f *File) encode(text string) ([]byte, error) {
	if bytes.HasPrefix(f.saved, []byte(utf8BOM)) {
		text = utf8BOM + text
	}
	return f.encoding.NewEncoder().Bytes([]byte(text))
}

func looksLikeTOML(path, text string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".toml":
		return true
	case ".json", ".jsonc":
		return false
	}
	text = strings.TrimLeft(text, whitespace)
	return !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "/")
}

// Changed reports whether there are edits to save.
func (f *File) Changed() bool { return len(f.edits) > 0 }

// edited returns the file as it will read once saved. It fails rather than
// return one in which an entry starts anything but what was meant.
func (f *File) edited() (*File, error) {
	text, err := udiff.Apply(f.text, f.edits)
	if err != nil {
		return nil, err
	}
	data, err := f.encode(text)
	if err != nil {
		return nil, err
	}
	after, err := parse(f.Path, data)
	if err != nil || !sameCommands(f.Servers, after.Servers) {
		return nil, fmt.Errorf("%s: cannot be edited safely as it is laid out; change command and args by hand", f.Path)
	}
	return after, nil
}
