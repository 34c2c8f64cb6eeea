package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// User is what git reads from the user's account.
type User struct {
	// Files are the config files, their includes, and the files that they name. Git
	// dies on one that exists and cannot be read. The credentials file is not among them.
	Files []string
	// Settings are those of all the config files, in the order that git reads them.
	Settings []Setting
	// Ignore is the global ignore file.
	Ignore string

	root string
}

// pathKeys are the settings that name a file or directory for git to read.
var pathKeys = []string{"excludesfile", "attributesfile", "template", "templatedir", "hookspath"}

// ReadUser reads the user's config. It skips files reached through the workspace
// at root, because commands can write those.
func ReadUser(root string) User {
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), workspace.Abs("/", "~/.config")), "git")
	u := User{root: root, Ignore: filepath.Join(dir, "ignore")}
	u.Files = []string{u.Ignore, filepath.Join(dir, "attributes")}
	u.read(filepath.Join(dir, "config"))
	u.read(cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), workspace.Abs("/", "~/.gitconfig")))
	return u
}

func (u *User) read(file string) {
	if slices.Contains(u.Files, file) {
		return
	}
	u.Files = append(u.Files, file)
	if workspace.Enters(u.root, file) {
		return
	}
	for _, s := range ReadConfig(file) {
		u.Settings = append(u.Settings, s)
		switch path := workspace.Abs(filepath.Dir(file), s.Value); {
		case s.isInclude():
			u.read(path)
		case slices.Contains(pathKeys, s.Key) && (filepath.IsAbs(s.Value) || strings.HasPrefix(s.Value, "~/")):
			u.Files = append(u.Files, path)
			if s.Key == "excludesfile" {
				u.Ignore = path
			}
		}
	}
}

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?")

// Excludes returns the user's global ignore file, with the hidden paths of
// the workspace at root added, or nil if there are none. "git add -A" fails on
// a file that it cannot read unless it is ignored.
func Excludes(root string, hidden []string) []byte {
	var lines string
	top := cmp.Or(Top(root), root)
	for _, path := range hidden {
		if rel, ok := workspace.Rel(top, path); ok {
			// A .env may be in a nested repository, whose patterns start at its own top.
			pattern := "/" + patternEscaper.Replace(rel)
			if name := filepath.Base(path); workspace.IsEnvName(name) {
				pattern = patternEscaper.Replace(name)
			}
			lines += "\n" + pattern
		}
	}
	if lines == "" {
		return nil
	}
	var own []byte
	// Commands can read the result, so they must not choose what is copied into it.
	if file := ReadUser(root).Ignore; !workspace.Enters(root, file) {
		own, _ = os.ReadFile(file) // most users have none
	}
	return append(own, lines+"\n"...)
}
