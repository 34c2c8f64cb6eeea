package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
)

// locate sets f.Path to the named file, or else to the default one if it exists.
func (f *File) locate(named string) error {
	if named != "" {
		// MCP clients start commands without a shell, so nothing else expands "~".
		path, err := ExpandHome(named)
		if err == nil {
			f.Path, err = filepath.Abs(path)
		}
		if err != nil {
			return &Error{Path: named, Err: err}
		}
		return nil
	}

	dir, ok := userDir("XDG_CONFIG_HOME", ".config")
	if !ok {
		return nil
	}
	path := filepath.Join(dir, "config.yaml")
	// A dangling link or a locked folder may hide a policy: reading will report it.
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		f.Path = path
		return nil
	}
	for _, name := range []string{"config.yml", "config.json", "config.yaml.txt"} {
		other := filepath.Join(dir, name)
		if _, err := os.Lstat(other); err == nil {
			f.Warnings = append(f.Warnings, other+" is not read; rename it to config.yaml")
		}
	}
	return nil
}

// stateDir resolves the state_dir key of a file in configDir.
func stateDir(dir, configDir string) (string, error) {
	if dir == "" {
		dir, ok := userDir("XDG_STATE_HOME", ".local/state")
		if !ok {
			return "", errors.New("there is no home folder for the default; set state_dir, XDG_STATE_HOME or HOME")
		}
		return dir, nil
	}
	if strings.HasPrefix(dir, "$") || strings.HasPrefix(dir, "%") || strings.Contains(dir, "${") {
		return "", errors.New(`variables are not expanded; write the path out, or start it with "~/"`)
	}
	dir, err := ExpandHome(dir)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(dir) {
		return filepath.Join(configDir, dir), nil
	}
	return filepath.Clean(dir), nil
}

// userDir returns sinkguard's folder under an XDG base directory. A relative
// value is ignored, as the specification says: it would lead into the working
// directory.
func userDir(variable, underHome string) (string, bool) {
	base, err := ExpandHome(os.Getenv(variable))
	if err != nil || !filepath.IsAbs(base) {
		if base, err = ExpandHome("~/" + underHome); err != nil {
			return "", false
		}
	}
	return filepath.Join(base, "sinkguard"), true
}

// ExpandHome replaces a leading "~" or "~/" with the user's home folder.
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
	return "", errors.New(`there is no home folder for "~"; set HOME, or write the path out in full`)
}
