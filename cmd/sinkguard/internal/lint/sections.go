package lint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/sink"
)

// A Block is a guard section, or one entry of its tools.
type Block struct {
	Tool      string // a name or a glob; empty for the section itself
	Arguments []Argument
}

// An Argument is one name in a rule.
type Argument struct {
	Key  string // such as shell_args
	Name string
}

// anyArgument is the name that stands for every argument, where a key admits it.
const anyArgument = "*"

// Blocks returns the blocks of a valid config: the section, then its tools by name.
func Blocks(c sink.Config) []Block {
	blocks := []Block{{Arguments: arguments(reflect.ValueOf(c))}}
	for _, tool := range slices.Sorted(maps.Keys(c.Tools)) {
		blocks = append(blocks, Block{tool, arguments(reflect.ValueOf(c.Tools[tool]))})
	}
	return blocks
}

// Covers reports whether the block applies to a tool.
func (b Block) Covers(tool string) bool { return b.Tool == "" || rules.MatchTool(b.Tool, tool) }

// Matches reports whether the guard applies the rule to an argument of that name. Only a rule that
// asks for screening ignores case.
func (a Argument) Matches(name string) bool {
	return a.Name == name || a.Name == anyArgument || a.Key != "free_text_args" && strings.EqualFold(a.Name, name)
}

func arguments(rules reflect.Value) (all []Argument) {
	for field, value := range rules.Fields() {
		key := field.Tag.Get("yaml")
		if !strings.HasSuffix(key, "_args") && !strings.HasSuffix(key, "_keys") || value.Kind() == reflect.Bool {
			continue
		}
		first := len(all)
		for index, name := range value.Seq2() {
			if value.Kind() == reflect.Map {
				name = index
			}
			all = append(all, Argument{key, name.String()})
		}
		slices.SortFunc(all[first:], func(a, b Argument) int { return strings.Compare(a.Name, b.Name) })
	}
	return all
}

// MissingSection warns if other servers have sections and the named one does not, as when a name is misspelled.
func MissingSection(file *config.File, server string) []string {
	if _, ok := file.Servers[server]; ok || server == "" || len(file.Servers) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s has no section for server %q, so only its top-level rules apply%s",
		file.Path, server, Hint(server, slices.Sorted(maps.Keys(file.Servers))))}
}

// MisspelledSections returns a warning for each section of file that none of the servers
// selects but one nearly does. Others may be there for other proxies.
func MisspelledSections(file *config.File, servers []string) (warnings []string) {
	for _, section := range slices.Sorted(maps.Keys(file.Servers)) {
		name, near := text.Nearest(section, servers)
		if _, hasOwn := file.Servers[name]; near && !hasOwn && !slices.Contains(servers, section) {
			warnings = append(warnings,
				fmt.Sprintf("%s: the section for %q applies to no server here%s", file.Path, section, didYouMean(name)))
		}
	}
	return warnings
}

// Unused holds the server sections of a config, for a check that applies none of them.
type Unused map[string]config.Server

// Check names each section that has a rule for tool. It removes them from s, so that each is named once.
func (s Unused) Check(tool string) (warnings []string) {
	for _, server := range slices.Sorted(maps.Keys(s)) {
		for glob := range s[server].Guard.Tools {
			if rules.MatchTool(glob, tool) {
				warnings = append(warnings,
					fmt.Sprintf("the rules for %.80q in servers.%s do not apply here; add --name %[2]q", tool, server))
				delete(s, server)
				break
			}
		}
	}
	return warnings
}

// Hint returns the end of a warning: the candidate nearest to name, or else a list of the candidates.
func Hint(name string, candidates []string) string {
	const maxListed = 8
	if near, ok := text.Nearest(name, candidates); ok {
		return didYouMean(near)
	}
	var listed []string
	for _, candidate := range slices.Compact(slices.Sorted(slices.Values(candidates))) {
		listed = append(listed, fmt.Sprintf("%.80q", candidate))
	}
	if len(listed) == 0 {
		return ""
	}
	if more := len(listed) - maxListed; more > 0 {
		listed = append(listed[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return "; there are " + strings.Join(listed, ", ")
}

// toolHint is Hint for a name that may be a glob. The text before the first
// wildcard is compared with as much of each tool's name.
func toolHint(glob string, tools []string) string {
	if n := strings.IndexAny(glob, "*?["); n > 0 {
		var starts []string
		for _, tool := range tools {
			starts = append(starts, tool[:min(len(tool), n)])
		}
		if near, ok := text.Nearest(glob[:n], starts); ok {
			return didYouMean(tools[slices.Index(starts, near)])
		}
	}
	return Hint(glob, tools)
}

func didYouMean(name string) string { return fmt.Sprintf("; did you mean %.128q?", name) }
