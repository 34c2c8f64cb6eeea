// Package lint warns of config rules that match none of a server's tools or arguments.
//
// Such a rule is usually a misspelling, and leaves open what it was meant to guard.
package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/text"
)

// A Checker compares the rules for one server with its tools. It is safe for concurrent use.
type Checker struct {
	file   *config.File
	server string
	warned sync.Map // by problem, since the hint may change with the list of tools
}

// New returns a checker of the rules that file has for the named server.
func New(file *config.File, server string) *Checker { return &Checker{file: file, server: server} }

// Check takes the JSON definitions of all the server's tools, and returns the
// warnings that it has not returned before.
func (c *Checker) Check(definitions [][]byte) []string { return c.check(readTools(definitions)) }

func (c *Checker) check(tools []tool) (warnings []string) {
	if len(tools) == 0 {
		return nil // it may be starting, or waiting for a login; no call can pass yet
	}
	warn := func(problem, hint string) {
		if _, again := c.warned.LoadOrStore(problem, true); !again {
			warnings = append(warnings, problem+hint)
		}
	}
	top, own, settings := c.file.Guard, c.file.Servers[c.server].Guard, c.file.ProxyFor(c.server)
	checkBlocks("guard", Blocks(top), tools, func(problem, hint string) {
		if !strings.HasSuffix(hint, "?") {
			hint += `; if the rule is for another server, move it to that server's section under "servers"`
		}
		warn(problem, hint)
	})
	checkBlocks("servers."+c.server+".guard", Blocks(own), tools, warn)

	names := toolNames(tools)
	for _, name := range settings.ShellReplaces {
		if !slices.Contains(names, name) {
			warn(fmt.Sprintf("proxy.shell_replaces: the server has no tool %q", name), Hint(name, names))
		}
	}
	offered := slices.Clone(names)
	for _, added := range []string{"execute_command", "write_file", "edit_file", "job"} {
		offered = append(offered, added, "sinkguard_"+added)
	}
	checkFilter := func(key string, globs []string, fold func(string) string) {
		for _, glob := range globs {
			matches := func(name string) bool { return rules.MatchTool(fold(glob), fold(name)) }
			if !slices.ContainsFunc(offered, matches) {
				warn(fmt.Sprintf("proxy.tools.%s: %q matches no tool of the server", key, glob), toolHint(glob, names))
			}
		}
	}
	checkFilter("allow", settings.Tools.Allow, strings.Clone)
	checkFilter("deny", settings.Tools.Deny, strings.ToLower)

	// A preset covers several releases of its server, so only a complete miss counts.
	for _, name := range slices.Concat(top.Presets, own.Presets) {
		if p, err := preset.Lookup(name); err == nil && !slices.ContainsFunc(names, p.HasTool) {
			hint := ""
			if fitting, ok := preset.ForTools(names); ok {
				hint = didYouMean(fitting.Name)
			}
			warn(fmt.Sprintf("the preset %q matches no tool of the server, so it does nothing", name), hint)
		}
	}
	return warnings
}

// checkBlocks checks the blocks of the guard section at path.
func checkBlocks(path string, blocks []Block, tools []tool, warn func(problem, hint string)) {
	names := toolNames(tools)
	for _, block := range blocks {
		if rules.IsRequestTool(block.Tool) {
			continue // no list of tools has those
		}
		if !slices.ContainsFunc(names, block.Covers) {
			warn(fmt.Sprintf("%s.tools: %q matches no tool of the server, so its rules do nothing", path, block.Tool),
				toolHint(block.Tool, names))
			continue
		}
		var declared []string
		var open bool
		for _, t := range tools {
			if block.Covers(t.name) {
				declared, open = append(declared, t.arguments...), open || t.open
			}
		}
		at, subject := path, "no tool of the server has"
		if block.Tool != "" {
			at, subject = path+".tools."+block.Tool, "no such tool has"
		}
		for _, rule := range block.Arguments {
			if rule.Name == anyArgument || slices.ContainsFunc(declared, rule.Matches) {
				continue
			}
			// An open schema may take the name. Only a near miss says that it is a slip.
			if _, near := text.Nearest(rule.Name, declared); near || !open {
				warn(fmt.Sprintf("%s.%s: %s an argument %q", at, rule.Key, subject, rule.Name),
					Hint(rule.Name, declared))
			}
		}
	}
}

// Merged checks the rules for several servers that are served as one. It is safe for concurrent use.
type Merged struct {
	top     *Checker
	servers int

	mu     sync.Mutex
	listed map[string][]tool // by server
}

// NewMerged returns a checker of the rules that file has for that many servers.
func NewMerged(file *config.File, servers int) *Merged {
	return &Merged{top: New(file, ""), servers: servers, listed: map[string][]tool{}}
}

// For returns the [Checker.Check] of one server. That compares the server's section with its tools, under their own
// and their prefixed names. Once every server has listed, it compares the top level with the tools of all.
func (m *Merged) For(server string) func(definitions [][]byte) []string {
	own := New(&config.File{Servers: m.top.file.Servers}, server)
	return func(definitions [][]byte) (warnings []string) {
		tools := readTools(definitions)
		for _, t := range tools {
			t.name = rules.ToolPrefix(server) + t.name
			tools = append(tools, t)
		}
		for _, warning := range own.check(tools) {
			warnings = append(warnings, fmt.Sprintf("server %q: %s", server, warning))
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.listed[server] = tools; len(m.listed) < m.servers {
			return warnings
		}
		return append(warnings, m.top.check(slices.Concat(slices.Collect(maps.Values(m.listed))...))...)
	}
}

// A tool is one entry of a server's tools/list result.
type tool struct {
	name      string
	arguments []string
	declares  bool // its schema lists its arguments
	open      bool // it may take others too
}

func readTools(definitions [][]byte) (tools []tool) {
	for _, definition := range definitions {
		if t := (tool{name: jsonrpc.Text(jsonrpc.Get(definition, "name"))}); t.name != "" {
			t.readSchema(jsonrpc.Get(definition, "inputSchema"))
			tools = append(tools, t)
		}
	}
	return tools
}

// readSchema collects the names that a JSON Schema gives to the members of its top-level object, in whichever branch.
func (t *tool) readSchema(root []byte) {
	const limit = 256 // a schema may refer to itself
	schemas := [][]byte{root}
	for i := 0; i < min(len(schemas), limit); i++ {
		for keyword, value := range jsonrpc.Members(schemas[i]) {
			items, _ := jsonrpc.Elements(value)
			switch keyword {
			case "properties":
				t.declares = t.declares || jsonrpc.IsObject(value)
				for name := range jsonrpc.Members(value) {
					t.arguments = append(t.arguments, name)
				}
			case "required":
				for _, name := range items {
					t.arguments = append(t.arguments, jsonrpc.Text(name))
				}
			// Without these keywords a schema is open too, but its author seldom means that.
			case "additionalProperties", "unevaluatedProperties", "patternProperties", "dependentSchemas",
				"$dynamicRef":
				t.declares, t.open = true, t.open || string(value) != "false"
			case "allOf", "anyOf", "oneOf":
				schemas = append(schemas, items...)
			case "then", "else":
				schemas = append(schemas, value)
			case "$ref":
				pointer, local := strings.CutPrefix(jsonrpc.Text(value), "#/")
				target := jsonrpc.Get(root, slices.Collect(jsontext.Pointer("/"+pointer).Tokens())...)
				schemas, t.open = append(schemas, target), t.open || !local || target == nil
			}
		}
	}
	t.open = t.open || !t.declares || len(schemas) > limit
}

func toolNames(tools []tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.name)
	}
	return names
}
