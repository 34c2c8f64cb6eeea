package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// locate sets f.Path to the named file, or else to the default one if it exists.
func (f *File) locate(named string) error {
	if named != "" {
		// MCP clients start commands without a shell, so nothing else expands "~".
		path, err := workspace.ExpandHome(named)
		if err == nil {
			f.Path, err = filepath.Abs(path)
		}
		if err != nil {
			return &Error{Path: named, Err: err}
		}
		return nil
	}

	dir, ok := workspace.ConfigDir()
	if !ok {
		return nil
	}
	path := filepath.Join(dir, workspace.ConfigName)
	// A dangling link or a locked directory may hide a policy: reading will report it.
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		f.Path = path
		return nil
	}
	for _, name := range []string{"config.yml", "config.json", "config.yaml.txt"} {
		other := filepath.Join(dir, name)
		if _, err := os.Lstat(other); err == nil {
			f.Warnings = append(f.Warnings, other+" is not read; rename it to "+workspace.ConfigName)
		}
	}
	return nil
}

// stateDir resolves the state_dir key of a file in configDir.
func stateDir(dir, configDir string) (string, error) {
	if dir == "" {
		return workspace.StateDir()
	}
	if strings.HasPrefix(dir, "$") || strings.HasPrefix(dir, "%") || strings.Contains(dir, "${") {
		return "", errors.New(`variables are not expanded; write the path out, or start it with "~/"`)
	}
	dir, err := workspace.ExpandHome(dir)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(dir) {
		return filepath.Join(configDir, dir), nil
	}
	return filepath.Clean(dir), nil
}
