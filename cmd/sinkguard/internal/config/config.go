// Package config reads sinkguard's configuration file.
//
// Reading is strict: what a file cannot mean is an [*Error] with its line and the
// likely fix. To add a key, add a field with a yaml tag; the checks follow from
// the field's type.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/sink"
)

// currentVersion is the one format version that Load reads.
const currentVersion = 1

// File is a loaded configuration.
type File struct {
	Version  int               `yaml:"version"`
	StateDir string            `yaml:"state_dir"` // absolute once loaded; it may not exist yet
	Audit    Audit             `yaml:"audit"`
	Guard    sink.Config       `yaml:"guard"`
	Shell    Shell             `yaml:"shell"`
	Proxy    Proxy             `yaml:"proxy"`
	Servers  map[string]Server `yaml:"servers"`

	// Path is the absolute path of the file, or "" if there was none.
	Path string `yaml:"-"`
	// Warnings are for the user, about things that do not stop start-up.
	Warnings []string `yaml:"-"`

	lines map[string]int // by key path
	tree  *yaml.Node
}

// Audit is the audit section.
type Audit struct {
	MaxSize size `yaml:"max_size"` // 0 if not set
}

// Proxy is the proxy section.
type Proxy struct {
	// ShellReplaces names the upstream tools that the executor answers instead.
	ShellReplaces []string     `yaml:"shell_replaces"`
	Tools         proxy.Filter `yaml:"tools"`
	// WatchWith is the source of what --watch sees.
	WatchWith string `yaml:"watch_with"`
	// Confine is what a server started with --confine may reach.
	Confine proxy.Confinement `yaml:"confine"`
}

// Server is the section for one server.
type Server struct {
	Guard sink.Config `yaml:"guard"`
	Proxy Proxy       `yaml:"proxy"`

	fault error // why the section cannot be used
}

// Err returns the fault that keeps the section from being used, or nil.
func (s Server) Err() error { return s.fault }

// An Error is a fault in a config file.
type Error struct {
	Path string // the file, or "" for the defaults
	Line int    // from 1, or 0 for the file as a whole
	Key  string // such as shell.deny[2], or "" for a fault in syntax
	Err  error
}

func (e *Error) Error() string {
	parts := []string{e.Path, e.Key, e.Err.Error()}
	if e.Line > 0 {
		parts[0] += fmt.Sprint(":", e.Line)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func (e *Error) Unwrap() error { return e.Err }

// ErrorAt places err, found after loading, at a key such as shell.deny[2] or
// servers.github.guard.mode. If the file lacks that key, the line is that of the
// closest key above it.
func (f *File) ErrorAt(key string, err error) error {
	at := key
	for at != "" && f.lines[at] == 0 {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	return &Error{Path: f.Path, Line: f.lines[at], Key: key, Err: err}
}

// errorf returns an Error that still lacks its Path.
func errorf(line int, key, format string, args ...any) *Error {
	return &Error{Line: line, Key: key, Err: fmt.Errorf(format, args...)}
}

// Load reads the file at path. If path is "" it reads the user's default file,
// which need not exist. It never searches the working directory.
// Any presets, as named on the command line, go before the file's own.
func Load(path string, presets ...string) (*File, error) {
	for _, name := range presets {
		if _, err := preset.Lookup(name); err != nil {
			return nil, err
		}
	}
	f, err := load(path, func(src string) string { return src })
	if err != nil {
		return nil, err
	}
	f.Guard.Presets = slices.Concat(presets, f.Guard.Presets)
	return f, f.check()
}

var stateDirEntry = text.LazyRegexp(`(?m)^state_dir *:.*|"state_dir" *: *"(?:\\.|[^"\\])*"`)

// Salvage returns a config with only the state_dir of a file that Load rejects, so that a person can
// still look there after a broken edit. It returns nil if even that cannot be read.
func Salvage(path string) *File {
	f, err := load(path, stateDirEntry().FindString)
	if err != nil {
		return nil
	}
	f.Audit.MaxSize = math.MaxInt64 // the real limit is not known, so drop no records
	return f
}

// Parse reads src as Load would read a file, but leaves state_dir as written, and fails for any section's fault.
func Parse(src string) (*File, error) {
	f := &File{Version: currentVersion}
	if err := f.parse(src); err != nil {
		return nil, err
	}
	return f, cmp.Or(f.check(), f.Err())
}

// load decodes the part of the file that pick returns.
func load(path string, pick func(src string) string) (*File, error) {
	f := &File{Version: currentVersion}
	if err := f.locate(path); err != nil {
		return nil, &Error{Path: path, Err: err}
	}
	if f.Path != "" {
		src, err := readSource(f.Path)
		if err == nil {
			err = f.parse(pick(src))
		}
		if err != nil {
			err.Path = f.Path
			return nil, err
		}
	}
	if err := f.resolveStateDir(); err != nil {
		return nil, f.ErrorAt("state_dir", err)
	}
	return f, nil
}

// locate sets f.Path to the named file, or else to the default one if it exists.
func (f *File) locate(named string) (err error) {
	if named != "" {
		// MCP clients start commands without a shell, so nothing else expands "~".
		if named, err = workspace.ExpandHome(named); err == nil {
			f.Path, err = filepath.Abs(named)
		}
		return err
	}
	dir, ok := workspace.ConfigDir()
	if !ok {
		return nil
	}
	path := filepath.Join(dir, workspace.ConfigName)
	// A dangling link or a locked directory may hide a policy: reading will report it.
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		f.Path = path
		return nil
	}
	for _, name := range []string{"config.yml", "config.json", "config.yaml.txt"} {
		if other := filepath.Join(dir, name); workspace.Exists(other) {
			f.Warnings = append(f.Warnings, other+" is not read; rename it to "+workspace.ConfigName)
		}
	}
	return nil
}

func (f *File) resolveStateDir() (err error) {
	switch dir := f.StateDir; {
	case dir == "":
		f.StateDir, err = workspace.StateDir()
	case strings.HasPrefix(dir, "$") || strings.HasPrefix(dir, "%") || strings.Contains(dir, "${"):
		err = errors.New(`variables are not expanded; write the path out, or start it with "~/"`)
	default:
		dir, err = workspace.ExpandHome(dir)
		f.StateDir = workspace.Abs(filepath.Dir(f.Path), dir)
	}
	return err
}

func (f *File) parse(src string) *Error {
	x, err := decode(src, f)
	f.tree, f.lines = x.tree, x.lines
	if f.Version != currentVersion { // first, since it would explain any unknown key
		return errorf(f.lines["version"], "version", "version %d is not supported; write %d, or upgrade sinkguard",
			f.Version, currentVersion)
	}
	// A server named guard or proxy is some server's key, not indented enough: that server would go unguarded.
	if err := cmp.Or(x.faults[""], err, x.faults["guard"], x.faults["proxy"]); err != nil {
		return err
	}
	for name := range f.Servers {
		if fault := x.faults[name]; fault != nil {
			fault.Path = f.Path
			f.Servers[name] = Server{fault: fault}
		}
	}
	return nil
}
