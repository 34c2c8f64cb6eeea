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
	named, always := findPaths(cmd.Path, cmd.Args, cmd.Dir), s.kept.Server(s.Name)
	for _, path := range slices.Concat(s.Write, always.Write) {
		path = workspace.Abs(cmd.Dir, path)
		if err := create(path); err != nil {
			return fmt.Errorf("confine.write: %w", err)
		}
		named.data = append(named.data, path)
	}
	// A runtime reads its packages, and a launcher its certificates, where these say.
	for _, name := range strings.Fields("NODE_PATH PYTHONPATH NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR") {
		for _, path := range filepath.SplitList(env[name]) {
			switch {
			case path == "" || workspace.HoldsHome(workspace.Abs(cmd.Dir, path)):
			case strings.HasSuffix(name, "PATH"):
				named.addProject(workspace.Abs(cmd.Dir, path))
			default:
				named.files = append(named.files, path)
			}
		}
	}
	// A link in a directory that the server can write may be its own work.
	resolve := func(paths ...string) (resolved []string) {
		for _, path := range paths {
			path = workspace.Abs(cmd.Dir, path)
			target := workspace.Resolve(path)
			if !workspace.Within(s.StateDir, target) && !slices.ContainsFunc(named.data, func(dir string) bool {
				dir = workspace.Resolve(dir)
				return workspace.Enters(dir, path) && !workspace.Within(dir, target)
			}) {
				resolved = append(resolved, target)
			}
		}
		return resolved
	}
	s.data, s.code, s.projects = resolve(named.data...), resolve(named.code...), resolve(named.projects...)
	s.code = slices.DeleteFunc(s.code, func(path string) bool { return !exists(path) })
	s.trees, s.searched = resolve(named.trees...), resolve(named.searched...)
	for _, tree := range s.trees {
		s.code = append(s.code, s.sourcesIn(tree)...)
	}
	for _, dir := range s.data {
		if within(s.projects, dir) {
			s.inProjects = append(s.inProjects, dir)
		}
		if exists(filepath.Join(dir, ".git")) {
			named.files = append(named.files, git.ReadUser(dir).Files...)
		}
	}
	userPackages, _ := filepath.Glob(workspace.Abs("/", "~/.local/lib/python3*"))
	tools := resolve(slices.Concat(toolchain.Programs(env["PATH"], s.data, named.code...), userPackages)...)
	listed := resolve(slices.Concat(named.files, s.Read, always.Read, s.Sockets)...)
	for _, dir := range slices.Concat(s.data, listed) {
		if workspace.HoldsHome(dir) {
			warning := fmt.Sprintf("the confined server %q is given %s, so it has your whole home directory",
				s.Name, dir)
			s.Log.Warn(warning)
			audit.Notify(s.Audit, s.Name, audit.WideGrant, warning)
		}
	}
	s.ours = s.ownPaths()
	s.confineTo(slices.Concat(listed, s.code, s.projects, tools), slices.Concat(s.ours, s.code, tools))
	s.enterVisibleDir(cmd)
	return nil
}

// create makes a path that the config lets the server write, since a grant needs it to exist.
func create(path string) error {
	switch {
	case exists(path):
		return nil
	case strings.LastIndex(filepath.Base(path), ".") <= 0:
		return os.MkdirAll(path, 0o700)
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
}

// ownPaths returns the files by which a server could change its next start.
func (s *server) ownPaths() []string {
	paths := []string{s.StateDir}
	program, _ := os.Executable()
	config, _ := workspace.ConfigDir()
	for _, path := range []string{program, config, s.ConfigFile} {
		if path != "" {
			paths = append(paths, workspace.Resolve(path))
		}
	}
	return paths
}

// confineTo fills in the paths of s.spec. Mounts keep readOnly as it is, where the tier has them.
func (s *server) confineTo(read, readOnly []string) {
	spec := &s.spec
	spec.Read, spec.Write = slices.Concat(sandbox.SystemPaths(), read), slices.Clone(s.data)
	if i := slices.Index(spec.Write, "/"); i >= 0 { // nothing can be mounted over the root
		spec.List = append(spec.List, "/")
		spec.Write = append(slices.Delete(spec.Write, i, i+1), sandbox.Except([]string{"/"}, "/proc", "/sys", "/dev")...)
	}
	s.readable = slices.Concat(spec.Read, spec.Write)
	for _, path := range s.code { // Python lists a script's directory to import from it
		dir := filepath.Dir(path)
		isPackage := slices.Contains(s.trees, dir) && holdsAny(path, "__init__.py", "__main__.py")
		if (filepath.Ext(path) == ".py" || isPackage) && !workspace.HoldsHome(dir) && !within(spec.List, dir) {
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
				if path := filepath.Join(dir, entry.Name(), name); s.isProtected(path) && workspace.Resolve(path) == path {
					readOnly = append(readOnly, path)
				}
			}
		}
	}
	spec.Protect = slices.DeleteFunc(readOnly, func(path string) bool {
		holdsData := func(dir string) bool { return workspace.Within(path, dir) }
		return !within(s.data, path) || slices.ContainsFunc(s.data, holdsData)
	})
	spec.Close(s.StateDir)
}

// enterVisibleDir moves cmd out of a working directory that its private /tmp hides.
func (s *server) enterVisibleDir(cmd *exec.Cmd) {
	dir := workspace.Resolve(cmd.Dir)
	visible := func(path string) bool {
		return workspace.Within(path, dir) || workspace.Within(dir, path) && exists(path)
	}
	if s.spec.Tier != sandbox.Namespaces || sandbox.PrivateAncestor(dir) == "" || slices.ContainsFunc(s.readable, visible) {
		return
	}
	for i, arg := range cmd.Args {
		if path, info := operand(dir, arg); info != nil && strings.HasPrefix(arg, "..") {
			cmd.Args[i] = path
		}
	}
	cmd.Dir = "/tmp"
}
