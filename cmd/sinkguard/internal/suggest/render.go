package suggest

import (
	"errors"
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
func (e *Evidence) Suggest(current *config.File) (Suggestion, error) {
	if e.calls == 0 {
		return Suggestion{}, errors.New("there are no calls to learn from")
	}
	plans, tools, err := e.plan(current)
	if err != nil {
		return Suggestion{}, err
	}
	for limit := min(tools, maxTools); ; limit = limit * 3 / 4 {
		body, err := yaml.Dump(document(current, plans, limit), yaml.WithLineWidth(-1))
		if err != nil {
			return Suggestion{}, err
		}
		suggested, err := config.Parse(string(body) + strings.Repeat("\n", headerRoom))
		if err != nil && limit > 0 {
			continue
		}
		if err != nil {
			return Suggestion{}, fmt.Errorf("the current config leaves no room for a suggestion: %w", err)
		}
		refusals, err := e.refusals(suggested, current, plans)
		if err != nil {
			return Suggestion{}, err
		}
		var s Suggestion
		for _, r := range refusals {
			s.Refused += r.calls
		}
		s.Text = e.header(suggested, s.Refused, refusals, tools-limit) + string(body)
		return s, nil
	}
}

func (e *Evidence) header(suggested *config.File, refused int, refusals []*refusal, leftOut int) string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString("# " + text.Line(fmt.Sprintf(format, args...)) + "\n") }
	line("Suggested by sinkguard from %s in the audit log. Read it before you use it.", count(e.calls, "call"))
	line("It would refuse %d of them%s", refused, []string{".", " (server / tool / argument):"}[min(refused, 1)])
	for _, r := range refusals[:min(len(refusals), maxListed)] {
		line("  %s", r)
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
	names("Left alone, until the proxy has a plain --name", func(s *server) bool { return !nameableServer(s.name) })
	names("These sections hold for every server that the program starts without --name", func(s *server) bool {
		return s.unnamed && suggested.Servers[s.name].Guard.Mode != ""
	})
	if leftOut > 0 {
		line("To fit the limits of a config, this leaves out the %s with the least to say.", count(leftOut, "tool"))
	}
	return b.String() + "\n"
}

// document returns the current config with the plans for the tools of a rank below limit.
func document(current *config.File, plans []*serverPlan, limit int) *yaml.Node {
	root := current.Document()
	if get(root, "version") == nil {
		root.Content = append([]*yaml.Node{scalar("version"), {Kind: yaml.ScalarNode, Value: "1"}}, root.Content...)
	}
	// The suggestion may be saved elsewhere, so a relative directory is written out.
	if dir := get(root, "state_dir"); dir != nil && dir.Value != "" && dir.Value[0] != '~' &&
		dir.ShortTag() != "!!null" &&
		filepath.IsAbs(current.StateDir) {
		*dir = *scalar(current.StateDir)
	}
	for _, s := range plans {
		tools := slices.DeleteFunc(slices.Clone(s.tools), func(t *toolPlan) bool { return t.rank >= limit })
		if len(tools) == 0 {
			continue
		}
		guard := under(root, yaml.MappingNode, "servers", s.name, "guard")
		*under(guard, yaml.ScalarNode, "mode") = *scalar(string(sink.Deny))
		*under(guard, yaml.ScalarNode, "screen_all_str_args") = yaml.Node{Kind: yaml.ScalarNode, Value: "true"}
		if s.preset.add != "" {
			add(guard, "presets", s.preset.add)
		}
		guard.Content[0].HeadComment = s.preset.says
		if entries := get(guard, "tools"); entries != nil {
			for _, entry := range entries.Content {
				if mode := get(entry, "mode"); mode != nil {
					*mode = *scalar(string(sink.Deny))
				}
			}
		}
		own := current.Servers[s.name].Guard
		for _, t := range tools {
			if key, _ := toolKey(t.name); len(t.ruled) > 0 {
				t.write(under(guard, yaml.MappingNode, "tools", key), own.Commands != nil ||
					current.Guard.Commands != nil)
			}
		}
	}
	return root
}

// write adds the tool's rules to its entry. hasCommands says that a wider section has rules for command lines.
func (t *toolPlan) write(entry *yaml.Node, hasCommands bool) {
	var cautions []string
	for _, name := range t.ruled {
		r := t.advice[name]
		switch r.key {
		case "":
		case quotedArgs:
			under(entry, yaml.MappingNode, quotedArgs)
			*under(entry, yaml.ScalarNode, quotedArgs, name) = *scalar(string(r.context))
		default:
			add(entry, r.key, name)
		}
		if r.noOption {
			add(entry, noOptionArgs, name)
		}
		if r.key == commandArgs && !hasCommands && get(entry, "commands") == nil {
			*under(entry, yaml.ScalarNode, "commands", "profile") = *scalar(sink.OpenProfile)
		}
		if r.key != "" && r.says != "" {
			cautions = append(cautions, shown(name)+" "+r.says+".")
		}
	}
	entry.Content[0].HeadComment = strings.Join(cautions, "\n")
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

// under returns the node of the given kind at a path of keys, and makes what is missing.
func under(n *yaml.Node, kind yaml.Kind, path ...string) *yaml.Node {
	for _, key := range path {
		if n.Kind != yaml.MappingNode { // a key with no value
			*n = yaml.Node{Kind: yaml.MappingNode}
		}
		if n.Style = 0; get(n, key) == nil {
			n.Content = append(n.Content, scalar(key), new(yaml.Node))
		}
		n = get(n, key)
	}
	if n.Kind != kind {
		*n = yaml.Node{Kind: kind}
	}
	n.Style = 0
	return n
}

// add puts an item in the list under a map's key.
func add(n *yaml.Node, key, item string) {
	list := under(n, yaml.SequenceNode, key)
	if list.Style = yaml.FlowStyle; !slices.ContainsFunc(list.Content,
		func(n *yaml.Node) bool { return n.Value == item }) {
		list.Content = append(list.Content, scalar(item))
	}
}
