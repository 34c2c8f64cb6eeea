package workspace

import (
	"os"
	"path"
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

func isExample(name string) bool { return HasPart(strings.ReplaceAll(name, ".", "/"), envExamples) }

// secretNames are the names of the files that [HoldsSecrets] knows, but for the [IsEnvLike].
var secretNames = func() map[string]bool {
	names := map[string]bool{"config": true}
	for _, name := range slices.Concat(toolConfigs, installConfigs, clientConfigs) {
		names[path.Base(name)] = true
	}
	return names
}()

// MayHoldSecrets is [HoldsSecrets] as far as a file's name alone can tell.
func MayHoldSecrets(name string) bool { return secretNames[strings.ToLower(name)] || IsEnvLike(name) }

// HoldsSecrets reports whether a file is of a kind in which tokens and passwords are
// kept. The path may be relative.
func HoldsSecrets(file string) bool {
	name := filepath.Base(file)
	if !MayHoldSecrets(name) {
		return false
	}
	slashed := "/" + strings.ToLower(filepath.ToSlash(file))
	return isCredentialName(name) || name == "config" && strings.Contains(slashed, "/.git/") ||
		slices.ContainsFunc(clientConfigs, func(config string) bool { return strings.HasSuffix(slashed, "/"+config) })
}

func isCredentialName(name string) bool {
	return slices.Contains(toolConfigs, name) || slices.Contains(installConfigs, name) || IsEnvLike(name)
}

// IsCondaConfig reports whether a file is conda's config. Outside the workspace only conda reads that.
func IsCondaConfig(file string) bool {
	return strings.TrimPrefix(filepath.Base(file), ".") == "condarc"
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

// IsCredential reports whether a file outside the workspace holds a tool's credentials, by its
// name, or for some names by being private or mentioning one.
func IsCredential(file string) bool {
	name := filepath.Base(file)
	if !isCredentialName(name) {
		return false
	}
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && (slices.Contains(toolConfigs, name) ||
		info.Mode()&0o004 == 0 || credentials().Match(ReadRegular(file, 64<<10)))
}

// withholds reports whether a file outside the root stays hidden although its directory is granted.
// Git must be able to read what it tracks in a work tree.
func (l *Layout) withholds(file string, inWorkTree bool) bool {
	secret := IsCredential(file) || IsCondaConfig(file) && Exists(file)
	if beside := Within(l.top, file); beside || inWorkTree {
		secret = secret && !l.tracked(file) || beside && l.IsSecret(file)
	}
	return secret && !l.Granted(file)
}

// IsShared reports whether a file is in one of Config.Shared, and in no directory that tools fill.
func (l *Layout) IsShared(file string) bool {
	return slices.ContainsFunc(l.shared, func(p pattern) bool {
		rel, ok := Rel(p.base, file)
		return ok && !HasPart(path.Dir(rel), bulkDirs)
	})
}

// Credentials returns the credential files near the top of the granted directories dirs,
// but for those that a grant names.
func (l *Layout) Credentials(dirs []string) (files []string) {
	for _, dir := range dirs {
		files = append(files, search(dir, func(file string) bool {
			return !Within(l.root, file) && l.withholds(file, false) && (!IsCondaConfig(file) || IsCredential(file))
		})...)
	}
	return files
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
	queue := []string{top}
	for i := 0; i < min(len(queue), searchDirs); i++ {
		deeper := strings.Count(queue[i], separator)-strings.Count(top, separator) < searchDepth-1
		entries, _ := os.ReadDir(queue[i]) // what cannot be listed cannot be searched
		for _, entry := range entries {
			switch path := filepath.Join(queue[i], entry.Name()); {
			case entry.IsDir() && deeper && !slices.Contains(bulkDirs, entry.Name()):
				queue = append(queue, path)
			case entry.Type().IsRegular() && wanted(path):
				paths = append(paths, path)
			}
		}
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
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !l.tracked(Resolve(path))
}
