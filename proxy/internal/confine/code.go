package confine

import (
	"bufio"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// maxEntries bounds the search for source files beneath one directory, which delays the start.
const maxEntries = 1000

var (
	// sourceTypes are the extensions of files that a runtime loads as code.
	sourceTypes = strings.Fields(
		".js .mjs .cjs .ts .mts .cts .tsx .jsx .node .wasm .py .pyc .pth .so .rb .php .jar .dll .sh")
	// manifests mark the top of a package.
	manifests = strings.Fields("package.json pyproject.toml setup.py deno.json Gemfile composer.json")
)

func isSource(path string) bool { return slices.Contains(sourceTypes, filepath.Ext(path)) }

func isCode(path string) bool {
	return isSource(path) || slices.Contains(manifests, filepath.Base(path))
}

func holdsAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return exists(filepath.Join(dir, name)) })
}

func hasManifest(dir string) bool { return !workspace.HoldsHome(dir) && holdsAny(dir, manifests...) }

// addScript adds a program or script, with the package that it belongs to.
func (p *commandPaths) addScript(path string, program bool) {
	p.code = append(p.code, path)
	p.addEnvironment(path)
	path = workspace.Resolve(path)
	if interpreter := shebang(path); interpreter != "" {
		p.code = append(p.code, interpreter)
		p.addEnvironment(interpreter)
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
		if exists(path) && !workspace.HoldsHome(dir) {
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

// spans reports whether the source files in dir belong to tree. They do not in a data
// directory inside it, nor beneath a place where anything may be, such as the home directory.
func (s *server) spans(tree, dir string) bool {
	holdsDir := func(data string) bool {
		return data != tree && workspace.Within(tree, data) && workspace.Within(data, dir)
	}
	return dir == tree || workspace.Within(tree, dir) && !workspace.HoldsHome(tree) && tree != "/tmp" &&
		!slices.ContainsFunc(s.data, holdsDir)
}

// sourcesIn returns the source files and whole packages in tree, nearest first.
func (s *server) sourcesIn(tree string) (code []string) {
	// A project is readable whole, and what is not data in it is read-only.
	needed, seen := !within(s.projects, tree) || within(s.data, tree), 0
	for dirs := []string{tree}; len(dirs) > 0 && seen < maxEntries; dirs = dirs[1:] {
		entries, _ := os.ReadDir(dirs[0])
		seen += len(entries)
		for _, entry := range entries {
			switch path := filepath.Join(dirs[0], entry.Name()); {
			case entry.Type().IsRegular() && isCode(path):
				code = append(code, path)
			case !entry.IsDir() || path == s.StateDir:
			case entry.Name() == "node_modules" || holdsAny(path, "__init__.py", "pyvenv.cfg"):
				code = append(code, path)
			case needed && entry.Name()[0] != '.' && entry.Name() != "__pycache__" && s.spans(tree, path):
				dirs = append(dirs, path)
			}
		}
	}
	return code
}

// isOwnSource reports whether a file at path, also a new one, could be loaded as the server's code.
func (s *server) isOwnSource(path string) bool {
	spans := func(tree string) bool { return s.spans(tree, filepath.Dir(path)) }
	return (isCode(path) || filepath.Base(path) == "node_modules") && slices.ContainsFunc(s.trees, spans)
}
