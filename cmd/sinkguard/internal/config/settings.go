package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/text"
)

// A Setting is one key of a file, in a form that can be written to another.
// Aliases and merge keys are resolved, and comments are gone.
type Setting struct {
	Key   string
	Value string   // as YAML, on one line
	Items []string // of a list, each as YAML
	Keys  Settings // of a map
}

// Settings are the keys of a map, in the file's order.
type Settings []Setting

// Settings returns what the file sets.
func (f *File) Settings() Settings { return settingsOf(f.tree) }

// Get returns the setting with the given key, or the zero Setting.
func (s Settings) Get(key string) Setting {
	if i := slices.IndexFunc(s, func(s Setting) bool { return s.Key == key }); i >= 0 {
		return s[i]
	}
	return Setting{}
}

// Without returns the settings that have none of the given keys.
func (s Settings) Without(keys ...string) Settings {
	return slices.DeleteFunc(slices.Clone(s), func(s Setting) bool { return slices.Contains(keys, s.Key) })
}

func settingsOf(n *yaml.Node) (all Settings) {
	var values map[string]yaml.Node
	if n == nil || n.Load(&values) != nil {
		return nil
	}
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(values[a].Line-values[b].Line, values[a].Column-values[b].Column)
	}) {
		value := values[key]
		all = append(all, settingOf(key, &value))
	}
	return all
}

func settingOf(key string, n *yaml.Node) Setting {
	n = cmp.Or(n.Alias, n)
	s := Setting{Key: key, Value: Quote(n.Value)}
	switch {
	case isNull(n):
		s.Value = "null"
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			s.Items = append(s.Items, settingOf("", item).Value)
		}
		s.Value = "[" + strings.Join(s.Items, ", ") + "]"
	case n.Kind == yaml.MappingNode:
		var parts []string
		s.Keys = settingsOf(n)
		for _, inner := range s.Keys {
			parts = append(parts, Quote(inner.Key)+": "+inner.Value)
		}
		s.Value = "{" + strings.Join(parts, ", ") + "}"
	case isPlain(n) && (n.ShortTag() != "!!str" || plainWord().MatchString(n.Value)):
		s.Value = n.Value // a bare "yes" may be meant as a boolean, which quotes would spoil
	}
	return s
}

var (
	plainWord = text.LazyRegexp(`^[A-Za-z][\w.-]*$`)
	keyword   = text.LazyRegexp(`(?i)^(null|true|false|yes|no|on|off|y|n|nan|inf|infinity)$`)
)

// Quote returns YAML that reads as the string s wherever it stands, as a key or
// a value. The result is one line, and safe for a terminal.
func Quote(s string) string {
	if plainWord().MatchString(s) && !keyword().MatchString(s) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		switch char := string(r); {
		case r == '"' || r == '\\':
			b.WriteString(`\` + char)
		case text.Line(char) == char:
			b.WriteString(char)
		case r > 0xffff:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return `"` + b.String() + `"`
}

// Parse reads src as Load would read a file, but leaves state_dir as written.
func Parse(src string) (*File, error) {
	if len(src) > maxFileSize {
		return nil, errorf(0, "", "a config may be at most %d KiB", maxFileSize>>10)
	}
	f := &File{Version: currentVersion}
	if err := f.parse(src); err != nil {
		return nil, err
	}
	if err := cmp.Or(f.check(), f.Err()); err != nil {
		return nil, err
	}
	return f, nil
}
