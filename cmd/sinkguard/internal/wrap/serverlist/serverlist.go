// Package serverlist turns the stdio entries of a client's config into the commands that start them.
package serverlist

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// An Entry is one server, with its variables expanded.
type Entry struct {
	Name    string
	Command string
	Args    []string
	Env     []string // NAME=value, to add to our own
	Dir     string   // absolute, or "" for our own
}

// Cmd returns a new command that starts e. The program is looked up as the server's
// own shell would: in its PATH, and from its directory.
func (e Entry) Cmd() *exec.Cmd {
	cmd := exec.Command(e.Command, e.Args...)
	cmd.Dir = e.Dir
	cmd.Env = append(cmd.Environ(), e.Env...)
	if filepath.Base(e.Command) != e.Command {
		return cmd
	}
	path := os.Getenv("PATH")
	for _, setting := range e.Env {
		name, value, _ := strings.Cut(setting, "=")
		if name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			path = cmp.Or(value, path)
		}
	}
	// If this finds nothing, our own PATH has had its say.
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			dir, _ = filepath.Abs(filepath.Join(e.Dir, dir))
		}
		if program, err := exec.LookPath(filepath.Join(dir, e.Command)); err == nil {
			cmd.Path, cmd.Err = program, nil
			break
		}
	}
	return cmd
}

// Read returns the stdio servers in the file at path, in its order. There is at
// least one. warn hears of entries that are skipped and variables that have no value.
func Read(path string, warn func(string)) ([]Entry, error) {
	file, err := clientconfig.Read(path)
	if err != nil {
		return nil, err
	}
	dir, _ := filepath.Abs(filepath.Dir(path))
	var entries []Entry
	for _, s := range file.Servers {
		subject := fmt.Sprintf("%s:%d: server %q", path, s.Line(), s.Name)
		r := reader{dir, func(warning string) { warn(subject + ": " + warning) }}
		if why := skipped(s); why != "" {
			r.warn("skipped, since " + why)
			continue
		}
		entry, err := r.entry(s)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", subject, err)
		case entry.isGiven(path):
			r.warn("skipped, since it is this proxy")
		case slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == s.Name }):
			return nil, fmt.Errorf("%s is there twice; keep one", subject)
		default:
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf(`%s: no server to start; list them as `+
			`{"mcpServers": {"NAME": {"command": "...", "args": []}}}`, path)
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
	dir  string // the file's, absolute
	warn func(string)
}

func (r reader) entry(s *clientconfig.Server) (Entry, error) {
	if s.Kind != clientconfig.Stdio {
		return Entry{}, cmp.Or(s.Problem, errors.New(`it needs a "command"`))
	}
	argv, wordsErr := s.Words()
	env, dir, err := s.Surroundings()
	if err = cmp.Or(wordsErr, err); err != nil {
		return Entry{}, err
	}
	for _, u := range unread {
		if s.Sets(u.key) {
			r.warn(u.key + " is not read; " + u.advice)
		}
	}
	words := slices.Concat(argv, env)
	for i, word := range words {
		words[i] = r.expand(word)
	}
	e := Entry{Name: s.Name, Command: words[0], Args: words[1:len(argv):len(argv)], Env: words[len(argv):]}
	if dir = r.expand(dir); dir != "" {
		e.Dir = workspace.Abs(r.dir, dir)
	}
	return e, nil
}

// isGiven reports whether e is a proxy for the servers in file, as happens when that is
// the client's own config. Each proxy would then start another.
func (e Entry) isGiven(file string) bool {
	own, _ := os.Stat(file)
	for i, arg := range e.Args {
		path, found := strings.CutPrefix(arg, "--servers=")
		if !found && (i == 0 || e.Args[i-1] != "--servers") {
			continue
		}
		if other, err := os.Stat(workspace.Abs(e.Dir, path)); err == nil && os.SameFile(own, other) {
			return true
		}
	}
	return false
}

var variable = text.LazyRegexp(`\$\{(?:(env|input):)?([\w.-]+?)(:-[^{}]*)?\}`)

// expand replaces ${NAME}, ${env:NAME} and ${NAME:-default}. A variable without a
// value stays as it is written, since it may be meant for a shell.
func (r reader) expand(text string) string {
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
func (r reader) lookup(name string) (value string, set bool) {
	switch home, err := os.UserHomeDir(); {
	case name == "userHome":
		return home, err == nil
	case name == "workspaceFolder" && slices.Contains([]string{".vscode", ".cursor"}, filepath.Base(r.dir)):
		return filepath.Dir(r.dir), filepath.Dir(r.dir) != home // ~/.cursor belongs to no project
	}
	return os.LookupEnv(name)
}
