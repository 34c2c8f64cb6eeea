package workspace

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// clientConfigs are the files from which MCP clients take programs to start.
var clientConfigs = []string{
	".mcp.json", ".claude.json", "claude_desktop_config.json", "opencode.json", "opencode.jsonc",
	".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml", ".cursor/mcp.json",
	".gemini/settings.json", ".github/mcp.json", ".roo/mcp.json", ".vscode/mcp.json", ".zed/settings.json",
}

// runOutside are the other files and directories of a project that name programs for
// a client, an editor, a shell or git to run outside any sandbox. A name is in lower
// case, has one or two parts, and may start with "*".
var runOutside = []string{
	// Coding agents.
	".agents", ".claude", ".codex", ".gemini", ".junie", ".kiro", ".opencode", ".windsurf", ".clinerules/hooks",
	".cursor/cli.json", ".cursor/environment.json", ".cursor/hooks", ".cursor/hooks.json", ".github/hooks",
	// Editors.
	".devcontainer", ".devcontainer.json", ".idea", "*.code-workspace", ".vscode/launch.json",
	".vscode/settings.json", ".vscode/tasks.json", ".zed/debug.json", ".zed/tasks.json",
	// Shells, git and hook managers.
	".envrc", ".gitmodules", ".husky", ".pre-commit-config.yaml", ".lefthook.yml", "lefthook.yml", "lefthook-local.yml",
}

// GitControls are the entries of a git directory that name programs for git to
// run, or send it elsewhere for them.
var GitControls = []string{"hooks", "config", "config.worktree", "commondir"}

// protectedNames holds both lists by first part. The second part is "" for a name that has one.
var protectedNames, protectedSuffixes = func() (names map[string][]string, suffixes []string) {
	names = map[string][]string{}
	for _, name := range slices.Concat(clientConfigs, runOutside) {
		if suffix, ok := strings.CutPrefix(name, "*"); ok {
			suffixes = append(suffixes, suffix)
		} else {
			first, second, _ := strings.Cut(name, "/")
			names[first] = append(names[first], second)
		}
	}
	return names, suffixes
}()

// A Unit is a protected file, or a protected directory with all that it holds.
type Unit struct {
	Path string
	// Project is the directory that a tool must be started in to use it. It is empty for
	// what the config protects, which no approval lifts.
	Project string
}

// UnitAt returns the unit that a path from dir is in by its name. Dependencies have
// none: no tool is started in them. Case is ignored, as some file systems do.
func UnitAt(dir, rel string) (Unit, bool) {
	parts := strings.Split(rel, "/")
	unit := func(project, end int) (Unit, bool) {
		upTo := func(n int) string { return filepath.Join(dir, path.Join(parts[:n]...)) }
		return Unit{upTo(end), upTo(project)}, true
	}
	vendored := false
	for i, part := range parts {
		name := strings.ToLower(part)
		seconds := protectedNames[name]
		switch {
		case name == ".git":
			switch n := gitControl(parts[i+1:]); n {
			case 0:
				return Unit{}, false
			case 1:
				return unit(i, i+2)
			default: // the git directory of a submodule or a work tree is a project of its own
				return unit(i+n, i+n+1)
			}
		case vendored: // but git looks into a submodule there
		case slices.Contains(seconds, ""),
			slices.ContainsFunc(protectedSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
			return unit(i, i+1)
		case i+1 < len(parts) && seconds != nil && slices.Contains(seconds, strings.ToLower(parts[i+1])):
			return unit(i, i+2)
		case part == "vendor":
			vendored = true
		case slices.Contains(DependencyDirs, part):
			return Unit{}, false
		}
	}
	return Unit{}, false
}

// NamesBeneath returns the protected entries of a directory with the given name,
// such as mcp.json for .cursor.
func NamesBeneath(name string) []string {
	if strings.EqualFold(name, ".git") {
		return GitControls
	}
	return protectedNames[strings.ToLower(name)]
}

// gitControl returns how many leading parts of a path in a git directory name one of
// the [GitControls], or 0.
func gitControl(parts []string) int {
	for i, part := range parts {
		switch name := strings.ToLower(part); {
		case i == 0 && (name == "modules" || name == "worktrees"), i == 1:
			// A submodule's name has any number of parts, and may be "config".
		case slices.Contains(GitControls, name):
			return i + 1
		case i == 0, name == "refs", name == "logs", name == "objects":
			return 0
		}
	}
	return 0
}

// IsGitControl reports whether a slash-separated relative path is, or is in,
// the hooks or config of a repository, a submodule or a linked work tree.
func IsGitControl(rel string) bool {
	_, inside, ok := strings.Cut("/"+strings.ToLower(rel), "/.git/")
	return ok && gitControl(strings.Split(inside, "/")) > 0
}

// SystemDirs are readable by every command.
var SystemDirs = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/etc", "/opt", "/proc", "/sys",
	"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
	"/nix/store", "/gnu/store", "/snap", "/run/current-system", "/run/systemd/resolve",
	"/var/lib/dpkg", "/var/lib/rpm", "/var/lib/ca-certificates", "/var/cache/fontconfig",
	"/System", "/Library", "/Applications",
}

// DependencyDirs are the names of directories that tools fill and can fill
// again. They are not searched for secrets.
var DependencyDirs = []string{
	"node_modules", "bower_components", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".nox",
	".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", ".gradle", ".next", ".nuxt", ".turbo", ".terraform",
}
