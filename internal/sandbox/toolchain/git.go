package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// gitConfig lists the user's files that git reads. Git dies on a config file
// that exists and cannot be read, so included ones count too. The credentials
// file beside them does not.
type gitConfig struct {
	root     string // the workspace; config files in it are not followed, since commands can write them
	files    []string
	excludes string
}

var (
	gitSection = text.LazyRegexp(`^\s*\[\s*([A-Za-z]+)`)
	gitPathKey = text.LazyRegexp(`(?i)^\s*(?:\[.*\])?\s*(path|excludesfile|attributesfile|template|templatedir|hookspath)\s*=\s*(?:"([^"]*)"|([^#;]*))`)
)

func readGitConfig(root string) gitConfig {
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), workspace.Abs("/", "~/.config")), "git")
	c := gitConfig{root: root, excludes: filepath.Join(dir, "ignore")}
	c.files = []string{c.excludes, filepath.Join(dir, "attributes")}
	c.read(filepath.Join(dir, "config"))
	c.read(cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), workspace.Abs("/", "~/.gitconfig")))
	return c
}

func (c *gitConfig) read(file string) {
	if slices.Contains(c.files, file) {
		return
	}
	c.files = append(c.files, file)
	if workspace.Enters(c.root, file) {
		return
	}
	data, _ := os.ReadFile(file) // most of them do not exist
	section := ""
	for line := range strings.Lines(text.Decode(data)) {
		if m := gitSection().FindStringSubmatch(line); m != nil {
			section = strings.ToLower(m[1])
		}
		m := gitPathKey().FindStringSubmatch(line)
		if m == nil {
			continue
		}
		key, value := strings.ToLower(m[1]), m[2]+strings.TrimSpace(m[3])
		path := workspace.Abs(filepath.Dir(file), value)
		switch {
		case key == "path" && strings.HasPrefix(section, "include"):
			c.read(path)
		case key != "path" && (filepath.IsAbs(value) || strings.HasPrefix(value, "~/")):
			c.files = append(c.files, path)
			if key == "excludesfile" {
				c.excludes = path
			}
		}
	}
}

var gitPatternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?")

// GitExcludes returns the user's global ignore file, with the hidden paths of
// the workspace at root added, or nil if there are none. "git add -A" fails on
// a file that it cannot read unless it is ignored.
func GitExcludes(root string, hidden []string) []byte {
	var lines string
	for _, path := range hidden {
		if rel, ok := workspace.Rel(root, path); ok {
			// Patterns start at the top of a repository, which need not be the root.
			pattern := "/" + gitPatternEscaper.Replace(rel)
			if name := filepath.Base(path); workspace.IsEnvName(name) {
				pattern = gitPatternEscaper.Replace(name)
			}
			lines += "\n" + pattern
		}
	}
	if lines == "" {
		return nil
	}
	var own []byte
	// Commands can read the result, so they must not choose what is copied into it.
	if file := readGitConfig(root).excludes; !workspace.Enters(root, file) {
		own, _ = os.ReadFile(file) // most users have none
	}
	return append(own, lines+"\n"...)
}
