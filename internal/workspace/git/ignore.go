package git

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Ignorer tells which files git ignores, as gitignore(5) defines it. It reads each
// file once, and is not safe for concurrent use.
type Ignorer struct {
	global string
	dirs   map[string]*ignoreDir
}

// NewIgnorer returns an Ignorer for the workspace at root.
func NewIgnorer(root string) *Ignorer {
	return &Ignorer{global: ReadUser(root).Ignore, dirs: map[string]*ignoreDir{}}
}

// ignoreDir is what holds in one directory of a work tree.
type ignoreDir struct {
	top     string
	tracked map[string]bool
	rules   []ignoreRule // the last that matches decides
	ignored bool
}

type ignoreRule struct {
	dir              string
	pattern          *regexp.Regexp
	negated, dirOnly bool
}

// Ignored reports whether git ignores a clean, absolute path. It never ignores what it tracks.
func (g *Ignorer) Ignored(path string, isDir bool) bool {
	d := g.dir(filepath.Dir(path))
	rel, _ := workspace.Rel(d.top, path)
	return d.matches(path, isDir) && !d.tracked[rel]
}

func (d *ignoreDir) matches(path string, isDir bool) bool {
	for _, rule := range slices.Backward(d.rules) {
		rel, _ := workspace.Rel(rule.dir, path)
		if !d.ignored && (isDir || !rule.dirOnly) && rule.pattern.MatchString(rel) {
			return !rule.negated
		}
	}
	return d.ignored
}

func (g *Ignorer) dir(dir string) *ignoreDir {
	if d := g.dirs[dir]; d != nil {
		return d
	}
	d := &ignoreDir{}
	if gitDir := Dir(dir); gitDir != "" {
		d.top, d.tracked = dir, trackedFiles(gitDir)
		d.rules = slices.Concat(readIgnore(dir, g.global),
			readIgnore(dir, filepath.Join(CommonDir(gitDir), "info", "exclude")))
	} else if dir != filepath.Dir(dir) {
		*d = *g.dir(filepath.Dir(dir))
		d.ignored = d.matches(dir, true)
	}
	if d.top != "" {
		d.rules = slices.Concat(d.rules, readIgnore(dir, filepath.Join(dir, ".gitignore")))
	}
	g.dirs[dir] = d
	return d
}

func trackedFiles(gitDir string) map[string]bool {
	index, tracked := workspace.ReadRegular(filepath.Join(gitDir, "index"), maxIndex), map[string]bool{}
	for _, hashSize := range []int{20, 32} { // the wrong size gives names that no file has
		walkIndex(index, hashSize, func(_, path []byte) bool { tracked[string(path)] = true; return true })
	}
	return tracked
}

// globToken matches one element of a pattern.
var globToken = text.LazyRegexp(`^\*\*/|/\*\*/|/\*\*$|\*+|\?|\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]|\\?(?s:.)`)

// readIgnore returns the rules of a file, whose patterns start at dir.
func readIgnore(dir, file string) (rules []ignoreRule) {
	for line := range strings.Lines(string(text.TrimBOM(workspace.ReadRegular(file, MaxConfig)))) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); strings.HasSuffix(trimmed, `\`) && trimmed != line {
			line = trimmed + " "
		} else if line = trimmed; line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		expression := globToken().ReplaceAllStringFunc(strings.TrimPrefix(line, "/"), globToRegexp)
		var err error
		if rule.pattern, err = regexp.Compile("(?s)^" + expression + "$"); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func globToRegexp(token string) string {
	switch {
	case token == "**/" || token == "/**/":
		return strings.TrimSuffix(token, "**/") + "(?:.*/)?"
	case token == "/**":
		return "/.+"
	case token[0] == '*':
		return "[^/]*"
	case token == "?":
		return "[^/]"
	case strings.HasPrefix(token, "[!"):
		return "[^" + token[2:]
	case token[0] == '[':
		return token
	}
	return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
}
