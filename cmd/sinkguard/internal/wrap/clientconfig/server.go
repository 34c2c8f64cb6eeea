package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Kind says how a client reaches a server.
type Kind int

// The kinds of entry.
const (
	Stdio     Kind = iota // the client starts a command
	Remote                // the client connects to a URL
	NoCommand             // something else starts it, such as an extension of Zed
	Malformed             // Server.Problem says how
)

// A Server is one entry in a client's config.
type Server struct {
	Name     string
	Project  string // the directory, for an entry under Claude Code's projects
	Kind     Kind
	Problem  error
	Disabled bool
	// Argv is the command and its args, with variables unexpanded. It follows
	// [File.Wrap] and [File.Unwrap].
	Argv []string

	file  *File
	at    int   // where its name stands
	entry *node // what holds its command
	// args and env are nil if the entry has none. So is command if args is a list that holds it too.
	command, args, env *member
	neverSplit         bool // its client takes the command for a program, spaces and all
}

// commandKeys are the names that clients give to an entry's command.
var commandKeys = []string{"command", "cmd"}

// findServers looks in the tables of every client, since a file that the user names may be any one's. It takes
// every entry of a repeated name, so that it does not matter which of them a client picks.
func (f *File) findServers(root *node) {
	var walk func(n *node, table string, path []string, project string)
	walk = func(n *node, table string, path []string, project string) {
		for _, m := range n.members {
			switch {
			case len(path) == 0:
				if f.isEntry(m, table) {
					f.Servers = append(f.Servers, f.newServer(m, table, project))
				}
			case path[0] == "*":
				f.projects = append(f.projects, m.key)
				walk(m.node, table, path[1:], m.key)
			case path[0] == m.key:
				walk(m.node, table, path[1:], project)
			}
		}
	}
	for _, table := range tables {
		walk(root, table, strings.Split(table, "."), "")
	}
	// Copilot lists servers at the top level, where other files have settings that happen to hold a command.
	isSetting := func(m *member) bool { return m.kind == objectNode && !looksLikeServer(m.node) }
	if f.format == "JSON" && (strings.HasSuffix(f.Path, "mcp.json") || !slices.ContainsFunc(root.members, isSetting)) {
		walk(root, "", nil, "")
	}
	slices.SortStableFunc(f.Servers, func(a, b *Server) int { return a.at - b.at })
}

func (f *File) isEntry(m *member, table string) bool {
	// Under these keys, other clients keep settings.
	if f.format != "YAML" && (table == "mcp" || table == "extensions" || table == "") {
		return looksLikeServer(m.node)
	}
	return m.kind == objectNode || m.kind == opaqueNode // people leave notes there as "_comment": "..."
}

func looksLikeServer(n *node) bool {
	command := n.get(commandKeys...)
	return isRemote(n) || command != nil && command.kind != objectNode &&
		slices.Contains([]string{"", "stdio", "local"}, strings.ToLower(n.lookup("type")))
}

func (f *File) newServer(entry *member, table, project string) *Server {
	s := &Server{
		Name: entry.key, Project: project, file: f, at: entry.keyStart, entry: entry.node,
		neverSplit: f.format == "YAML",
		Disabled: strings.EqualFold(entry.lookup("disabled"), "true") ||
			strings.EqualFold(entry.lookup("enabled"), "false"),
	}
	if inner := entry.get("transport", "config"); inner != nil && entry.get(commandKeys...) == nil &&
		looksLikeServer(inner.node) {
		s.entry = inner.node
	}
	s.command, s.args = s.entry.get(commandKeys...), s.entry.get("args")
	s.env = s.entry.get("env", "environment", "envs")
	if older := s.command; older != nil && older.kind == objectNode { // Zed's command: {path, args, env}
		s.command, s.args, s.env = older.get("path"), older.get("args"), cmp.Or(older.get("env"), s.env)
	}
	malformed := func(m *member, problem string) { s.Kind, s.Problem = Malformed, f.faultAt(m, problem) }
	switch {
	case isRemote(s.entry):
		s.Kind = Remote
	case s.isOpaque():
		malformed(entry, "its command or args use YAML's anchors, tags or text over several lines; "+
			"write them out plainly")
	case s.command == nil || s.command.isNull():
		s.Kind = NoCommand
	case table == "mcp" && isWordList(s.command.node) && len(s.command.items) > 0:
		s.command, s.args, s.Argv, s.neverSplit = nil, s.command, values(s.command.items), true
	case s.command.kind != stringNode:
		malformed(s.command, "command is not a string")
	case strings.TrimSpace(s.command.value) == "":
		s.Kind = NoCommand
	case s.args != nil && !s.args.isNull() && !isWordList(s.args.node):
		malformed(s.args, "args is not a list of strings")
	default:
		s.Argv = append([]string{s.command.value}, values(s.items())...)
	}
	return s
}

