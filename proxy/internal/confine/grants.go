package confine

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// grant works out the paths that the server may read and write.
func (s *server) grant(cmd *exec.Cmd, env map[string]string) error {
	cmd.Path = workspace.Abs(cmd.Dir, cmd.Path)
	s.commandPaths = findPaths(cmd.Path, cmd.Args, cmd.Dir)
	always := s.kept.Server(s.Name)
	for _, entry := range slices.Concat(s.Write, always.Write) {
		path := workspace.Abs(cmd.Dir, entry)
		if err := create(path, strings.HasSuffix(entry, "/")); err != nil {
			return fmt.Errorf("confine.write: %w", err)
		}
		s.data = append(s.data, path)
	}
	// A runtime reads its packages, and a launcher its certificates, where these say.
	for _, name := range strings.Fields("NODE_PATH PYTHONPATH NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR") {
		for _, path := range filepath.SplitList(env[name]) {
			switch full := workspace.Abs(cmd.Dir, path); {
			case path == "" || workspace.HoldsHome(full):
			case strings.HasSuffix(name, "PATH"):
				s.addProject(full)
			default:
				s.files = append(s.files, full)
			}
		}
	}
	named := s.commandPaths // with their symlinks
	resolve := func(paths ...string) (resolved []string) {
		for _, path := range paths {
			path = workspace.Abs(cmd.Dir, path)
			target := workspace.Resolve(path)
			// A link in a directory that the server can write may be its own work.
			leadsOut := func(dir string) bool {
				dir = workspace.Resolve(dir)
				return workspace.Enters(dir, path) && !workspace.Within(dir, target)
			}
			if !workspace.Within(s.StateDir, target) && !slices.ContainsFunc(named.data, leadsOut) {
				resolved = append(resolved, target)
			}
		}
		return resolved
	}
	s.data, s.projects, s.trees = resolve(s.data...), resolve(s.projects...), resolve(s.trees...)
	s.searched = resolve(s.searched...)
	s.code = slices.DeleteFunc(resolve(s.code...), func(path string) bool { return !workspace.Exists(path) })
	for _, tree := range s.trees {
		s.code = append(s.code, s.sourcesIn(tree)...)
	}
	for _, dir := range s.data {
		if workspace.WithinAny(s.projects, dir) {
			s.inProjects = append(s.inProjects, dir)
		}
		if workspace.Exists(filepath.Join(dir, ".git")) {
			s.files = append(s.files, git.ReadUser(dir).Files...)
		}
	}
	userPackages, _ := filepath.Glob(workspace.Abs("/", "~/.local/lib/python3*"))
	tools := resolve(slices.Concat(toolchain.Programs(env["PATH"], s.data, named.code...), userPackages)...)
	listed := resolve(slices.Concat(s.files, s.Read, always.Read, s.Sockets)...)
	for _, dir := range slices.Concat(s.data, listed) {
		if workspace.HoldsHome(dir) {
			warning := fmt.Sprintf("the confined server %q is given %s, so it has your whole home directory",
				s.Name, dir)
			s.Log.Warn(warning)
			audit.Notify(s.Audit, s.Name, audit.WideGrant, warning)
		}
	}
	program, _ := os.Executable()
	config, _ := workspace.ConfigDir()
	for _, path := range []string{s.StateDir, program, config, s.ConfigFile} {
		if path != "" {
			s.ours = append(s.ours, workspace.Resolve(path))
		}
	}
	s.spec.List = slices.Concat(s.data, listed) // they may lose their own grant to StateDir's
	s.given = slices.Concat(listed, s.data, s.code, s.projects)
	s.tools = slices.Concat(tools, []string{"/opt", "/usr/local"})
	s.confineTo(slices.Concat(listed, s.code, s.projects, tools), slices.Concat(s.ours, s.code, tools))
	return nil
}

