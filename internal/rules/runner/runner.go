// Package runner lists the runtimes and package runners, such as node and uvx, that stand
// before a server's own name on its command line.
package runner

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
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

var (
	shellCommand = text.LazyRegexp(`(^|/)(ba|da|z)?sh -l?c$`)
	startsServer = text.LazyRegexp(`^((cd|export|source|\.) [^;&|\n]+(&&|;) *)*([^;&|\n]+)$`)
	shellWord    = text.LazyRegexp(`(?:"[^"]*"|'[^']*'|[^\s;&<>"'])+`)
	unquote      = strings.NewReplacer(`"`, "", "'", "", "$HOME", "~", "${HOME}", "~")
)

// SplitScript replaces the script of "sh -c" by its words, if all it does is start the server.
// A longer script is the server's code, and the paths in that are not the user's grants.
func SplitScript(args []string) []string {
	if len(args) < 3 || !shellCommand().MatchString(args[0]+" "+args[1]) || !startsServer().MatchString(args[2]) {
		return args
	}
	words := shellWord().FindAllString(args[2], -1)
	for i, word := range words {
		words[i] = unquote.Replace(word)
	}
	return slices.Concat(args[:1], words, args[3:])
}

// Command returns the words of the command that args start in the end: behind wrappers such as env,
// and at the end of a script that [SplitScript] would split. args is not empty.
func Command(args []string) []string {
	args = args[program.SkipWrappers(args):]
	if slices.Equal(SplitScript(args), args) {
		return args
	}
	parts := startsServer().FindStringSubmatch(args[2])
	words := SplitScript([]string{args[0], args[1], parts[len(parts)-1]})[1:]
	for len(words) > 1 && (words[0] == "exec" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	if len(words) == 0 {
		return args
	}
	return words[program.SkipWrappers(words):]
}
