// Package serverlist turns the stdio entries of a client's config into the
// commands that start them.
package serverlist

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/text"
)

// An Entry is one server, with its variables expanded.
type Entry struct {
	Name    string
	Command string
	Args    []string
	Env     []string // NAME=value, to add to our own
	Dir     string   // absolute, or "" for our own
}

// Read returns the stdio servers in the file at path, in its order. There is at
// least one. warn hears of entries that are skipped and variables that have no value.
func Read(path string, warn func(string)) ([]Entry, error) {
	file, err := clientconfig.Read(path)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, s := range file.Servers {
		subject := fmt.Sprintf("%s:%d: server %q", path, file.Line(s), s.Name)
		r := reader{file, func(warning string) { warn(subject + ": " + warning) }}
		if why := skipped(s); why != "" {
			r.warn("skipped, since " + why)
			continue
		}
		entry, err := r.entry(s)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", subject, err)
		case r.startsItself(entry):
			r.warn("skipped, since it is this proxy")
		case slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == s.Name }):
			return nil, fmt.Errorf("%s is there twice; keep one", subject)
		default:
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf(`%s: no server to start; list them as {"mcpServers": {"NAME": {"command": "...", `+
			`"args": []}}}`, path)
	}
	return entries, nil
}

// skipped returns why s is not to be started, or "".
func skipped(s *clientconfig.Server) string {
	switch {
	case s.Disabled:
		return "it is disabled"
	case s.Kind == clientconfig.Remote:
		return "it is remote, and only stdio servers can be merged"
	case s.Project != "":
		return "it belongs to one project"
	}
	return ""
}

// unread lists the keys that some client acts on, and that a user would miss.
var unread = []struct{ key, advice string }{
	{"envFile", "put its variables in env"},
	{"sandboxEnabled", "the server runs without a sandbox"},
	{"includeTools", useAllow},  // Gemini CLI
	{"excludeTools", useDeny},   // Gemini CLI
	{"enabled_tools", useAllow}, // Codex
	{"disabled_tools", useDeny}, // Codex
	{"disabledTools", useDeny},
}

const (
	useAllow = "every tool is offered unless sinkguard's config has proxy.tools.allow"
	useDeny  = "those tools are offered unless sinkguard's config has them in proxy.tools.deny"
)

// A reader reads one entry of a file.
type reader struct {
	file *clientconfig.File
	warn func(string)
}

func (r *reader) entry(s *clientconfig.Server) (Entry, error) {
	if s.Kind != clientconfig.Stdio {
		return Entry{}, errors.New(cmp.Or(s.Problem, `it needs a "command"`))
	}
	argv, err := s.Words()
	if err != nil {
		return Entry{}, err
	}
	setting, err := r.file.Setting(s)
	if err != nil {
		return Entry{}, err
	}
	for _, u := range unread {
		if s.Sets(u.key) {
			r.warn(u.key + " is not read; " + u.advice)
		}
	}
	words := slices.Concat(argv, setting.Env)
	for i, word := range words {
		words[i] = r.expand(word)
	}
	e := Entry{Name: s.Name, Command: words[0], Args: words[1:len(argv):len(argv)], Env: words[len(argv):]}
	if dir := r.expand(setting.Dir); dir != "" {
		e.Dir = r.resolve(dir)
	}
	return e, nil
}

// resolve makes a directory absolute, starting at the file's.
func (r *reader) resolve(dir string) string {
	if home, err := os.UserHomeDir(); err == nil && (dir == "~" || strings.HasPrefix(dir, "~/")) {
		return filepath.Join(home, dir[1:])
	}
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(r.dir(), dir)
}

func (r *reader) dir() string {
	dir, _ := filepath.Abs(filepath.Dir(r.file.Path))
	return dir
}

// startsItself reports whether e is given this very file, as happens when that is
// the client's own config. Each proxy would then start another.
func (r *reader) startsItself(e Entry) bool {
	own, _ := os.Stat(r.file.Path)
	for i, arg := range e.Args {
		path, found := strings.CutPrefix(arg, "--servers=")
		if !found && (i == 0 || e.Args[i-1] != "--servers") {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(e.Dir, path)
		}
		if other, err := os.Stat(path); err == nil && os.SameFile(own, other) {
			return true
		}
	}
	return false
}

var variable = text.LazyRegexp(`\$\{(?:(env|input):)?([\w.-]+?)(:-[^{}]*)?\}`)

// expand replaces ${NAME}, ${env:NAME} and ${NAME:-default}. A variable without a
// value stays as it is written, since it may be meant for a shell.
func (r *reader) expand(text string) string {
	return variable().ReplaceAllStringFunc(text, func(written string) string {
		parts := variable().FindStringSubmatch(written)
		value, set := r.lookup(parts[2])
		switch fallback, hasDefault := strings.CutPrefix(parts[3], ":-"); {
		case hasDefault && value == "":
			return fallback
		case set && parts[1] != "input":
			return value
		}
		r.warn(written + " has no value here, and is passed on as it is written")
		return written
	})
}

// lookup returns a variable of the environment, or one that VS Code and Cursor define.
func (r *reader) lookup(name string) (value string, set bool) {
	switch dir := r.dir(); {
	case name == "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	case name == "workspaceFolder" && slices.Contains([]string{".vscode", ".cursor"}, filepath.Base(dir)):
		// ~/.cursor is the user's own, and belongs to no project.
		home, _ := os.UserHomeDir()
		return filepath.Dir(dir), filepath.Dir(dir) != home
	}
	return os.LookupEnv(name)
}
