package clientconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	Problem  string
	Disabled bool
	// Argv is the command and its args, with variables unexpanded. It follows
	// [File.Wrap] and [File.Unwrap].
	Argv []string

	at    int   // where its name stands
	entry *node // what holds its command
	// args and env are nil if the entry has none. So is command if args is a list that holds it too.
	command, args, env *member
	isYAML             bool
}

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
	var done []string
	for _, c := range clients {
		for _, table := range c.tables {
			if !slices.Contains(done, table) && (table != "" || f.listsAtTop(root)) {
				done = append(done, table)
				walk(root, table, strings.FieldsFunc(table, func(r rune) bool { return r == '.' }), "")
			}
		}
	}
	slices.SortStableFunc(f.Servers, func(a, b *Server) int { return a.at - b.at })
}

func (f *File) isEntry(m *member, table string) bool {
	// Under these keys, other clients keep settings.
	if f.format != yamlFormat && (table == listCommandTable || table == "extensions" || table == "") {
		return looksLikeServer(m.node)
	}
	return m.kind == objectNode || m.kind == opaqueNode // people leave notes there as "_comment": "..."
}

// listsAtTop reports whether the top level may hold servers, and not settings that happen to have a command.
func (f *File) listsAtTop(root *node) bool {
	isSetting := func(m *member) bool { return m.kind == objectNode && !looksLikeServer(m.node) }
	return f.format == jsonFormat &&
		(strings.HasSuffix(f.Path, "mcp.json") || !slices.ContainsFunc(root.members, isSetting))
}

func looksLikeServer(n *node) bool {
	command := n.get(commandKeys...)
	return isRemote(n) || command != nil && command.kind != objectNode &&
		slices.Contains([]string{"", "stdio", "local"}, strings.ToLower(n.lookup("type")))
}

func (f *File) newServer(entry *member, table, project string) *Server {
	s := &Server{
		Name: entry.key, Project: project, at: entry.keyStart, entry: entry.node, isYAML: f.format == yamlFormat,
		Disabled: strings.EqualFold(entry.lookup("disabled"), "true") ||
			strings.EqualFold(entry.lookup("enabled"), "false"),
	}
	if inner := entry.get(nestingKeys...); inner != nil && entry.get(commandKeys...) == nil &&
		looksLikeServer(inner.node) {
		s.entry = inner.node
	}
	s.command, s.args, s.env = s.entry.get(commandKeys...), s.entry.get("args"), s.entry.get(envKeys...)
	if older := s.command; older != nil && older.kind == objectNode { // Zed's command: {path, args, env}
		s.command, s.args, s.env = older.get("path"), older.get("args"), cmp.Or(older.get("env"), s.env)
	}
	malformed := func(m *member, problem string) {
		s.Kind, s.Problem = Malformed, fmt.Sprintf("line %d: %s", f.lineAt(m.keyStart), problem)
	}
	switch {
	case isRemote(s.entry):
		s.Kind = Remote
	case s.isOpaque():
		malformed(entry, "its command or args use YAML's anchors, tags or text over several lines; write them out "+
			"plainly")
	case s.command == nil || s.command.isNull():
		s.Kind = NoCommand
	case table == listCommandTable && isWordList(s.command.node) && len(s.command.items) > 0:
		s.command, s.args = nil, s.command
		s.Argv = values(s.items())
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
			return s.isYAML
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
	return slices.ContainsFunc(urlKeys, func(key string) bool { return entry.lookup(key) != "" })
}

// isWordList admits numbers too: people write ports without quotes.
func isWordList(n *node) bool {
	return n.kind == arrayNode &&
		!slices.ContainsFunc(n.items,
			func(item *node) bool { return item.kind == arrayNode || item.kind == objectNode })
}

func (s *Server) items() []*node {
	if s.args == nil {
		return nil
	}
	return s.args.items
}

func values(nodes []*node) []string {
	words := make([]string, len(nodes))
	for i, n := range nodes {
		words[i] = n.value
	}
	return words
}

func sameCommands(a, b []*Server) bool {
	return slices.EqualFunc(a, b, func(a, b *Server) bool { return a.Name == b.Name && slices.Equal(a.Argv, b.Argv) })
}
