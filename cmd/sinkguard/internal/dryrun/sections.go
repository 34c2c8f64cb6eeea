package dryrun

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
)

// Sections holds the tool rules of a config's server sections, by server, for a
// check that uses none of them. The nil value holds none.
type Sections map[string][]lint.Block

// SectionsOf returns the sections of file that have rules for single tools.
func SectionsOf(file *config.File) Sections {
	s := Sections{}
	for server, section := range file.Servers {
		if len(section.Guard.Tools) > 0 {
			s[server] = lint.Blocks(section.Guard)[1:]
		}
	}
	return s
}

// Warnings names each section that has a rule for the line's tool. It removes them
// from s, so that each is named once.
func (s Sections) Warnings(line []byte) (warnings []string) {
	if len(s) == 0 {
		return nil
	}
	tool, _, err := parseCall(line)
	if err != nil {
		return nil
	}
	for _, server := range slices.Sorted(maps.Keys(s)) {
		if slices.ContainsFunc(s[server], func(b lint.Block) bool { return b.Covers(tool) }) {
			warnings = append(warnings, fmt.Sprintf("the rules for %.80q in servers.%s do not apply here; add --name %[2]q", tool, server))
			delete(s, server)
		}
	}
	return warnings
}
