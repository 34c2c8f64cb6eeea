package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

const (
	appName = "sinkguard"
	// ConfigName is the name of the default config file.
	ConfigName = "config.yaml"
)

// ConfigFileUnder returns the default config file for another value of XDG_CONFIG_HOME.
func ConfigFileUnder(base string) string { return filepath.Join(base, appName, ConfigName) }

// ConfigDir returns the directory of the default config file.
func ConfigDir() (string, bool) { return xdg("XDG_CONFIG_HOME", ".config") }

// CacheDir returns the directory of the build caches that commands use.
func CacheDir() (string, bool) { return xdg("XDG_CACHE_HOME", ".cache") }

// StateDir returns the default state_dir.
func StateDir() (string, error) {
	dir, ok := xdg("XDG_STATE_HOME", ".local/state")
	if !ok {
		return "", errors.New("there is no home directory for the default; set state_dir, XDG_STATE_HOME or HOME")
	}
	return dir, nil
}

// xdg returns sinkguard's directory under an XDG base directory. A relative
// value is ignored, as the specification says: it would lead into the working
// directory.
func xdg(variable, underHome string) (string, bool) {
	base, err := ExpandHome(os.Getenv(variable))
	if err != nil || !filepath.IsAbs(base) {
		if base, err = ExpandHome("~/" + underHome); err != nil {
			return "", false
		}
	}
	return filepath.Join(base, appName), true
}

// Home returns the resolved home directory, or "" if there is none but the root. That of a
// service account may well be under /opt or /usr, and is no part of the [SystemDirs].
func Home() string {
	home, err := ExpandHome("~")
	if home = Resolve(home); err != nil || home == "/" {
		return ""
	}
	return home
}

// ExpandHome replaces a leading "~" or "~/" with the user's home directory.
func ExpandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok {
		return path, nil
	}
	if rest != "" && !os.IsPathSeparator(rest[0]) {
		return "", fmt.Errorf(`only "~/" is expanded; write %q out in full`, path)
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Join(home, rest), nil
	}
	if u, err := user.Current(); err == nil && filepath.IsAbs(u.HomeDir) {
		return filepath.Join(u.HomeDir, rest), nil
	}
	return "", errors.New(`there is no home directory for "~"; set HOME, or write the path out in full`)
}

// StateDirFor returns the directory for root's journal and mirror, and creates
// nothing. Every spelling of a root, through symlinks too, gives the same one.
func StateDirFor(stateDir, root string) string {
	root = Resolve(root)
	label := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, filepath.Base(root))
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(stateDir, "workspaces", fmt.Sprintf("%.32s-%x", label, sum[:8]))
}

// CacheDirsFor returns the directories of a resolved root's build cache, and of what commands
// have changed in the user's stores. It returns none if there is no home directory.
func CacheDirsFor(root string) []string {
	base, ok := CacheDir()
	if !ok {
		return nil
	}
	dir := Resolve(filepath.Join(base, fmt.Sprintf("%s-%.6x", filepath.Base(root), sha256.Sum256([]byte(root)))))
	return []string{dir, dir + "-layers"}
}
