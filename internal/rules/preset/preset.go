// Package preset holds the ready-made guard rules for servers with a published
// injection flaw and for those whose job is a shell. It also tells which server a command line or a set of tools is.
//
// A preset is a config file in the data directory, and its name is the file's.
// Header comments of the form "# key: value" describe it:
//
//	server    what the server is, and its affected versions
//	cve       the flaw, if there is one
//	runtime   node or python
//	programs  package, program, directory or script names in its command line
//	tools     names or globs for its tools, less those that many servers have
//
// A key that holds a list may be repeated.
package preset

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/text"
)

//go:embed data/*.yaml
var files embed.FS

// A Preset is the rules for one server, and the names that identify that server.
type Preset struct {
	Name     string
	Server   string
	CVE      string
	Runtime  string
	Programs []string
	Tools    []string
	// YAML is the whole config file.
	YAML string
}

var index = sync.OnceValue(func() []Preset {
	// Neither call can fail: the pattern is constant and the files are in memory.
	names, _ := fs.Glob(files, "data/*.yaml")
	presets := make([]Preset, len(names))
	for i, name := range names {
		data, _ := files.ReadFile(name)
		presets[i] = parse(strings.TrimSuffix(path.Base(name), ".yaml"), string(data))
	}
	return presets
})

func parse(name, text string) Preset {
	p := Preset{Name: name, YAML: text}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch key {
		case "# server":
			p.Server = value
		case "# cve":
			p.CVE = value
		case "# runtime":
			p.Runtime = value
		case "# programs":
			p.Programs = append(p.Programs, strings.Fields(value)...)
		case "# tools":
			p.Tools = append(p.Tools, strings.Fields(value)...)
		}
	}
	return p
}

// All returns every preset, by name. Callers must not change the result.
func All() []Preset { return index() }

// Names returns the presets' names in order.
func Names() []string {
	var names []string
	for _, p := range All() {
		names = append(names, p.Name)
	}
	return names
}

// Lookup returns the named preset, or an error that lists the known names.
func Lookup(name string) (Preset, error) {
	names := Names()
	if i := slices.Index(names, name); i >= 0 {
		return All()[i], nil
	}
	hint := ""
	if near, ok := text.Nearest(name, names); ok {
		hint = fmt.Sprintf(" (did you mean %q?)", near)
	}
	return Preset{}, fmt.Errorf("unknown preset %q%s; the presets are %s", name, hint, strings.Join(names, ", "))
}

// HasTool reports whether the preset's server has a tool of this name.
func (p Preset) HasTool(tool string) bool {
	return slices.ContainsFunc(p.Tools, func(glob string) bool { return rules.MatchTool(glob, tool) })
}

// JudgesCommands reports whether the preset has an argument that is a whole command line.
func (p Preset) JudgesCommands() bool { return strings.Contains(p.YAML, " command_args:") }

// ForTools returns the preset whose server has most of these tools, provided
// that it has more than half of them.
func ForTools(tools []string) (best Preset, ok bool) {
	most := len(tools) / 2
	for _, p := range All() {
		n := 0
		for _, tool := range tools {
			if p.HasTool(tool) {
				n++
			}
		}
		if n > most {
			best, most, ok = p, n, true
		}
	}
	return best, ok
}