// create makes a path that the config lets the server write, since a grant needs it to exist.
func create(path string, isDir bool) error {
	switch {
	case workspace.Exists(path):
		return nil
	case isDir, strings.LastIndex(filepath.Base(path), ".") <= 0:
		return os.MkdirAll(path, 0o700)
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
}

// spans reports whether the source files in dir belong to tree. Those in a data directory inside it do not.
func (s *server) spans(tree, dir string) bool {
	holdsDir := func(data string) bool {
		return data != tree && workspace.Within(tree, data) && workspace.Within(data, dir)
	}
	return dir == tree || workspace.Within(tree, dir) && !isShared(tree) && !slices.ContainsFunc(s.data, holdsDir)
}

// isShared reports whether anything may be beneath dir, as beneath the home directory.
func isShared(dir string) bool {
	return workspace.HoldsHome(dir) || dir == "/tmp" || dir == "/private/tmp"
}

// sourcesIn returns the source files and whole packages in tree, nearest first.
func (s *server) sourcesIn(tree string) (code []string) {
	const maxEntries = 1000 // the search delays the start
	// A project is readable whole, and what is not data in it is read-only.
	needed, seen := !workspace.WithinAny(s.projects, tree) || workspace.WithinAny(s.data, tree), 0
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

// confineTo fills in the paths of s.spec. Mounts keep readOnly as it is, where the tier has them.
func (s *server) confineTo(read, readOnly []string) {
	spec := &s.spec
	spec.Read, spec.Write = slices.Concat(sandbox.SystemPaths(), read), slices.Clone(s.data)
	if i := slices.Index(spec.Write, "/"); i >= 0 { // nothing can be mounted over the root
		spec.Write = slices.Replace(spec.Write, i, i+1, sandbox.Except([]string{"/"}, "/proc", "/sys", "/dev")...)
	}
	s.readable = slices.Concat(spec.Read, spec.Write)
	for _, path := range s.code { // Python lists a script's directory to import from it
		dir := filepath.Dir(path)
		isPackage := slices.Contains(s.trees, dir) && holdsAny(path, "__init__.py", "__main__.py")
		isPython := filepath.Ext(path) == ".py" || isPackage
		if isPython && !workspace.HoldsHome(dir) && !workspace.WithinAny(spec.List, dir) {
			spec.List = append(spec.List, dir)
		}
	}
	for _, project := range s.projects {
		if !slices.ContainsFunc(s.inProjects, func(dir string) bool { return workspace.Within(project, dir) }) {
			readOnly = append(readOnly, project)
		}
	}
	for _, dir := range s.data {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			for _, name := range append(workspace.NamesBeneath(entry.Name()), ".") {
				path := filepath.Join(dir, entry.Name(), name)
				if s.isProtected(path) && workspace.Resolve(path) == path {
					readOnly = append(readOnly, path)
				}
			}
		}
	}
	spec.Protect = slices.DeleteFunc(readOnly, func(path string) bool {
		holdsData := func(dir string) bool { return workspace.Within(path, dir) }
		return !workspace.WithinAny(s.data, path) || slices.ContainsFunc(s.data, holdsData)
	})
	spec.Close(s.StateDir)
}

// protectByName tells Seatbelt beforehand what onFile refuses in the other tiers.
func (s *server) protectByName() {
	spec := &s.spec
	open := slices.DeleteFunc(slices.Clone(s.data), func(dir string) bool { return !isProtectedItself(dir) })
	for _, dir := range s.data {
		if slices.Contains(open, dir) {
			continue
		} else if workspace.NamesBeneath(filepath.Base(dir)) != nil {
			dir = filepath.Dir(dir) // the names have two parts
		}
		spec.ProtectProject(dir, true, workspace.GitControls, open)
	}
	for _, project := range s.projects {
		spec.ProtectNames = append(spec.ProtectNames, workspace.Match{Dir: project, Open: s.inProjects})
	}
	for _, tree := range s.trees {
		m := workspace.Match{Dir: tree, Pattern: "/(" + codeNames + ")$"}
		if !isShared(tree) {
			m.Pattern = "(/.*)?" + m.Pattern
		}
		m.Open = slices.DeleteFunc(slices.Clone(s.data), func(dir string) bool { return workspace.Within(dir, tree) })
		spec.ProtectNames = append(spec.ProtectNames, m)
	}
	spec.Protect = append(spec.Protect, s.ours...)
	for _, file := range workspace.New(workspace.Config{Root: spec.Temp}).Credentials(s.tools) {
		if s.isToolsCredential(file) {
			spec.Hide = append(spec.Hide, file)
		}
	}
}
