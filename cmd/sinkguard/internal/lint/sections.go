package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/text"
)

// MisspelledSections returns a warning for each section of file that none of the servers
// selects but one nearly does. Others may be there for other proxies.
func MisspelledSections(file *config.File, servers []string) (warnings []string) {
	for _, section := range slices.Sorted(maps.Keys(file.Servers)) {
		name, near := text.Nearest(section, servers)
		if _, hasOwn := file.Servers[name]; near && !hasOwn && !slices.Contains(servers, section) {
			warnings = append(warnings, fmt.Sprintf("%s: the section for %q applies to no server here; did you "+
				"mean %q?", file.Path, section, name))
		}
	}
	return warnings
}

// Unused holds the tool rules of a config's server sections, by server, for a
// check that uses none of them. The nil value holds none.
type Unused map[string][]Block

// NewUnused returns the sections of file that have rules for single tools.
func NewUnused(file *config.File) Unused {
	s := Unused{}
	for server, section := range file.Servers {
		if len(section.Guard.Tools) > 0 {
			s[server] = Blocks(section.Guard)[1:]
		}
	}
	return s
}

// Check names each section that has a rule for tool. It removes them from s, so that each is named once.
func (s Unused) Check(tool string) (warnings []string) {
	for _, server := range slices.Sorted(maps.Keys(s)) {
		if slices.ContainsFunc(s[server], func(b Block) bool { return b.Covers(tool) }) {
			warnings = append(warnings,
				fmt.Sprintf("the rules for %.80q in servers.%s do not apply here; add --name %[2]q", tool, server))
			delete(s, server)
		}
	}
	return warnings
}
