package confine

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

var (
	shebang    = text.LazyRegexp(`^#![ \t]*(\S+)`)
	sourceName = text.LazyRegexp(`^` + sourceNames + `$`)
	codeName   = text.LazyRegexp(`^(` + codeNames + `)$`)
)

const (
	// sourceNames match the files that a runtime loads as code, and codeNames all that decides what it loads.
	sourceNames = `[^/]*\.(js|mjs|cjs|ts|mts|cts|tsx|jsx|node|wasm|py|pyc|pth|so|rb|php|jar|dll|sh)`
	codeNames   = sourceNames + "|" + manifests + "|node_modules"
	// manifests mark the top of a package.
	manifests = "package.json|pyproject.toml|setup.py|deno.json|Gemfile|composer.json"
)

// commandPaths are the absolute paths that a command line names or implies.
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
	args = runner.SplitScript(args)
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

func isSource(path string) bool { return sourceName().MatchString(filepath.Base(path)) }
func isCode(path string) bool   { return codeName().MatchString(filepath.Base(path)) }

func holdsAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return workspace.Exists(filepath.Join(dir, name)) })
}

func hasManifest(dir string) bool {
	return !workspace.HoldsHome(dir) && holdsAny(dir, strings.Split(manifests, "|")...)
}

// addScript adds a program or script, with the package that it belongs to.
func (p *commandPaths) addScript(path string, program bool) {
	p.code = append(p.code, path)
	p.addEnvironment(path)
	path = workspace.Resolve(path)
	if line := shebang().FindStringSubmatch(string(workspace.ReadRegular(path, 256))); line != nil {
		p.code = append(p.code, line[1])
		p.addEnvironment(line[1])
	} else if program {
		return // what a compiled program needs is beside its directory on PATH
	}
	if before, _, ok := strings.Cut(path, "/node_modules/"); ok {
		p.code = append(p.code, before+"/node_modules")
		return
	}
	for dir := filepath.Dir(path); !workspace.HoldsHome(dir); dir = filepath.Dir(dir) {
		if hasManifest(dir) {
			p.addProject(dir)
			break
		}
	}
	p.addTree(filepath.Dir(path))
}

// addModule adds the module of "python -m", if that is in dir.
func (p *commandPaths) addModule(dir, module string) {
	top, _, _ := strings.Cut(module, ".")
	for _, path := range []string{filepath.Join(dir, top+".py"), filepath.Join(dir, top)} {
		if workspace.Exists(path) && !workspace.HoldsHome(dir) {
			p.addScript(path, false)
			return
		}
	}
	p.searched = append(p.searched, dir)
}

// addEnvironment adds the virtual environment whose interpreter or activation script is at
// path, with the projects that are installed in it as editable.
func (p *commandPaths) addEnvironment(path string) {
	env, name := filepath.Dir(filepath.Dir(path)), filepath.Base(path)
	if !strings.HasPrefix(name, "python") && name != "activate" || !holdsAny(env, "pyvenv.cfg") ||
		workspace.HoldsHome(env) {
		return
	}
	p.code = append(p.code, env)
	records, _ := filepath.Glob(env + "/lib/*/site-packages/*.dist-info/direct_url.json")
	for _, record := range records {
		var origin struct {
			URL     string
			DirInfo struct{ Editable bool } `json:"dir_info"`
		}
		data, _ := os.ReadFile(record)
		if json.Unmarshal(data, &origin) != nil || !origin.DirInfo.Editable {
			continue
		}
		if u, err := url.Parse(origin.URL); err == nil && hasManifest(u.Path) {
			p.addProject(u.Path)
		}
	}
}

func (p *commandPaths) addProject(dir string) {
	p.projects = append(p.projects, dir)
	p.addTree(dir)
}

func (p *commandPaths) addTree(dir string) {
	if !slices.Contains(p.trees, dir) {
		p.trees = append(p.trees, dir)
		p.addModules(dir)
	}
}

// addModules adds the directories in which Node looks for the packages of a script in dir.
func (p *commandPaths) addModules(dir string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if modules := filepath.Join(dir, "node_modules"); workspace.Exists(modules) {
			p.code = append(p.code, modules, filepath.Join(dir, "package.json"))
		}
	}
}
