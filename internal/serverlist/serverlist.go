// Package serverlist reads the stdio servers of a client-style mcpServers file,
// and builds the commands that start them.
package serverlist

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 64 << 20

// sectionKeys are where clients keep their servers.
var sectionKeys = []string{"mcpServers", "servers"}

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
	r := &reader{path: path, warn: warn}
	root, err := r.parse()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	var names []string
	for _, section := range r.members(root, "the file") {
		if !slices.Contains(sectionKeys, name(section)) {
			continue
		}
		for _, m := range r.members(section.Value, name(section)) {
			if slices.Contains(names, name(m)) {
				r.fail(m.Name, "server %q is there twice; keep one", name(m))
			}
			names = append(names, name(m))
			if entry, ok := r.entry(m); ok {
				entries = append(entries, entry)
			}
		}
	}
	if r.err == nil && len(entries) == 0 {
		r.err = fmt.Errorf(`%s: no server to start; list them as {"mcpServers": {"NAME": {"command": "...", "args": []}}}`, path)
	}
	if r.err != nil {
		return nil, r.err
	}
	return entries, nil
}

// A reader keeps the first fault that it meets, and goes on with empty values.
type reader struct {
	path string
	text []byte
	warn func(string)
	err  error
}

var position = regexp.MustCompile(`^hujson: line (\d+), column \d+: `)

func (r *reader) parse() (root hujson.Value, err error) {
	file, err := os.Open(r.path)
	if err != nil {
		return root, err
	}
	defer func() { _ = file.Close() }()
	// PowerShell saves UTF-16.
	decoded := transform.NewReader(io.LimitReader(file, maxFileSize+1), unicode.BOMOverride(encoding.Nop.NewDecoder()))
	if r.text, err = io.ReadAll(decoded); err != nil {
		return root, err
	}
	if len(r.text) > maxFileSize {
		return root, fmt.Errorf("%s: larger than the limit of %d MiB", r.path, maxFileSize>>20)
	}
	r.text = append(r.text, '\n') // a comment on the last line needs one
	if root, err = hujson.Parse(r.text); err != nil {
		problem := position.ReplaceAllString(err.Error(), "$1: not valid JSON: ")
		// What follows is the literal itself, which may be a secret.
		if before, _, found := strings.Cut(problem, "invalid literal"); found {
			problem = before + `a value is misspelled, lacks its quotes, or has a \ that is not written as \\`
		}
		return root, errors.New(r.path + ":" + problem)
	}
	return root, nil
}

// entry reads one server, and reports whether to start it.
func (r *reader) entry(server hujson.ObjectMember) (e Entry, start bool) {
	e.Name = name(server)
	subject := fmt.Sprintf("server %q", e.Name)
	fields := map[string]hujson.Value{}
	for _, m := range r.members(server.Value, subject) {
		if m.Value.Value.Kind() != 'n' {
			fields[name(m)] = m.Value
		}
	}
	has := func(key string) bool { return fields[key].Value != nil }
	skip := func(why string) (Entry, bool) {
		r.warn(r.at(server.Name) + subject + " is skipped: " + why)
		return e, false
	}
	switch {
	case has("disabled") && fields["disabled"].Value.Kind() == 't', has("enabled") && fields["enabled"].Value.Kind() == 'f':
		return skip("it is disabled")
	case !has("command") && (has("url") || has("httpUrl") || has("serverUrl")):
		return skip("it is remote, and only stdio servers can be merged")
	}

	e.Command = r.expanded(fields["command"], subject+": command")
	if e.Command == "" {
		r.fail(server.Name, `%s needs a "command"`, subject)
	}
	if args, ok := fields["args"].Value.(*hujson.Array); ok {
		for _, arg := range args.Elements {
			e.Args = append(e.Args, r.expanded(arg, subject+": each of args"))
		}
	} else if has("args") {
		r.fail(fields["args"], `%s: args must be a list, such as ["-y", "some-server"]`, subject)
	}
	for _, m := range r.members(fields["env"], subject+": env") {
		if name(m) == "" || strings.ContainsAny(name(m), "=\x00") {
			r.fail(m.Name, "%s: env has a key that cannot name a variable", subject)
		}
		if m.Value.Value.Kind() != 'n' {
			e.Env = append(e.Env, name(m)+"="+r.expanded(m.Value, subject+": each value in env"))
		}
	}
	if e.Dir = r.expanded(fields["cwd"], subject+": cwd"); e.Dir != "" {
		e.Dir = r.resolve(e.Dir)
	}
	if has("envFile") {
		r.warn(r.at(fields["envFile"]) + subject + ": envFile is not read; put its variables in env")
	}
	if r.startsItself(e) {
		return skip("it is this proxy")
	}
	return e, true
}

// resolve makes a folder absolute, starting at the file's.
func (r *reader) resolve(dir string) string {
	if home, err := os.UserHomeDir(); err == nil && (dir == "~" || strings.HasPrefix(dir, "~/")) {
		return filepath.Join(home, dir[1:])
	}
	if filepath.IsAbs(dir) {
		return dir
	}
	base, _ := filepath.Abs(filepath.Dir(r.path))
	return filepath.Join(base, dir)
}

// startsItself reports whether e is given this very file, as happens when that is
// the client's own config. Each proxy would then start another.
func (r *reader) startsItself(e Entry) bool {
	own, _ := os.Stat(r.path)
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

var variable = regexp.MustCompile(`\$\{(?:(env|input):)?([\w.-]+?)(:-[^{}]*)?\}`)

// expanded returns the text of a string, number or boolean, with ${NAME},
// ${env:NAME} and ${NAME:-default} replaced. A variable without a value stays as it
// is written, since it may be meant for a shell.
func (r *reader) expanded(v hujson.Value, subject string) string {
	literal, ok := v.Value.(hujson.Literal)
	if !ok || literal.Kind() == 'n' {
		if v.Value != nil {
			r.fail(v, "%s must be a string", subject)
		}
		return ""
	}
	return variable.ReplaceAllStringFunc(literal.String(), func(written string) string {
		parts := variable.FindStringSubmatch(written)
		value, set := os.LookupEnv(parts[2])
		switch fallback, hasDefault := strings.CutPrefix(parts[3], ":-"); {
		case hasDefault && value == "":
			return fallback
		case set && parts[1] != "input":
			return value
		}
		r.warn(r.at(v) + written + " has no value here, and is passed on as it is written")
		return written
	})
}

// members returns those of an object. A value that is absent has none.
func (r *reader) members(v hujson.Value, subject string) []hujson.ObjectMember {
	if object, ok := v.Value.(*hujson.Object); ok {
		return object.Members
	}
	if v.Value != nil {
		r.fail(v, "%s must be a JSON object", subject)
	}
	return nil
}

func (r *reader) fail(at hujson.Value, format string, args ...any) {
	if r.err == nil {
		r.err = errors.New(r.at(at) + fmt.Sprintf(format, args...))
	}
}

func (r *reader) at(v hujson.Value) string {
	return fmt.Sprintf("%s:%d: ", r.path, 1+bytes.Count(r.text[:v.StartOffset], []byte("\n")))
}

func name(m hujson.ObjectMember) string {
	literal, _ := m.Name.Value.(hujson.Literal)
	return literal.String()
}
