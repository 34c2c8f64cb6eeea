package clientconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

// A Location is a file in which a client may list servers.
type Location struct {
	Path   string
	Client string // "" if not known
	Shared bool   // part of a project, so others may use it too
}

// Find returns the configs that exist for this user and the working directory.
func Find() []Location {
	home, _ := os.UserHomeDir()
	dir, _ := os.Getwd()
	return Distinct(slices.DeleteFunc(candidates(runtime.GOOS, home, dir, os.Getenv), func(l Location) bool {
		_, err := os.Stat(l.Path)
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	}))
}

// Distinct drops the later names of a file that has several, as when people
// link one list of servers to all their clients.
func Distinct(locations []Location) []Location {
	seen := map[string]bool{}
	return slices.DeleteFunc(locations, func(l Location) bool {
		path, err := filepath.Abs(l.Path)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		repeated := err == nil && seen[path]
		seen[path] = true
		return repeated
	})
}

// candidates lists where the clients look. Where a variable moves a file, the
// usual place is listed too: a client started from the desktop may not see it.
func candidates(goos, home, dir string, getenv func(string) string) []Location {
	var found []Location
	shared := false
	add := func(client, file string, dirs ...string) {
		for _, folder := range dirs {
			if filepath.IsAbs(folder) {
				found = append(found, Location{filepath.Join(folder, file), client, shared})
			}
		}
	}
	subdirs := func(folder, pattern string) []string {
		names, _ := fs.Glob(os.DirFS(folder), pattern)
		for i, name := range names {
			names[i] = filepath.Join(folder, name)
		}
		return names
	}

	dotConfig := []string{getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")}
	appData := dotConfig
	switch goos {
	case "darwin":
		appData = []string{filepath.Join(home, "Library", "Application Support")}
	case "windows":
		appData = []string{cmp.Or(getenv("APPDATA"), filepath.Join(home, "AppData", "Roaming"))}
	}

	const desktop = "Claude/claude_desktop_config.json"
	add("Claude Desktop", desktop, appData...)
	if goos == "windows" { // a packaged app has its own copy of APPDATA
		add("Claude Desktop", desktop, subdirs(getenv("LOCALAPPDATA"), "Packages/Claude_*/LocalCache/Roaming")...)
	}
	add("Claude Code", ".claude.json", getenv("CLAUDE_CONFIG_DIR"), home)
	add("Cursor", ".cursor/mcp.json", home)
	addProfiles := func(data string) {
		user := filepath.Join(data, "User")
		add("VS Code", "mcp.json", append([]string{user}, subdirs(user, "profiles/*")...)...)
	}
	addProfiles(filepath.Join(getenv("VSCODE_PORTABLE"), "user-data"))
	for _, folder := range append([]string{getenv("VSCODE_APPDATA")}, appData...) {
		for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
			addProfiles(filepath.Join(folder, edition))
		}
	}
	for _, edition := range []string{".vscode-server", ".vscode-server-insiders"} { // over SSH, in WSL or in a container
		add("VS Code", edition+"/data/User/mcp.json", home)
	}
	add("VS Code, Copilot CLI", "mcp-config.json", getenv("COPILOT_HOME"), filepath.Join(home, ".copilot"))
	add("Gemini CLI", ".gemini/settings.json", getenv("GEMINI_CLI_HOME"), home)
	if goos == "windows" {
		add("Zed", "Zed/settings.json", appData...)
	} else {
		add("Zed", "zed/settings.json", dotConfig...)
	}
	add("Codex", "config.toml", getenv("CODEX_HOME"), filepath.Join(home, ".codex"))

	shared = true
	add("Claude Code", ".mcp.json", dir)
	add("Cursor", ".cursor/mcp.json", dir)
	add("VS Code", ".vscode/mcp.json", dir)
	add("Gemini CLI", ".gemini/settings.json", dir)
	add("Zed", ".zed/settings.json", dir)
	add("Codex", ".codex/config.toml", dir)
	return found
}
