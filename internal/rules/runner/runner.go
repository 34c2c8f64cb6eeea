// Package runner lists the runtimes and package runners, such as node and uvx, that stand
// before a server's own name on its command line.
package runner

import (
	"slices"
	"strings"
)

var (
	ecosystems = map[string]string{
		"node": "node", "npx": "node", "npm": "node", "pnpm": "node", "pnpx": "node", "yarn": "node",
		"bun": "node", "bunx": "node", "deno": "node", "tsx": "node",
		"python": "python", "uv": "python", "uvx": "python", "pipx": "python", "poetry": "python",
	}
	verbs = strings.Fields("run exec dlx x tool")
	// sourceOptions take a package or a directory of code.
	sourceOptions = strings.Fields("--directory --project --prefix --from --spec --package --with --with-editable")
	otherOptions  = strings.Fields("-p --python --registry")
)

// Ecosystem returns "node" or "python" for the name of a runner, with any version, and otherwise "".
func Ecosystem(name string) string { return ecosystems[strings.TrimRight(name, "0123456789.")] }

// IsVerb reports whether word is a runner's subcommand that starts its first operand.
func IsVerb(word string) bool { return slices.Contains(verbs, word) }

// TakesValue reports whether the word after a runner's option is that option's value.
func TakesValue(option string) bool {
	return TakesCode(option) || slices.Contains(otherOptions, option)
}

// TakesCode reports whether the value of a runner's option is a package, or the directory of one.
func TakesCode(option string) bool { return slices.Contains(sourceOptions, option) }
