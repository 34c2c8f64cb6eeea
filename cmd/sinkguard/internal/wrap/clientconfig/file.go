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

	"github.com/sinkguard/sinkguard/internal/text"
)

// maxFileSize is generous, since Claude Code keeps its history beside its servers.
const maxFileSize = 128 << 20

// A File is a client's config as it was read, and the edits not yet saved.
type File struct {
	Path    string
	Servers []*Server // in the order of the file

	saved    []byte // what was on disk
	text     string // UTF-8, without a byte order mark
	format   format
	projects []string // the directories that Claude Code lists
	strings  []*node  // every string value
	edits    []udiff.Edit
}

// Read parses the file at path, which is JSON (comments and trailing commas
// are allowed), TOML or YAML. An error names the file and, if there is one, the line.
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
	f := &File{Path: path, saved: data, text: text.Decode(data)}
	if again, err := f.encode(f.text); err != nil || !bytes.Equal(again, data) || strings.Contains(f.text, "\x00") {
		return nil, fmt.Errorf("%s: not UTF-8, and not valid UTF-16 with a byte order mark; save it as UTF-8", path)
	}
	f.format = formatOf(path, f.text)
	root, err := f.parseTree()
	if bad, ok := errors.AsType[*syntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", path, bad.line, bad.problem)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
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

type format int

const (
	jsonFormat format = iota
	tomlFormat
	yamlFormat
)

func formatOf(path, text string) format {
	text = strings.TrimLeft(text, whitespace)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".yaml", extension == ".yml":
		return yamlFormat
	case extension == ".json", extension == ".jsonc":
	case extension == ".toml", !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "/"):
		return tomlFormat
	}
	return jsonFormat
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
