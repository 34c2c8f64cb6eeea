package workspace

import (
	"path"
	"slices"
	"strings"
)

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

// clientConfigs are the files from which MCP clients take programs to start.
var clientConfigs = []string{
	".mcp.json", ".claude.json", "claude_desktop_config.json",
	".claude/settings.json", ".claude/settings.local.json",
	".codex/config.toml", ".cursor/mcp.json", ".gemini/settings.json",
	".roo/mcp.json", ".vscode/mcp.json", ".zed/settings.json",
}

// GitControls are the entries of a git directory that name programs for git to
// run, or send it elsewhere for them.
var GitControls = []string{"hooks", "config", "config.worktree", "commondir"}

// IsClientConfig reports whether a slash-separated relative path is an MCP
// client's config, at any depth. Case is ignored, as some file systems do.
func IsClientConfig(rel string) bool {
	_, ok := ClientProject(rel)
	return ok
}

// ClientProject returns the directory in which a client started would use the
// config at rel: "app" for app/.cursor/mcp.json. It is false for any other file.
func ClientProject(rel string) (project string, ok bool) {
	lower := "/" + strings.ToLower(rel)
	for _, name := range clientConfigs {
		if before, ok := strings.CutSuffix(lower, name); ok && strings.HasSuffix(before, "/") {
			for range strings.Count(name, "/") + 1 {
				rel = path.Dir(rel)
			}
			return rel, true
		}
	}
	return "", false
}

// ClientConfigs returns the relative paths at which MCP clients look for their config.
func ClientConfigs() []string { return slices.Clone(clientConfigs) }

// IsGitControl reports whether a slash-separated relative path is, or is in,
// the hooks or config of a repository, a submodule or a linked work tree.
func IsGitControl(rel string) bool {
	_, inside, ok := strings.Cut("/"+strings.ToLower(rel), "/.git/")
	if !ok {
		return false
	}
	parts := strings.Split(inside, "/")
	if parts[0] != "modules" && parts[0] != "worktrees" {
		return slices.Contains(GitControls, parts[0])
	}
	// A submodule's name has any number of parts, and a branch may be called config.
	for _, part := range parts[min(2, len(parts)):] {
		if part == "refs" || part == "logs" || part == "objects" {
			return false
		}
		if slices.Contains(GitControls, part) {
			return true
		}
	}
	return false
}
