package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// envExamples mark a .env file as documentation.
var envExamples = []string{"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}

// toolConfigs are the files in which package managers and network clients keep tokens.
var toolConfigs = []string{".npmrc", ".netrc", ".pypirc", ".git-credentials", "credentials.toml"}

// installConfigs may hold tokens too, but their tools fail if they cannot read them.
var installConfigs = []string{".condarc", "condarc", "npmrc", "pip.conf", ".yarnrc.yml"}

// IsEnvName reports whether a file name is that of a .env file, and no example.
func IsEnvName(name string) bool {
	name = strings.ToLower(name)
	return (name == ".env" || strings.HasPrefix(name, ".env.")) && !isExample(name)
}

// IsEnvLike is IsEnvName for the other names of files that set variables, such as
// prod.env, .env~ and .envrc. Commands can read those.
func IsEnvLike(name string) bool {
	name = strings.ToLower(name)
	// The first test spares most names the second.
	return (strings.Contains(name, "env") || strings.Contains(name, ".vars")) && envLike().MatchString(name) &&
		!isExample(name)
}

var (
	envLike     = text.LazyRegexp(`^[.#]*\.(env(rc)?|flaskenv|dev\.vars)($|[^a-z])|\.env(~|\.(local|bak|old|orig))?$`)
	credentials = text.LazyRegexp(`(?im)^[^#\n]*(token|secret|passw|auth|key|credential|@|/t/)`)
)

func isExample(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "."),
		func(part string) bool { return slices.Contains(envExamples, part) })
}

// HoldsSecrets reports whether a file is of a kind in which tokens and passwords are
// kept. The path may be relative.
func HoldsSecrets(path string) bool {
	name, slashed := filepath.Base(path), filepath.ToSlash(path)
	return IsEnvLike(name) || slices.Contains(toolConfigs, name) || slices.Contains(installConfigs, name) ||
		IsClientConfig(slashed) || name == "config" && strings.Contains("/"+slashed, "/.git/")
}

// SecretFiles returns the files near the top of the workspace for which
// [HoldsSecrets] is true, and the [UserSecretFiles].
func SecretFiles(root string) []string {
	return slices.Concat(search(root, HoldsSecrets), UserSecretFiles())
}

// UserSecretFiles returns where the user's own tokens for git and package managers may be.
func UserSecretFiles() (paths []string) {
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range []string{".npmrc", ".gitconfig", ".config/git/config", ".git-credentials", ".pypirc"} {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	return paths
}

// isCredential reports whether a file outside the workspace holds a tool's credentials.
func isCredential(path string) bool {
	name := filepath.Base(path)
	always := slices.Contains(toolConfigs, name)
	if !always && !slices.Contains(installConfigs, name) && !IsEnvLike(name) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() &&
		(always || info.Mode()&0o004 == 0 || credentials().Match(ReadRegular(path, 64<<10)))
}

// withholds reports whether a file outside the root stays hidden although its directory is granted.
// Git must be able to read what it tracks beside the root.
func (l *Layout) withholds(path string) bool {
	if l.top != "" && Within(l.top, path) {
		return (l.IsSecret(path) || isCredential(path) && !l.tracked(path)) && !l.Granted(path)
	}
	return isCredential(path) && !l.Granted(path)
}

// Credentials returns the credential files near the top of the granted directories dirs,
// but for those that a grant names.
func (l *Layout) Credentials(dirs []string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, search(dir, func(path string) bool {
			return !Within(l.root, path) && l.withholds(path)
		})...)
	}
	return paths
}

// A search of a tree of unknown size goes this far, the shallowest directories first.
const (
	searchDepth = 5
	searchDirs  = 1000
)

// bulkDirs hold many files and no settings of the user's.
var bulkDirs = slices.Concat(DependencyDirs, []string{
	"go", "test", "testdata", "bin", "lib", "lib64", "include", "share", "pkg", "pkgs", "registry", "repository",
	"objects", "refs", "logs",
})

func search(top string, wanted func(path string) bool) (paths []string) {
	level, left := []string{top}, searchDirs
	for range searchDepth {
		var next []string
		for _, dir := range level[:min(len(level), left)] {
			left--
			entries, _ := os.ReadDir(dir) // what cannot be listed cannot be searched
			for _, entry := range entries {
				switch path := filepath.Join(dir, entry.Name()); {
				case entry.IsDir() && !slices.Contains(bulkDirs, entry.Name()):
					next = append(next, path)
				case entry.Type().IsRegular() && wanted(path):
					paths = append(paths, path)
				}
			}
		}
		level = next
	}
	return paths
}

// IsSecret reports whether path is an existing .env file that git does not
// track. One that is missing may be created, and a directory by that name is
// usually a Python environment.
func (l *Layout) IsSecret(path string) bool {
	if !IsEnvName(filepath.Base(path)) {
		return false
	}
	target := Resolve(path)
	info, err := os.Stat(target)
	return err == nil && !info.IsDir() && (l.tracked == nil || !l.tracked(target))
}
