// Package lint warns of config rules that match none of a server's tools or arguments.
//
// Such a rule is usually a misspelling, and leaves open what it was meant to guard.
package lint

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/text"
)

// A Checker compares the rules for one server with its tools. It is safe for
// concurrent use.
type Checker struct {
	sections []section
	replaces []string
	filter   config.Tools
	presets  []string

	mu     sync.Mutex
	warned map[string]bool
}

// A warning is identified by its problem. Its hint may change with the list of tools.
type warning struct{ problem, hint string }

const topLevel = "guard"

type section struct {
	path   string // in the config
	blocks []Block
}

// New returns a checker of the rules that file has for the named server.
func New(file *config.File, server string) *Checker {
	return &Checker{
		sections: []section{
			{topLevel, Blocks(file.Guard)},
			{"servers." + server + ".guard", Blocks(file.Servers[server].Guard)},
		},
		replaces: file.ProxyFor(server).ShellReplaces,
		filter:   file.ProxyFor(server).Tools,
		presets:  slices.Concat(file.Guard.Presets, file.Servers[server].Guard.Presets),
		warned:   map[string]bool{},
	}
}

// Check takes the JSON definitions of all the server's tools, and returns the
// warnings that it has not returned before.
func (c *Checker) Check(definitions [][]byte) []string {
	tools := readTools(definitions)
	if len(tools) == 0 {
		return nil // it may be starting, or waiting for a login; no call can pass yet
	}
	var warnings []warning
	for _, s := range c.sections {
		for _, block := range s.blocks {
			for _, w := range checkBlock(s.path, block, tools) {
				if s.path == topLevel && !strings.HasPrefix(w.hint, didYouMeanPrefix) {
					w.hint += `; if the rule is for another server, move it to that server's section under "servers"`
				}
				warnings = append(warnings, w)
			}
		}
	}
	names := toolNames(tools)
	for _, name := range c.replaces {
		if !slices.Contains(names, name) {
			warnings = append(warnings,
				warning{fmt.Sprintf("proxy.shell_replaces: the server has no tool %q", name), Hint(name, names)})
		}
	}
	warnings = slices.Concat(warnings, checkFilter("allow", c.filter.Allow, names),
		checkFilter("deny", c.filter.Deny, names))
	// A preset covers several releases of its server, so only a complete miss counts.
	for _, name := range c.presets {
		if p, err := preset.Lookup(name); err == nil && !slices.ContainsFunc(names, p.HasTool) {
			warnings = append(warnings, warning{fmt.Sprintf("the preset %q matches no tool of the server, so it "+
				"does nothing", name), presetHint(names)})
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	var fresh []string
	for _, w := range warnings {
		if !c.warned[w.problem] {
			c.warned[w.problem] = true
			fresh = append(fresh, w.problem+w.hint)
		}
	}
	return fresh
}

func checkBlock(path string, block Block, tools []tool) (warnings []warning) {
	if rules.IsRequestTool(block.Tool) {
		return nil // no list of tools has those
	}
	var covered int
	var declared []string
	var open bool
	for _, t := range tools {
		if block.Covers(t.name) {
			covered, declared, open = covered+1, append(declared, t.arguments...), open || t.open
		}
	}
	if covered == 0 {
		return []warning{{
			fmt.Sprintf("%s.tools: %q matches no tool of the server, so its rules do nothing", path, block.Tool),
			toolHint(block.Tool, toolNames(tools)),
		}}
	}
	subject := "no tool of the server has"
	if block.Tool != "" {
		path, subject = path+".tools."+block.Tool, "no such tool has"
	}
	for _, rule := range block.Arguments {
		if rule.Name == anyArgument || slices.ContainsFunc(declared, rule.Matches) {
			continue
		}
		// An open schema may take the name. Only a near miss says that it is a slip.
		if _, near := text.Nearest(rule.Name, declared); open && !near {
			continue
		}
		warnings = append(warnings, warning{fmt.Sprintf("%s.%s: %s an argument %q", path, rule.Key, subject,
			rule.Name), Hint(rule.Name, declared)})
	}
	return warnings
}

// addedTools are those that the proxy may list beside the server's.
var addedTools = []string{"execute_command", "write_file", "edit_file", "job"}

func checkFilter(key string, globs, names []string) (warnings []warning) {
	known := slices.Concat(names, addedTools)
	for _, name := range addedTools {
		known = append(known, "sinkguard_"+name)
	}
	for _, glob := range globs {
		if !slices.ContainsFunc(known, func(name string) bool {
			return rules.MatchTool(glob, name) || key == "deny" &&
				rules.MatchTool(strings.ToLower(glob), strings.ToLower(name))
		}) {
			warnings = append(warnings, warning{fmt.Sprintf("proxy.tools.%s: %q matches no tool of the server", key,
				glob), toolHint(glob, names)})
		}
	}
	return warnings
}

func toolNames(tools []tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.name
	}
	return names
}
