package confine

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

var (
	// sourceTypes are the extensions of files that a runtime loads as code.
	sourceTypes = strings.Fields(".js .mjs .cjs .ts .mts .cts .tsx .jsx .node .wasm .py .pyc .pth .so .rb .php .jar .dll .sh")
	// manifests mark the top of a package.
	manifests = strings.Fields("package.json pyproject.toml setup.py deno.json Gemfile composer.json")
	// codeOptions take the directory of the server's own project, and so does the first operand of a runtime.
	codeOptions = strings.Fields("--directory --project --from --prefix --package --with-editable -cp -classpath")
	runtimes    = strings.Fields("node npx bun bunx deno tsx python python3")
)

// commandPaths are the paths that a command line names or implies. They are absolute,
// and keep their symlinks.
type commandPaths struct {
	// files are read, and data directories also written.
	files, data []string
	// code is the server's program and packages. projects hold code, and may hold data too.
	code, projects []string
}

// findPaths sorts the paths on the command line of program, which runs in dir.
func findPaths(program string, args []string, dir string) (p commandPaths) {
	p.addScript(program, true)
	runtime := slices.Contains(runtimes, filepath.Base(args[0]))
	for i := 1; i < len(args); i++ {
		option, value := args[i-1], args[i]
		if strings.HasPrefix(value, "-") {
			option, value, _ = strings.Cut(value, "=")
		} else if option == "-m" {
			module, _, _ := strings.Cut(value, ".")
			p.code = append(p.code, filepath.Join(dir, module), filepath.Join(dir, module+".py"))
		}
		path, info := operand(dir, value)
		switch {
		case info == nil:
		case !info.IsDir() && (isSource(path) || runtime):
			p.addScript(path, false)
		case !info.IsDir():
			p.files = append(p.files, path)
		case !workspace.HoldsHome(path) && (runtime || slices.Contains(codeOptions, option)):
			p.addProject(path)
			if option == "--directory" {
				dir = path
			}
		default:
			p.data = append(p.data, path)
		}
		runtime = runtime && strings.HasPrefix(args[i], "-")
	}
	if filepath.Base(args[0]) == "npx" {
		p.addModules(dir) // it prefers a package of the project's
	}
	return p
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

func isSource(path string) bool { return slices.Contains(sourceTypes, filepath.Ext(path)) }

// addScript adds a program or script, with the package that it belongs to.
func (p *commandPaths) addScript(path string, program bool) {
	p.code = append(p.code, path)
	path = workspace.Resolve(path)
	if interpreter := shebang(path); interpreter != "" {
		p.code = append(p.code, interpreter)
	} else if program {
		return // what a compiled program needs is beside its directory on PATH
	}
	if before, _, ok := strings.Cut(path, "/node_modules/"); ok {
		p.code = append(p.code, before+"/node_modules")
		return
	}
	for dir := filepath.Dir(path); !workspace.HoldsHome(dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(manifests, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
			p.addProject(dir)
			break
		}
	}
	p.addSources(filepath.Dir(path))
}

func (p *commandPaths) addProject(dir string) {
	p.projects = append(p.projects, dir)
	p.addSources(dir)
}

// addSources adds the code in dir, which may also hold the user's documents.
func (p *commandPaths) addSources(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() && (entry.Name() == ".venv" || exists(filepath.Join(path, "__init__.py"))) ||
			entry.Type().IsRegular() && (isSource(path) || slices.Contains(manifests, entry.Name())) {
			p.code = append(p.code, path)
		}
	}
	p.addModules(dir)
}

// addModules adds the directories in which Node looks for the packages of a script in dir.
func (p *commandPaths) addModules(dir string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if modules := filepath.Join(dir, "node_modules"); exists(modules) {
			p.code = append(p.code, modules, filepath.Join(dir, "package.json"))
		}
	}
}

// shebang returns the interpreter that a script names, or "" if path is no script.
func shebang(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	if rest, ok := strings.CutPrefix(line, "#!"); ok && strings.TrimSpace(rest) != "" {
		return strings.Fields(rest)[0]
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func within(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return workspace.Within(dir, path) })
}
