package preset

import (
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// runtimes maps a launcher to its ecosystem, since unrelated packages on npm and
// PyPI share names.
var runtimes = map[string]string{
	"node": "node", "npx": "node", "npm": "node", "pnpm": "node", "yarn": "node", "bun": "node", "bunx": "node",
	"python": "python", "python3": "python", "uv": "python", "uvx": "python", "pipx": "python",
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
		if launched, ok := runtimes[path.Base(word)]; ok {
			runtime = launched
			continue
		}
		for _, p := range All() {
			if (runtime == "" || runtime == p.Runtime) && p.namedIn(word) {
				return p, true
			}
		}
		isOption := strings.HasPrefix(word, "-")
		if !isOption && !isValue && !slices.Contains(leadIns, path.Base(word)) {
			break
		}
		isValue = slices.Contains(valueOptions, word)
	}
	return Preset{}, false
}

// The words that may stand between a launcher and the server's name.
var (
	leadIns      = strings.Fields("run exec dlx x tool tsx mcp fastmcp cli")
	valueOptions = strings.Fields("--directory --project --with --python --from --spec --package -p --prefix --registry")
)

func (p Preset) namedIn(word string) bool {
	word = "/" + strings.NewReplacer("=", "/", ":", "/").Replace(word) + "/"
	return slices.ContainsFunc(p.Programs, func(name string) bool { return strings.Contains(word, "/"+name+"/") })
}
