package clientconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

const claudeCode = "Claude Code"

// clients lists the programs that start MCP servers, and their files. A path starts with "." for a project, or else
// with a root that [roots] resolves, and may then have wildcards. Where a variable moves a file, the usual place is
// listed too, since a client that is started from the desktop may not see the variable.
var clients = []struct {
	name  string
	files []string
}{
	{"Claude Desktop", []string{"APP/Claude/claude_desktop_config.json",
		"$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"}},
	{claudeCode, []string{"$CLAUDE_CONFIG_DIR/.claude.json", "~/.claude.json", "./.mcp.json"}},
	{"Cursor", []string{"~/.cursor/mcp.json", "./.cursor/mcp.json"}},
	{"VS Code", []string{"VSCODE/User/mcp.json", "VSCODE/User/profiles/*/mcp.json", "./.vscode/mcp.json"}},
	{"Copilot", []string{"$COPILOT_HOME/mcp-config.json", "~/.copilot/mcp-config.json", "./.github/mcp.json"}},
	{"Gemini CLI", []string{"$GEMINI_CLI_HOME/.gemini/settings.json", "~/.gemini/settings.json",
		"./.gemini/settings.json"}},
	{"Zed", []string{"CONFIG/zed/settings.json", "$APPDATA/Zed/settings.json", "./.zed/settings.json"}},
	{"Codex", []string{"$CODEX_HOME/config.toml", "~/.codex/config.toml", "./.codex/config.toml"}},
	{"opencode", []string{"CONFIG/opencode/opencode.json", "CONFIG/opencode/opencode.jsonc",
		"./opencode.json", "./opencode.jsonc"}},
	{"Cline", []string{"$CLINE_DIR/data/settings/cline_mcp_settings.json",
		"~/.cline/data/settings/cline_mcp_settings.json",
		"VSCODE/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"}},
	{"Goose", []string{"CONFIG/goose/config.yaml", "$APPDATA/Block/goose/config/config.yaml"}},
	{"Roo", []string{"VSCODE/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
		"./.roo/mcp.json"}},
	{"Windsurf", []string{"~/.codeium/windsurf/mcp_config.json"}},
	{"Kiro", []string{"~/.kiro/settings/mcp.json", "./.kiro/settings/mcp.json"}},
	{"Junie", []string{"~/.junie/mcp/mcp.json", "./.junie/mcp/mcp.json"}},
}

// tables holds the dotted paths under which some client lists servers. "*" is a project's directory.
var tables = []string{
	"mcpServers", "projects.*.mcpServers", // most clients, and Claude Code
	"servers", "mcp.servers", "settings.mcp.servers", // VS Code
	"context_servers", "mcp_servers", "extensions", // Zed, Codex and Goose
	"mcp", // opencode, whose command is a list that holds the arguments too
}

// A Location is a file in which a client may list servers.
type Location struct {
	Path   string
	Client string // "" if not known
	Shared bool   // part of a project, so others may use it too
}

// Find returns the named files, each once. With none, it returns the configs that exist for this user: their own,
// those of the project in the working directory, and those of the projects that Claude Code has been used in.
func Find(named ...string) (found []Location) {
	for _, path := range named {
		found = append(found, Location{Path: path})
	}
	if len(named) > 0 {
		return distinct(found)
	}
	home, _ := os.UserHomeDir()
	dir, _ := os.Getwd()
	found = userFiles(runtime.GOOS, home, os.Getenv)
	projects := []string{dir}
	for _, l := range found {
		if l.Client != claudeCode {
			continue
		}
		if f, err := Read(l.Path); err == nil { // the error is told when its turn comes
			projects = append(projects, f.projects...)
		}
	}
	for _, project := range projects {
		found = append(found, projectFiles(project)...)
	}
	return distinct(found)
}

// distinct drops the later names of a file that has several, as when people
// link one list of servers to all their clients.
func distinct(locations []Location) []Location {
	seen := map[string]bool{}
	return slices.DeleteFunc(locations, func(l Location) bool {
		path := workspace.Resolve(l.Path)
		repeated := seen[path]
		seen[path] = true
		return repeated
	})
}

func userFiles(goos, home string, getenv func(string) string) (found []Location) {
	for _, c := range clients {
		for _, pattern := range c.files {
			root, rest, _ := strings.Cut(pattern, "/")
			for _, dir := range roots(root, goos, home, getenv) {
				names := []string{rest}
				if strings.Contains(rest, "*") && filepath.IsAbs(dir) {
					names, _ = fs.Glob(os.DirFS(dir), rest) // the pattern is valid
				}
				for _, name := range names {
					found = append(found, Location{filepath.Join(dir, name), c.name, false})
				}
			}
		}
	}
	return slices.DeleteFunc(found, func(l Location) bool {
		_, err := os.Stat(l.Path)
		return !filepath.IsAbs(l.Path) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	})
}

// roots returns the directories that the start of a client's path stands for.
func roots(root, goos, home string, getenv func(string) string) []string {
	switch root {
	case ".":
		return nil
	case "~":
		return []string{home}
	case "CONFIG":
		return []string{getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")}
	case "APP":
		switch goos {
		case "darwin":
			return []string{filepath.Join(home, "Library", "Application Support")}
		case "windows":
			return []string{cmp.Or(getenv("APPDATA"), filepath.Join(home, "AppData", "Roaming"))}
		}
		return roots("CONFIG", goos, home, getenv)
	case "VSCODE": // its server runs over SSH, in WSL or in a container
		dirs := []string{
			filepath.Join(getenv("VSCODE_PORTABLE"), "user-data"),
			filepath.Join(home, ".vscode-server", "data"), filepath.Join(home, ".vscode-server-insiders", "data"),
		}
		for _, dir := range append(roots("APP", goos, home, getenv), getenv("VSCODE_APPDATA")) {
			for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
				dirs = append(dirs, filepath.Join(dir, edition))
			}
		}
		return dirs
	}
	return []string{getenv(strings.TrimPrefix(root, "$"))}
}

// projectFiles returns the configs in dir, and those above it up to the top of its repository, if it is in one.
func projectFiles(dir string) (found []Location) {
	dirs := []string{dir}
	for !exists(filepath.Join(dir, ".git")) {
		if dir == filepath.Dir(dir) {
			dirs = dirs[:1]
			break
		}
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		for _, c := range clients {
			for _, name := range c.files {
				// Another user's project, or one on a disk that is gone, has no config that a client could read.
				if path := filepath.Join(dir, name); name[0] == '.' && filepath.IsAbs(path) && exists(path) {
					found = append(found, Location{path, c.name, true})
				}
			}
		}
	}
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
