package git

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// MaxConfig is the size in bytes up to which a config file is read.
const MaxConfig = 1 << 20

// A Setting is one variable of a config file. Section and Key are in lower case.
type Setting struct{ Section, Subsection, Key, Value string }

// Name returns the setting's name without its subsection, such as "remote.url".
func (s Setting) Name() string { return s.Section + "." + s.Key }

func (s Setting) isInclude() bool { return s.Key == "path" && strings.HasPrefix(s.Section, "include") }

// configToken matches space, a comment, a section header or a variable, as git-config(1) defines them.
var configToken = text.LazyRegexp(`\A(?:\s+|[#;].*` +
	`|\[([-.[:alnum:]]+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?\]` +
	`|([[:alpha:]][-[:alnum:]]*)[ \t]*(?:=((?:[^"\\#;\n]|\\(?s:.)|"(?:[^"\\\n]|\\(?s:.))*")*))?)`)

var unescape = strings.NewReplacer("\\\n", "", `\n`, "\n", `\t`, "\t", `\b`, "\b", `\\`, `\`, `\"`, `"`, `"`, "")

// ParseConfig returns the settings of a config file in order, without following
// includes. At a syntax error it stops, and ok is false.
func ParseConfig(data []byte) (settings []Setting, ok bool) {
	var s Setting
	rest := strings.ReplaceAll(string(text.TrimBOM(data)), "\r\n", "\n")
	for rest != "" {
		m := configToken().FindStringSubmatch(rest)
		switch {
		case m == nil:
			return settings, false
		case m[1] != "":
			s.Section, s.Subsection = strings.ToLower(m[1]), unescape.Replace(m[2])
		case m[3] != "":
			s.Key, s.Value = strings.ToLower(m[3]), unescape.Replace(strings.Trim(m[4], " \t\r"))
			settings = append(settings, s)
		}
		rest = rest[len(m[0]):]
	}
	return settings, true
}

// initial are what git init and git-lfs add to a config. None names a program.
var initial = []string{
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
	"core.precomposeunicode", "core.symlinks", "extensions.objectformat", "extensions.refstorage",
	"lfs.repositoryformatversion",
}

// OnlyBookkeeping reports whether two configs differ just in what git maintains by
// itself: the settings of a new repository, and which configured remote a branch follows.
// A branch that is renamed or copied takes any settings along.
func OnlyBookkeeping(before, after []Setting) bool {
	has := func(name, subsection string) bool {
		return slices.ContainsFunc(before, func(s Setting) bool {
			return s.Name() == name && s.Subsection == subsection
		})
	}
	isBookkeeping := func(s Setting) bool {
		switch s.Name() {
		case "branch.merge", "branch.rebase", "branch.description", "branch.vscode-merge-base":
			return true
		case "branch.remote", "branch.pushremote": // either may also be a URL
			if s.Value == "." || has("remote.url", s.Value) {
				return true
			}
		}
		if s.Section == "branch" && s.Subsection != "" {
			return slices.ContainsFunc(before, func(old Setting) bool {
				return old.Name() == s.Name() && old.Value == s.Value
			})
		}
		return slices.Contains(initial, s.Name()) && !has(s.Name(), s.Subsection)
	}
	rest := func(all []Setting) []Setting { return slices.DeleteFunc(slices.Clone(all), isBookkeeping) }
	return slices.Equal(rest(before), rest(after))
}

// HooksPath returns the directory that settings name for the hooks of the work tree at top, or "".
func HooksPath(top string, settings []Setting) (dir string) {
	for _, s := range settings { // the last one counts
		if s.Name() == "core.hookspath" && s.Subsection == "" {
			dir = s.Value
		}
	}
	if dir == "" {
		return ""
	}
	return workspace.Abs(top, dir)
}

// Controls returns the paths that decide what git runs in the work tree at top: the
// [workspace.GitControls], included configs, core.hooksPath and hooks that are links.
// They need not exist. user holds the settings of [User].
func Controls(top string, user []Setting) (paths []string) {
	dir := Dir(top)
	if dir == "" {
		return nil
	}
	common := CommonDir(dir)
	for _, name := range workspace.GitControls {
		paths = append(paths, filepath.Join(dir, name), filepath.Join(common, name))
	}
	settings := slices.Clone(user)
	var read func(file string)
	read = func(file string) {
		for _, s := range ReadConfig(file) {
			settings = append(settings, s)
			if path := workspace.Abs(filepath.Dir(file), s.Value); s.isInclude() && !slices.Contains(paths, path) {
				paths = append(paths, path)
				read(path)
			}
		}
	}
	read(filepath.Join(common, "config"))
	read(filepath.Join(dir, "config.worktree"))
	hooks := cmp.Or(HooksPath(top, settings), filepath.Join(common, "hooks"))
	entries, _ := os.ReadDir(hooks) // there may be none
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			paths = append(paths, filepath.Join(hooks, entry.Name()))
		}
	}
	return append(paths, hooks)
}

// ReadConfig returns the settings of a config file, or none if it cannot be read.
func ReadConfig(file string) []Setting {
	settings, _ := ParseConfig(workspace.ReadRegular(file, MaxConfig))
	return settings
}
