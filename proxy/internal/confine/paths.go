package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

var (
	shellCommand = text.LazyRegexp(`(^|/)(ba|da|z)?sh -l?c$`)
	startsServer = text.LazyRegexp(`^((cd|export|source|\.) [^;&|\n]+(&&|;) *)*[^;&|\n]+$`)
	shellWord    = text.LazyRegexp(`(?:"[^"]*"|'[^']*'|[^\s;&<>"'])+`)
	unquote      = strings.NewReplacer(`"`, "", "'", "", "$HOME", "~", "${HOME}", "~")
)

// commandPaths are the paths that a command line names or implies. They are absolute,
// and keep their symlinks.
type commandPaths struct {
	// files are read, and data directories also written.
	files, data []string
	// code is the server's program and packages. projects hold code, and may hold data too.
	code, projects []string
	// Of trees, only the source files are the server's: the rest may be the user's documents.
	trees []string
	// searched is where "python -m" looks first, in vain, for its module.
	searched []string
}

// findPaths sorts the paths on the command line of program, which runs in dir.
func findPaths(program string, args []string, dir string) (p commandPaths) {
	p.addScript(program, true)
	args = splitScript(args)
	// The words between a runner and the server's name are the runner's.
	inRunner := isRunner(args[0])
	for i := 1; i < len(args); i++ {
		option, value := args[i-1], args[i]
		if strings.HasPrefix(value, "-") {
			option, value, _ = strings.Cut(value, "=")
		}
		path, info := operand(dir, value)
		if info == nil && inRunner {
			path, info = operand(dir, value+".js")
		}
		switch {
		case inRunner && option == "-m":
			p.addModule(dir, value)
		case inRunner && (value == "run" || value == "start" || value == "task"):
			if hasManifest(dir) {
				p.addProject(dir)
			}
		case info == nil:
		case !info.IsDir() && isRunner(path):
			p.addScript(path, true)
		case !info.IsDir() && (isSource(path) || inRunner):
			p.addScript(path, false)
		case !info.IsDir():
			p.files = append(p.files, path)
			p.addEnvironment(path) // as for bin/activate
		case option == "cd":
			dir = path
		case !workspace.HoldsHome(path) && (inRunner || option == "-cp" || option == "-classpath"):
			p.addProject(path)
			if option == "--directory" {
				dir = path
			}
		default:
			p.data = append(p.data, path)
		}
		inRunner = isRunner(args[i]) && (info == nil || !info.IsDir()) ||
			inRunner && (strings.HasPrefix(args[i], "-") || runner.IsVerb(value) || runner.TakesValue(option))
	}
	if filepath.Base(args[0]) == "npx" {
		p.addModules(dir) // it prefers a package of the project's
	}
	return p
}

func isRunner(program string) bool { return runner.Ecosystem(filepath.Base(program)) != "" }

// splitScript replaces the script of "sh -c" by its words, if all it does is start the server.
// A longer script is the server's code, and the paths in that are not the user's grants.
func splitScript(args []string) []string {
	if len(args) < 3 || !shellCommand().MatchString(args[0]+" "+args[1]) || !startsServer().MatchString(args[2]) {
		return args
	}
	words := shellWord().FindAllString(args[2], -1)
	for i, word := range words {
		words[i] = unquote.Replace(word)
	}
	return slices.Concat(args[:1], words, args[3:])
}

// operand returns the file that a word of the command line names, if one exists.
func operand(dir, word string) (string, os.FileInfo) {
	word = strings.TrimPrefix(word, "file://")
	// Clients start servers in / or the home directory, where "run" or "bin" names no path.
	if word == "" || workspace.HoldsHome(dir) && !strings.ContainsAny(word, "/.~") {
		return "", nil
	}
	path := workspace.Abs(dir, word)
	info, _ := os.Stat(path)
	return path, info
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func within(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return workspace.Within(dir, path) })
}