// isOpaque reports whether some of the server's command line is written elsewhere, or cannot be edited in place.
func (s *Server) isOpaque() bool {
	nodes := append([]*node{s.entry}, s.items()...)
	for _, m := range []*member{s.command, s.args} {
		if m != nil {
			nodes = append(nodes, m.node)
		} else if s.entry.get("<<") != nil {
			return s.file.format == "YAML"
		}
	}
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.kind == opaqueNode })
}

func isRemote(entry *node) bool {
	switch transport := strings.ToLower(entry.lookup("type")); {
	case transport == "stdio", transport == "local":
		return false
	case transport == "sse", transport == "ws", transport == "remote", strings.HasSuffix(transport, "http"):
		return true
	}
	return cmp.Or(entry.lookup("url"), entry.lookup("httpUrl"), entry.lookup("serverUrl"), entry.lookup("uri")) != ""
}

// isWordList admits numbers too: people write ports without quotes.
func isWordList(n *node) bool {
	isNested := func(item *node) bool { return item.kind == arrayNode || item.kind == objectNode }
	return n.kind == arrayNode && !slices.ContainsFunc(n.items, isNested)
}

func (s *Server) items() []*node {
	if s.args == nil {
		return nil
	}
	return s.args.items
}

func values(nodes []*node) (words []string) {
	for _, n := range nodes {
		words = append(words, n.value)
	}
	return words
}

func (f *File) faultAt(m *member, problem string) error {
	return fmt.Errorf("line %d: %s", f.lineAt(m.keyStart), problem)
}

// Line returns the line on which the entry starts.
func (s *Server) Line() int { return s.file.lineAt(s.at) }

// Sets reports whether an entry gives key a value other than false or an empty one.
func (s *Server) Sets(key string) bool {
	m := s.entry.get(key)
	return m != nil && !m.isNull() && (len(m.items) > 0 || m.value != "" && m.value != "false")
}

// Surroundings returns the entry's env, as NAME=value, and its cwd, with variables unexpanded.
func (s *Server) Surroundings() (env []string, dir string, err error) {
	switch cwd := s.entry.get("cwd"); {
	case cwd != nil && !cwd.isNull() && cwd.kind != stringNode:
		return nil, "", s.file.faultAt(cwd, "cwd is not a string")
	case s.env == nil || s.env.isNull():
		return nil, s.entry.lookup("cwd"), nil
	case s.env.kind != objectNode:
		return nil, "", s.file.faultAt(s.env, `env is not an object such as {"NAME": "value"}`)
	}
	for _, m := range s.env.members {
		switch {
		case m.key == "" || strings.ContainsAny(m.key, "=\x00"):
			return nil, "", s.file.faultAt(m, "a key of env cannot name a variable")
		case m.kind == objectNode || m.kind == arrayNode:
			return nil, "", s.file.faultAt(m, "a value of env is not a string")
		case !m.isNull():
			env = append(env, m.key+"="+m.value)
		}
	}
	return env, s.entry.lookup("cwd"), nil
}

var (
	errCommandLine = errors.New(
		"its command holds a whole command line; leave only the program there, and move the rest to args")
	option   = text.LazyRegexp(` --?[A-Za-z][^/\\ ]*( |$)`)
	variable = text.LazyRegexp(`\$\{[^{} ]*\}`)
)

// Words returns what the entry starts. That is Argv, unless the command string
// holds arguments too, as Cursor allows: then they are split. It fails if that
// would take a shell.
func (s *Server) Words() ([]string, error) {
	command := s.Argv[0]
	if s.neverSplit || !holdsArguments(command) {
		return s.Argv, nil
	}
	words := strings.Split(command, " ")
	if slices.Contains(words, "") || strings.Contains(words[0], "=") ||
		strings.ContainsAny(variable().ReplaceAllString(command, ""), "\"'`$|&;<>()\t\n") ||
		strings.Contains(command, `\ `) {
		return nil, errCommandLine
	}
	return slices.Concat(words, s.Argv[1:]), nil
}

// holdsArguments tells "npx -y server" from "/Applications/My App/server".
func holdsArguments(command string) bool {
	first, _, hasSpace := strings.Cut(strings.TrimSpace(command), " ")
	if !hasSpace || isProgram(command) {
		return false
	}
	isPath := strings.ContainsAny(first, `/\$%`) && !strings.HasPrefix(first, `"`)
	return !isPath || isProgram(first) || option().MatchString(command)
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}
