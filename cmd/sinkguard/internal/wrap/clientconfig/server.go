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

	at                 int // where its name stands
	entry              *node
	command, args, env *member // args and env are nil if the entry has none
}

// serverTables are the paths under which clients list servers. "*" is a
// project's directory.
var serverTables = [][]string{
	{"mcpServers"},                  // Claude Desktop, Claude Code, Cursor, Gemini CLI
	{"projects", "*", "mcpServers"}, // Claude Code
	{"servers"},                     // VS Code's mcp.json
	{"mcp", "servers"},              // VS Code's settings.json
	{"settings", "mcp", "servers"},  // VS Code's NAME.code-workspace
	{"context_servers"},             // Zed
	{"mcp_servers"},                 // Codex
}

// findServers takes every entry of a repeated name, so that it does not matter
// which of them a client picks.
func (f *File) findServers(root *node) {
	var walk func(n *node, path []string, project string)
	walk = func(n *node, path []string, project string) {
		for _, m := range n.members {
			switch {
			case len(path) == 0:
				if m.kind == objectNode { // people leave notes there as "_comment": "..."
					f.Servers = append(f.Servers, f.newServer(m, project))
				}
			case path[0] == "*":
				walk(m.node, path[1:], m.key)
			case path[0] == m.key:
				walk(m.node, path[1:], project)
			}
		}
	}
	for _, path := range serverTables {
		walk(root, path, "")
	}
	slices.SortStableFunc(f.Servers, func(a, b *Server) int { return a.at - b.at })
}

func (f *File) newServer(entry *member, project string) *Server {
	s := &Server{
		Name: entry.key, Project: project, at: entry.keyStart, entry: entry.node,
		Disabled: entry.lookup("disabled") == "true" || entry.lookup("enabled") == "false",
		command:  entry.get("command"), args: entry.get("args"), env: entry.get("env"),
	}
	if older := s.command; older != nil && older.kind == objectNode { // Zed's command: {path, args, env}
		s.command, s.args, s.env = older.get("path"), older.get("args"), cmp.Or(older.get("env"), s.env)
	}
	malformed := func(m *member, problem string) {
		s.Kind, s.Problem = Malformed, fmt.Sprintf("line %d: %s", f.lineAt(m.keyStart), problem)
	}
	switch {
	case isRemote(entry.node):
		s.Kind = Remote
	case s.command == nil || s.command.isNull():
		s.Kind = NoCommand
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

func isRemote(entry *node) bool {
	switch transport := strings.ToLower(entry.lookup("type")); {
	case transport == "stdio":
		return false
	case transport == "sse", transport == "ws", strings.HasSuffix(transport, "http"):
		return true
	}
	return entry.lookup("url")+entry.lookup("httpUrl")+entry.lookup("serverUrl") != ""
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
