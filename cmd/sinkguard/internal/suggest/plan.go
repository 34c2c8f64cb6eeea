package suggest

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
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

func (r advice) isRule() bool { return r.key != "" || r.noOption }

// maxArguments is how many of one tool's arguments get a rule.
const maxArguments = 64

// A serverPlan is what to write for one server.
type serverPlan struct {
	*server
	preset presetMatch
	tools  []*toolPlan
}

type toolPlan struct {
	*tool
	advice map[string]advice // by argument
	ruled  []string          // the arguments that get a rule
	rank   int               // among the tools of all servers; the highest are the first to be left out
}

// A ruleSource holds rules that a person wrote, which beat any that are learned.
type ruleSource struct {
	name   string
	blocks []lint.Block
	unused bool // the suggestion leaves these rules out
}

// plan advises on every argument of the servers that start programs, or may. It also returns the number of their tools.
func (e *Evidence) plan(current *config.File) (servers []*serverPlan, tools int, err error) {
	var all []*toolPlan
	for _, s := range byName(e.servers) {
		if s.startsNoProgram() || !nameableServer(s.name) {
			continue
		}
		p := &serverPlan{server: s}
		if p.preset, err = matchPreset(s, current); err != nil {
			return nil, 0, err
		}
		sources := []ruleSource{
			{name: "your config", blocks: slices.Concat(lint.Blocks(current.Servers[s.name].Guard),
				lint.Blocks(current.Guard))},
			p.preset.ruleSource,
		}
		for _, t := range byName(s.tools) {
			p.tools = append(p.tools, planTool(t, sources))
		}
		servers, all = append(servers, p), append(all, p.tools...)
	}
	for i, t := range mostFirst(all, func(t *toolPlan) int { return len(t.calls) * min(len(t.ruled), 1) }) {
		t.rank = i
	}
	return servers, len(all), nil
}

func planTool(t *tool, sources []ruleSource) *toolPlan {
	t.tally()
	p := &toolPlan{tool: t, advice: map[string]advice{}}
	_, nameable := toolKey(t.name)
	spellings := map[string]int{}
	for name := range t.arguments {
		spellings[strings.ToLower(strings.ToUpper(name))]++
	}
	for _, a := range byName(t.arguments) {
		r := a.advise()
		twin := spellings[strings.ToLower(strings.ToUpper(a.name))] > 1
		if twin { // a rule for one would hold for all
			r = advice{says: "the tool has this name in several cases"}
		}
		r = a.loosen(r)
		r.noOption = !twin && a.fitsNoOption(r)
		if r = overrule(r, t.name, a.name, sources); r.isRule() {
			if nameable && nameableArgument(a.name) && len(p.ruled) < maxArguments {
				p.ruled = append(p.ruled, a.name)
			} else {
				r = advice{says: "no rule can hold its name as the log has it, or the tool has too many arguments"}
			}
		}
		p.advice[a.name] = r
	}
	return p
}

// overrule returns r, unless a person's rule names the argument.
func overrule(r advice, tool, argument string, sources []ruleSource) advice {
	for _, source := range sources {
		for _, block := range source.blocks {
			for _, rule := range block.Arguments {
				switch named := rule.Matches(argument) || strings.EqualFold(rule.Name, argument) &&
					r.key != freeTextArgs; {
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
