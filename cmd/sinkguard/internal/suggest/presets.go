package suggest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
)

// A presetMatch is a preset that has rules for a server's tools.
type presetMatch struct {
	preset.Preset
	blocks []lint.Block
	// If neither is set, too few of the tools are the preset's to be sure of it.
	inConfig, added bool
}

func matchPresets(s *server, current *config.File) (matches []presetMatch, err error) {
	inConfig := slices.Concat(current.Guard.Presets, current.Servers[s.name].Guard.Presets)
	tools := slices.Collect(maps.Keys(s.tools))
	best, _ := preset.ForTools(tools)
	for _, p := range preset.All() {
		own := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !p.HasTool(tool) })
		if len(own) == 0 {
			continue
		}
		file, err := config.Parse(p.YAML)
		if err != nil {
			return nil, fmt.Errorf("preset %s: %w", p.Name, err)
		}
		m := presetMatch{Preset: p, blocks: lint.Blocks(file.Guard)}
		m.inConfig = slices.Contains(inConfig, p.Name)
		// One harmless tool with a common name, such as search_docs, proves nothing.
		if len(own) > 1 || m.hasRulesFor(own[0]) {
			m.added = !m.inConfig && p.Name == best.Name
			matches = append(matches, m)
		}
	}
	return matches, nil
}

func (m presetMatch) hasRulesFor(tool string) bool {
	return slices.ContainsFunc(m.blocks, func(b lint.Block) bool { return len(b.Arguments) > 0 && b.Covers(tool) })
}

// source holds back the arguments that the preset names, even if it is not in
// use: they are the ones that are known to reach a shell.
func (m presetMatch) source() ruleSource {
	return ruleSource{name: "the preset " + m.Name, blocks: m.blocks, unused: !m.inConfig && !m.added}
}

func (m presetMatch) describe() string {
	about := fmt.Sprintf("the preset %s, for %s", m.Name, m.Server)
	if m.CVE != "" {
		about += " (" + m.CVE + ")"
	}
	if m.inConfig || m.added {
		return "These tools match " + about + "."
	}
	return "Some of these tools match " + about + ". If this is that server, add the preset to presets."
}
