package lint

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules"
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
func (b Block) Covers(tool string) bool {
	return b.Tool == "" || rules.MatchTool(b.Tool, tool)
}

// exempts reports whether the rule lifts screening, where all others ask for it.
func (a Argument) exempts() bool { return a.Key == "free_text_args" }

// Matches reports whether the guard applies the rule to an argument of that name.
func (a Argument) Matches(name string) bool {
	return a.Name == name || a.Name == anyArgument || !a.exempts() && strings.EqualFold(a.Name, name)
}

func arguments(rules reflect.Value) (all []Argument) {
	for field, value := range rules.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if !strings.HasSuffix(key, "_args") && !strings.HasSuffix(key, "_keys") {
			continue
		}
		var names []string
		switch value.Kind() {
		case reflect.Slice:
			for _, name := range value.Seq2() {
				names = append(names, name.String())
			}
		case reflect.Map:
			for name := range value.Seq() {
				names = append(names, name.String())
			}
			slices.Sort(names)
		}
		for _, name := range names {
			all = append(all, Argument{key, name})
		}
	}
	return all
}
