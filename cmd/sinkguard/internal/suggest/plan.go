package suggest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// The config keys that an argument can be added to.
const (
	commandArgs   = "command_args"
	freeTextArgs  = "free_text_args"
	installerArgs = "installer_args"
	noOptionArgs  = "no_option_args"
	quotedArgs    = "quoted_args"
)

// An advice says what to do with one argument of one tool. The zero value leaves it to the screen.
type advice struct {
	key      string          // the rule to add it to
	context  quoting.Context // for quotedArgs
	noOption bool            // add it to noOptionArgs as well
	watched  bool            // it is free text because the watch found its values harmless
	// With a key, says is a caution that follows the argument's name. Without, it is why flagged values stay refused.
	says string
}

// maxArguments is how many of one tool's arguments get a rule.
const maxArguments = 64

// A ruleSource holds rules that a person wrote, which beat any that are learned.
type ruleSource struct {
	name   string
	blocks []lint.Block
	unused bool // the suggestion leaves these rules out
}

// plan advises on every argument of the servers that start programs, or may. It also returns the number of their tools.
func (e *Evidence) plan(current *config.File) (servers []*server, tools int) {
	var all []*tool
	for _, s := range byName(e.servers) {
		if s.startsNoProgram() || !s.nameable() {
			continue
		}
		own := slices.Concat(lint.Blocks(current.Servers[s.name].Guard), lint.Blocks(current.Guard))
		s.preset = matchPreset(s, current)
		sources := []ruleSource{{name: "your config", blocks: own}, s.preset.ruleSource}
		if !quotes(sources, "") && len(current.Guard.Presets)+len(current.Servers[s.name].Guard.Presets) == 0 {
			s.stops = audit.Metachars
		}
		for _, t := range s.tools {
			t.plan(sources)
			t.stops = t.unneeded(sources)
			s.stops = without(s.stops, without(audit.Metachars, t.stops))
		}
		servers, all = append(servers, s), append(all, byName(s.tools)...)
	}
	for i, t := range mostFirst(all, func(t *tool) int { return len(t.calls) * min(len(t.ruled), 1) }) {
		t.rank = i
	}
	return servers, len(all)
}

func (t *tool) plan(sources []ruleSource) {
	for _, c := range t.calls {
		for _, v := range c.shapes {
			if a := t.arguments[v.Name]; v.Type != "null" {
				if a.values = append(a.values, v); c.harmless() {
					a.harmless = append(a.harmless, v)
				}
			}
		}
	}
	spellings := map[string]int{}
	for name := range t.arguments {
		spellings[strings.ToLower(strings.ToUpper(name))]++
	}
	_, nameable := toolKey(t.name)
	for _, a := range byName(t.arguments) {
		r := a.loosen(a.advise())
		r.noOption = a.fitsNoOption(r)
		if spellings[strings.ToLower(strings.ToUpper(a.name))] > 1 { // a rule for one would hold for all
			r = a.loosen(advice{says: "the tool has this name in several cases"})
		}
		switch a.advice = overrule(r, t.name, a.name, sources); {
		case a.advice.key == "" && !a.advice.noOption:
		case nameable && a.nameable() && len(t.ruled) < maxArguments:
			t.ruled = append(t.ruled, a)
		default:
			a.advice = advice{says: "no rule can hold its name as the log has it, or the tool has too many arguments"}
		}
	}
}

// overrule returns r, unless a person's rule names the argument.
func overrule(r advice, tool, argument string, sources []ruleSource) advice {
	for _, source := range sources {
		for _, block := range source.blocks {
			for _, rule := range block.Arguments {
				named := rule.Matches(argument) || strings.EqualFold(rule.Name, argument) && r.key != freeTextArgs
				switch {
				case !named || !block.Covers(tool) || rule.Key == "unwatched_args" || rule.Key == "option_args":
				case !source.unused && rule.Key != noOptionArgs:
					return advice{says: "it is in " + rule.Key + " in " + source.name}
				case r.key == freeTextArgs && !r.watched, r.key == commandArgs && !source.unused:
					return advice{says: source.name + " has a rule for it"}
				case !source.unused: // no_option_args adds to the other rules, but a narrower rule would lift it
					r.noOption = r.key != ""
				}
			}
		}
	}
	return r
}

// A presetMatch holds the rules of the presets that know a server's tools. Even if they go unused, the
// arguments that they name are known to reach a shell, and no guess makes those free text.
type presetMatch struct {
	ruleSource
	add  string // the preset to add, or ""
	says string
}

func matchPreset(s *server, current *config.File) (m presetMatch) {
	tools := slices.DeleteFunc(slices.Collect(maps.Keys(s.tools)), rules.IsRequestTool)
	inConfig := slices.Concat(current.Guard.Presets, current.Servers[s.name].Guard.Presets)
	best, _ := preset.ForTools(tools)
	for _, p := range preset.All() {
		own := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !p.HasTool(tool) })
		if len(own) == 0 {
			continue
		}
		file, _ := config.Parse(p.YAML) // every preset loads
		guard, _ := file.NewGuard("")
		blocks := lint.Blocks(file.Guard)
		hasRules := func(b lint.Block) bool { return len(b.Arguments) > 0 && slices.ContainsFunc(own, b.Covers) }
		source := ruleSource{name: "the preset " + p.Name, blocks: blocks}
		switch {
		case slices.Contains(inConfig, p.Name):
			if m.unused || m.add != "" {
				m = presetMatch{}
			}
			m.name, m.blocks = source.name, append(m.blocks, blocks...)
		case m.name != "" && !m.unused:
		case !slices.ContainsFunc(blocks, hasRules): // tools with common names, such as read_file, prove nothing
		case p.Name == best.Name && s.harmlessCallsPass(guard):
			m = presetMatch{source, p.Name, "These are the tools of " + p.Server + "."}
		default:
			source.unused = true
			m = presetMatch{source, "", fmt.Sprintf("If this is %s, consider the preset %s.", p.Server, p.Name)}
		}
	}
	return m
}

func (s *server) harmlessCallsPass(guard *sink.Guard) bool {
	r := replay{guard: guard, known: map[string]finding{}}
	for _, t := range s.tools {
		refused := func(c call) bool { return c.harmless() && r.finding(t.name, c).verdict != "" }
		if slices.ContainsFunc(t.calls, refused) {
			return false
		}
	}
	return true
}
