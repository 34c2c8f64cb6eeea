package sink

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// presetLayers returns the layers of the presets that c names, the server's first.
func presetLayers(c *Config) (stack, error) {
	var layers stack
	var seen []string
	for _, section := range []*Config{c.Server, c} {
		if section == nil {
			continue
		}
		for _, name := range section.Presets {
			if slices.Contains(seen, name) {
				continue
			}
			seen = append(seen, name)
			rules, err := loadPreset(name)
			if err != nil {
				return nil, &ConfigError{Path: []string{"presets"}, InServer: section != c, Problem: err.Error()}
			}
			for _, l := range layersOf(rules, nil) {
				// A preset's mode holds for its own rules alone: see stack.mode.
				l.inPreset, l.Mode = true, ""
				for _, shell := range rules.Shells {
					l.shells = append(l.shells, quoting.Shell(shell))
				}
				layers = append(layers, l)
			}
		}
	}
	return layers, nil
}

func loadPreset(name string) (*Config, error) {
	p, err := preset.Lookup(name)
	if err != nil {
		return nil, err
	}
	var file struct {
		Version int    `yaml:"version"`
		Guard   Config `yaml:"guard"`
	}
	if err := yaml.Load([]byte(p.YAML), &file, yaml.WithKnownFields()); err != nil {
		return nil, fmt.Errorf("preset %s: %w", name, err)
	}
	return &file.Guard, nil
}

// extendPresetCommands adds the user's command rules to those of the presets,
// provided that the user names no command argument for them to judge.
func (s stack) extendPresetCommands() error {
	if slices.ContainsFunc(s, func(l *layer) bool { return !l.inPreset && len(l.CommandArgs) > 0 }) {
		return nil
	}
	for _, own := range slices.Backward(s) {
		if own.inPreset || own.Commands == nil {
			continue
		}
		for _, l := range s {
			if !l.inPreset || l.Commands == nil || !own.covers(l.tool) {
				continue
			}
			l.Commands = &Commands{
				Profile: cmp.Or(own.Commands.Profile, l.Commands.Profile),
				Allow:   slices.Concat(own.Commands.Allow, l.Commands.Allow),
				Ask:     slices.Concat(own.Commands.Ask, l.Commands.Ask),
				Deny:    slices.Concat(own.Commands.Deny, l.Commands.Deny),
				Default: cmp.Or(own.Commands.Default, l.Commands.Default),
			}
			own.commands = nil
			if err := l.compileCommands(); err != nil {
				return err
			}
		}
	}
	return nil
}
