// Package preset holds the ready-made guard rules for servers with a published
// injection flaw and for those whose job is a shell. It also tells which server a
// command line or a set of tools is.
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
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/runner"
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

// All returns every preset, by name. Callers must not change the result.
var All = sync.OnceValue(func() (all []Preset) {
	entries, _ := files.ReadDir("data") // the files are in memory
	for _, entry := range entries {
		data, _ := files.ReadFile("data/" + entry.Name())
		header := map[string]string{}
		for line := range strings.Lines(string(data)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if strings.HasPrefix(key, "#") {
				header[key] = strings.TrimSpace(header[key] + " " + value)
			}
		}
		all = append(all, Preset{
			Name: strings.TrimSuffix(entry.Name(), ".yaml"), YAML: string(data),
			Server: header["# server"], CVE: header["# cve"], Runtime: header["# runtime"],
			Programs: strings.Fields(header["# programs"]), Tools: strings.Fields(header["# tools"]),
		})
	}
	return all
})

// Names returns the presets' names in order.
func Names() (names []string) {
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
	fewest := (len(tools) + 1) / 2 // of the tools that are not its own
	for _, p := range All() {
		if others := len(slices.DeleteFunc(slices.Clone(tools), p.HasTool)); others < fewest {
			best, fewest, ok = p, others, true
		}
	}
	return best, ok
}

// decoration is what may follow a name: an extension, extras or a version.
var decoration = text.LazyRegexp(`(\.(git|exe|cmd))?(\[[^/]*\])?(\b@[^/]*|[=~>]=[^/]*|#[^/]*)?$`)

// ForCommand returns the preset for the server that a command line starts.
//
// Only the words up to the server's own name count: a directory of the same name
// that is handed to another server does not.
func ForCommand(argv []string) (Preset, bool) {
	runtime, isValue := "", false
	for _, arg := range argv {
		word := decoration().ReplaceAllString(strings.ToLower(strings.ReplaceAll(arg, `\`, "/")), "")
		if ecosystem := runner.Ecosystem(path.Base(word)); ecosystem != "" {
			runtime, isValue = ecosystem, false // unrelated packages on npm and PyPI share names
			continue
		}
		for _, p := range All() {
			if (runtime == "" || runtime == p.Runtime) && p.namedIn(word) {
				return p, true
			}
		}
		isOption := strings.HasPrefix(word, "-")
		if !isOption && !isValue && !runner.IsVerb(word) && !slices.Contains(leadIns, path.Base(word)) {
			break
		}
		isValue = runner.TakesValue(word)
	}
	return Preset{}, false
}

// leadIns may stand before the server's name, besides runners and their verbs.
var leadIns = strings.Fields("mcp fastmcp cli")

func (p Preset) namedIn(word string) bool {
	word = "/" + strings.NewReplacer("=", "/", ":", "/").Replace(word) + "/"
	return slices.ContainsFunc(p.Programs, func(name string) bool { return strings.Contains(word, "/"+name+"/") })
}
