package suggest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	maxTools  = 1000 // that get rules, if they fit a config's limits
	maxListed = 20   // lines of refusals, or names of servers
	// headerRoom is what the rules leave of a config's size for the comment above them.
	headerRoom = 32 << 10
)

// A Suggestion is a config, and what it would have done to the logged calls.
type Suggestion struct {
	Text    string // known to load; the same input gives the same text
	Refused int    // of [Evidence.Calls]; the text's first comment lists them
}

// Suggest returns the current config with a section in deny mode for each server that needs one.
// Call it once, after the last record.
func (e *Evidence) Suggest(current *config.File) (Suggestion, error) {
	servers, tools := e.plan(current)
	for limit := min(tools, maxTools); ; limit = limit * 3 / 4 {
		body, err := yaml.Dump(document(current, servers, limit), yaml.WithLineWidth(-1))
		if err != nil {
			return Suggestion{}, err
		}
		suggested, err := config.Parse(string(body) + strings.Repeat("\n", headerRoom))
		if err == nil {
			refusals, refused, err := e.refusals(suggested, current)
			return Suggestion{e.header(suggested, refused, refusals, tools-limit) + string(body), refused}, err
		} else if limit == 0 {
			return Suggestion{}, fmt.Errorf("the current config leaves no room for a suggestion: %w", err)
		}
	}
}

func (e *Evidence) header(suggested *config.File, refused int, refusals []*refusal, leftOut int) string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString("# " + text.Line(fmt.Sprintf(format, args...)) + "\n") }
	line("Suggested by sinkguard from %s in the audit log. Read it before you use it.", count(e.calls, "call"))
	line("It would refuse %d of them%s", refused, []string{".", " (server / tool / argument):"}[min(refused, 1)])
	for _, r := range refusals[:min(len(refusals), maxListed)] {
		line("  %s to %s, last at %s: %s", count(r.calls, "call"), r.where,
			r.last.Local().Format("2006-01-02 15:04"), r.why)
	}
	if more := len(refusals) - maxListed; more > 0 {
		line("  and %s, each with fewer calls", count(more, "more kind"))
	}
	names := func(lead string, is func(*server) bool) {
		var all []string
		for _, s := range byName(e.servers) {
			if is(s) {
				all = append(all, shown(s.name))
			}
		}
		if len(all) > maxListed {
			all = append(all[:maxListed], "…")
		}
		if len(all) > 0 {
			line("%s: %s", lead, strings.Join(all, ", "))
		}
	}
	names("Left alone, since the watch saw them start no program", (*server).startsNoProgram)
	names("Left alone, until the proxy has a plain --name", func(s *server) bool { return !s.nameable() })
	names("These sections hold for every server that the program starts without --name", func(s *server) bool {
		return s.unnamed && suggested.Servers[s.name].Guard.Mode != ""
	})
	if leftOut > 0 {
		line("To fit the limits of a config, this leaves out the %s with the least to say.", count(leftOut, "tool"))
	}
	return b.String() + "\n"
}

// document returns the current config with the servers' rules for the tools of a rank below limit.
func document(current *config.File, servers []*server, limit int) *yaml.Node {
	root := current.Document()
	if get(root, "version") == nil {
		root.Content = append([]*yaml.Node{scalar("version"), {Kind: yaml.ScalarNode, Value: "1"}}, root.Content...)
	}
	// The suggestion may be saved elsewhere, so a relative directory is written out.
	if dir := get(root, "state_dir"); dir != nil && dir.Value != "" && dir.Value[0] != '~' &&
		dir.ShortTag() != "!!null" && filepath.IsAbs(current.StateDir) {
		*dir = *scalar(current.StateDir)
	}
	for _, s := range servers {
		tools := slices.DeleteFunc(byName(s.tools), func(t *tool) bool { return t.rank >= limit })
		if len(tools) == 0 {
			continue
		}
		guard := under(root, "servers", s.name, "guard")
		*under(guard, "mode") = *scalar(string(sink.Deny))
		*under(guard, "screen_all_str_args") = yaml.Node{Kind: yaml.ScalarNode, Value: "true"}
		if guard.Content[0].HeadComment = s.preset.says; s.preset.add != "" {
			add(guard, "presets", s.preset.add)
		}
		addTokens(guard, s.stops)
		for _, entry := range cmp.Or(get(guard, "tools"), new(yaml.Node)).Content {
			if mode := get(entry, "mode"); mode != nil {
				*mode = *scalar(string(sink.Deny))
			}
		}
		hasCommands := current.Servers[s.name].Guard.Commands != nil || current.Guard.Commands != nil
		for _, t := range tools {
			stops := without(t.stops, s.stops)
			if key, ok := toolKey(t.name); ok && len(t.ruled)+len(stops) > 0 {
				addTokens(under(guard, "tools", key), stops)
				t.write(under(guard, "tools", key), hasCommands)
			}
		}
	}
	return root
}

// write adds the tool's rules to its entry. hasCommands says that a wider section has rules for command lines.
func (t *tool) write(entry *yaml.Node, hasCommands bool) {
	var cautions []string
	for _, a := range t.ruled {
		r := a.advice
		if r.key == quotedArgs {
			*under(entry, quotedArgs, a.name) = *scalar(string(r.context))
		} else if r.key != "" {
			add(entry, r.key, a.name)
		}
		if r.noOption {
			add(entry, noOptionArgs, a.name)
		}
		if r.key == commandArgs && !hasCommands && get(entry, "commands") == nil {
			*under(entry, "commands", "profile") = *scalar(sink.OpenProfile)
		}
		if r.key != "" && r.says != "" {
			cautions = append(cautions, shown(a.name)+" "+r.says+".")
		}
	}
	entry.Content[0].HeadComment = strings.Join(cautions, "\n")
}

func addTokens(block *yaml.Node, characters string) {
	for _, c := range characters {
		add(block, "extra_metachars", string(c))
	}
}

func scalar(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if !plainName().MatchString(value) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// get returns the value of a map's key, or nil.
func get(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return nil
}

// under returns the node at a path of keys, and makes the maps that are missing on the way.
func under(n *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if n.Kind != yaml.MappingNode { // a key with no value
			*n = yaml.Node{Kind: yaml.MappingNode}
		}
		if n.Style = 0; get(n, key) == nil {
			n.Content = append(n.Content, scalar(key), new(yaml.Node))
		}
		n = get(n, key)
	}
	return n
}

// add puts an item in the list under a map's key.
func add(n *yaml.Node, key, item string) {
	list := under(n, key)
	*list = yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: list.Content}
	if !slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return n.Value == item }) {
		list.Content = append(list.Content, scalar(item))
	}
}
