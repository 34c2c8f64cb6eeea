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
)

// A Location is a file in which a client may list servers.
type Location struct {
	Path   string
	Client string // "" if not known
	Shared bool   // part of a project, so others may use it too
}

// Find returns the configs that exist for this user: their own, those of the project in the working directory,
// and those of the projects that Claude Code has been used in.
func Find() []Location {
	home, _ := os.UserHomeDir()
	dir, _ := os.Getwd()
	found := userFiles(runtime.GOOS, home, os.Getenv)
	projects := []string{dir}
	for _, l := range Distinct(found) {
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
	return Distinct(found)
}

// Distinct drops the later names of a file that has several, as when people
// link one list of servers to all their clients.
func Distinct(locations []Location) []Location {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(locations), func(l Location) bool {
		path, err := filepath.Abs(l.Path)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		repeated := err == nil && seen[path]
		seen[path] = true
		return repeated
	})
}

func userFiles(goos, home string, getenv func(string) string) (found []Location) {
	for _, c := range clients {
		for _, pattern := range c.user {
			root, rest, _ := strings.Cut(pattern, "/")
			for _, dir := range slices.DeleteFunc(roots(root, goos, home, getenv), isRelative) {
				names := []string{rest}
				if strings.Contains(rest, "*") {
					names, _ = fs.Glob(os.DirFS(dir), rest) // the pattern is valid
				}
				for _, name := range names {
					found = append(found, Location{filepath.Join(dir, name), c.name, false})
				}
			}
		}
	}
	return slices.DeleteFunc(found, isMissing)
}

// roots returns the directories that the start of a client's path stands for.
func roots(root, goos, home string, getenv func(string) string) []string {
	switch root {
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
	if isRelative(dir) {
		return nil
	}
	dirs := []string{dir}
	for isMissing(Location{Path: filepath.Join(dir, ".git")}) {
		if dir == filepath.Dir(dir) {
			dirs = dirs[:1]
			break
		}
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		for _, c := range clients {
			for _, name := range c.project {
				found = append(found, Location{filepath.Join(dir, name), c.name, true})
			}
		}
	}
	// Another user's project, or one on a disk that is gone, has no config that a client could read.
	return slices.DeleteFunc(found, func(l Location) bool {
		_, err := os.Stat(l.Path)
		return err != nil
	})
}

func isRelative(path string) bool { return !filepath.IsAbs(path) }

func isMissing(l Location) bool {
	_, err := os.Stat(l.Path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
