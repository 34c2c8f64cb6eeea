package suggest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/sink"
)

// A presetMatch holds the rules of the presets that know a server's tools. Even if they go unused, the
// arguments that they name are known to reach a shell, and no guess makes those free text.
type presetMatch struct {
	ruleSource
	add  string // the preset to add, or ""
	says string
}

func matchPreset(s *server, current *config.File) (m presetMatch, err error) {
	tools := slices.DeleteFunc(slices.Collect(maps.Keys(s.tools)), rules.IsRequestTool)
	inConfig := slices.Concat(current.Guard.Presets, current.Servers[s.name].Guard.Presets)
	best, _ := preset.ForTools(tools)
	for _, p := range preset.All() {
		own := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !p.HasTool(tool) })
		if len(own) == 0 {
			continue
		}
		file, err := config.Parse(p.YAML)
		if err != nil {
			return m, fmt.Errorf("preset %s: %w", p.Name, err)
		}
		guard, err := file.NewGuard("")
		if err != nil {
			return m, fmt.Errorf("preset %s: %w", p.Name, err)
		}
		blocks := lint.Blocks(file.Guard)
		source := ruleSource{name: "the preset " + p.Name, blocks: blocks}
		switch {
		case slices.Contains(inConfig, p.Name):
			if m.unused || m.add != "" {
				m = presetMatch{}
			}
			m.name, m.blocks = source.name, append(m.blocks, blocks...)
		case m.name != "" && !m.unused:
		// Tools with common names, such as search_docs or read_file, prove nothing.
		case !slices.ContainsFunc(blocks,
			func(b lint.Block) bool { return len(b.Arguments) > 0 && slices.ContainsFunc(own, b.Covers) }):
		case p.Name == best.Name && s.harmlessCallsPass(guard):
			m = presetMatch{source, p.Name, "These are the tools of " + p.Server + "."}
		default:
			source.unused = true
			m = presetMatch{source, "", fmt.Sprintf("If this is %s, consider the preset %s.", p.Server, p.Name)}
		}
	}
	return m, nil
}

func (s *server) harmlessCallsPass(guard *sink.Guard) bool {
	r := newReplay(guard, nil)
	for _, t := range s.tools {
		if slices.ContainsFunc(t.calls,
			func(c call) bool { return c.harmless() && r.finding(t.name, c).verdict != "" }) {
			return false
		}
	}
	return true
}
