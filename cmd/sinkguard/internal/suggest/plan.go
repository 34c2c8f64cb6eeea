package suggest

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
)

// maxArguments is how many of one tool's arguments are written out.
const maxArguments = 64

type serverPlan struct {
	*server
	presets []presetMatch
	tools   []*toolPlan
}

type toolPlan struct {
	*tool
	advised []argumentPlan
	rank    int // among the tools of all servers; the highest are the first to be left out
}

type argumentPlan struct {
	*argument
	advice
}

// A ruleSource holds rules that were written by a person, which beat any guess.
type ruleSource struct {
	name   string
	blocks []lint.Block
	unused bool // the suggestion leaves these rules out
}

// plan advises on every argument, and returns the number of tools.
func (e *Evidence) plan(current *config.File) (servers []*serverPlan, tools int, err error) {
	top := lint.Blocks(current.Guard)
	var all []*toolPlan
	for _, s := range byName(e.servers) {
		p := &serverPlan{server: s}
		if p.presets, err = matchPresets(s, current); err != nil {
			return nil, 0, err
		}
		sources := []ruleSource{{name: "your config", blocks: slices.Concat(lint.Blocks(current.Servers[s.name].Guard), top)}}
		for _, match := range p.presets {
			sources = append(sources, match.source())
		}
		for _, t := range byName(s.tools) {
			p.tools = append(p.tools, planTool(t, sources))
		}
		servers, all = append(servers, p), append(all, p.tools...)
	}
	all = mostFirst(all, func(t *toolPlan) int { return t.calls })
	for i, t := range mostFirst(all, (*toolPlan).weight) {
		t.rank = i
	}
	return servers, len(all), nil
}

func planTool(t *tool, sources []ruleSource) *toolPlan {
	_, nameable := toolKey(t.name)
	var advised []argumentPlan
	for _, a := range byName(t.arguments) {
		advised = append(advised, argumentPlan{a, advise(t, a, nameable, sources)})
	}
	advised = mostFirst(advised, func(a argumentPlan) int { return a.weight() })
	advised = advised[:min(len(advised), maxArguments)]

	// A rule for a version holds for its name in any case, and cannot be lifted beside it.
	for i, a := range advised {
		if a.key == freeTextArgs && slices.ContainsFunc(advised, func(other argumentPlan) bool {
			return other.key == installerArgs && strings.EqualFold(other.name, a.name)
		}) {
			advised[i].advice = advice{says: "Stays screened: in another case, this name holds a version.", refuses: true}
		}
	}
	// So does a context, and one name can have only one.
	for i, a := range advised {
		if (a.key == freeTextArgs || a.key == quotedArgs) && slices.ContainsFunc(slices.Collect(maps.Values(t.arguments)), func(other *argument) bool {
			return other != a.argument && strings.EqualFold(other.name, a.name) && len(other.contexts) > 0
		}) {
			advised[i].advice = advice{says: "Stays screened: in another case, this name reaches a shell.", refuses: true}
		}
	}
	advised = mostFirst(advised, func(a argumentPlan) int { return a.weight() })
	return &toolPlan{tool: t, advised: advised}
}

func advise(t *tool, a *argument, toolIsNameable bool, sources []ruleSource) advice {
	guess := a.judgeWatched(a.judge())
	for _, source := range sources {
		for _, block := range source.blocks {
			i := slices.IndexFunc(block.Arguments, func(rule lint.Argument) bool {
				return rule.Matches(a.name) || guess.key == installerArgs && strings.EqualFold(rule.Name, a.name)
			})
			switch {
			case i < 0 || !block.Covers(t.name):
			case block.Arguments[i].Key == "no_option_args" && guess.key != freeTextArgs:
				// It adds to the other rules, and replaces none.
			case !source.unused && block.Arguments[i].Key != "no_option_args":
				return advice{says: "Left to " + block.Arguments[i].Key + " in " + source.name + "."}
			case guess.key == freeTextArgs:
				return advice{says: "Stays screened: " + source.name + " has a rule for it.", refuses: true}
			}
		}
	}
	if guess.key != "" && (!toolIsNameable || !nameableArgument(a.name)) || a.name == "" {
		return advice{refuses: a.flagged > 0,
			says: "Stays screened: a name was withheld, shortened or escaped in the log, or a rule cannot hold it."}
	}
	return guess
}

// weight says how much it matters that the advice is written out.
func (a advice) weight() int {
	switch {
	case a.key != "":
		return 2
	case a.refuses:
		return 1
	}
	return 0
}

func (t *toolPlan) weight() int {
	if len(t.advised) == 0 {
		return 0
	}
	return t.advised[0].weight()
}

// learned returns the arguments to add to a key, as YAML.
func (t *toolPlan) learned(key string) (names []string) {
	for _, a := range t.advised {
		if a.key == key {
			names = append(names, config.Quote(a.name))
		}
	}
	return names
}

func (t *toolPlan) hasRules() bool { return len(t.advised) > 0 && t.advised[0].key != "" }
