package preset

import (
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/text"
)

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
