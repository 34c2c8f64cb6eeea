package toolchain

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// DefaultPath is the PATH of commands when the server has none.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// passed are the variables that commands get from the server's environment.
// They say where tools are and who commits; none is a credential.
var passed = slices.Concat(homeVariables, []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_*", "TZ", "XDG_CONFIG_HOME",
	"GIT_AUTHOR_*", "GIT_COMMITTER_*", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM",
	"GOPATH", "GOFLAGS", "GOTOOLCHAIN", "GOPRIVATE", "CGO_ENABLED", "CC", "CXX",
	"CARGO_HOME", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "CONDA_DEFAULT_ENV", "SDKROOT", "DEVELOPER_DIR",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
	"PLAYWRIGHT_BROWSERS_PATH", "PUB_CACHE",
})

// passedOnline are passed only with the network.
var passedOnline = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "no_proxy", "all_proxy",
	"GOPROXY", "GONOPROXY", "GOSUMDB", "GONOSUMDB",
}

// unattended keeps programs from waiting for a person who is not there.
var unattended = map[string]string{
	"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "EDITOR": "true", "VISUAL": "true", "GIT_EDITOR": "true",
	"GIT_TERMINAL_PROMPT": "0", "DEBIAN_FRONTEND": "noninteractive", "MPLBACKEND": "agg",
	// Or git status would write the index.
	"GIT_OPTIONAL_LOCKS": "0",
	// Or it would try the network on every run.
	"npm_config_update_notifier": "false",
	// Or the REPL would start with an error about the home directory.
	"NODE_REPL_HISTORY": "",
}

// caches gives each tool's cache variable its directory.
var caches = map[string]string{
	"XDG_CACHE_HOME": ".", "GOCACHE": "go-build", "npm_config_cache": "npm", "CARGO_HOME": "cargo",
	"YARN_CACHE_FOLDER": "yarn", "CCACHE_DIR": "ccache", "MPLCONFIGDIR": "matplotlib", "GRADLE_USER_HOME": "gradle",
	"MAVEN_USER_HOME": ".m2",
}

// Setting describes where commands run.
type Setting struct {
	// Temp and Cache are writable directories. Without Cache, tools use their own.
	Temp, Cache string
	// PnpmStore is the store that pnpm is sent to, if there is a Cache.
	PnpmStore string
	// UsesPnpm adds the variable for pnpm 10, of which npm warns at every start.
	UsesPnpm bool
	// GitExcludes is a file that holds the result of git.Excludes, if any.
	GitExcludes string
	Network     bool
	// Reaches is set if the network is limited, and says which hosts it includes.
	Reaches func(host string, port int) bool
	// ReadOnlyRoot is the workspace, if it cannot be written.
	ReadOnlyRoot string
	// Pass holds more names to pass on, as globs. They win over ours.
	Pass []string
}

// Env returns the environment that a session starts with.
func (s Setting) Env() map[string]string {
	env := map[string]string{"PATH": DefaultPath, "TMPDIR": s.Temp}
	maps.Copy(env, unattended)
	pass(env, passed)
	if s.Network {
		pass(env, passedOnline)
	}
	if s.Cache != "" {
		for name, dir := range caches {
			env[name] = filepath.Join(s.Cache, dir)
		}
		env["XDG_RUNTIME_DIR"] = s.Temp // for locks and sockets, which would go to the machine's /tmp
		// pnpm reads the first from version 11 on, and the second before.
		if env["pnpm_config_store_dir"] = s.PnpmStore; s.UsesPnpm {
			env["npm_config_store_dir"] = s.PnpmStore
		}
		if !strings.ContainsAny(s.Cache, " \t\n") { // Maven splits this at spaces
			env["MAVEN_OPTS"] = "-Duser.home=" + s.Cache
		}
		s.goModules(env)
		if s.Temp != "/tmp" {
			// Java ignores TMPDIR.
			env["JAVA_TOOL_OPTIONS"] = `-Djava.io.tmpdir="` + s.Temp + `"`
		}
	}
	if s.GitExcludes != "" {
		setForGit(env, "core.excludesFile", s.GitExcludes)
	}
	if s.ReadOnlyRoot != "" {
		s.gitLFS(env)
	}
	pass(env, s.Pass)
	return env
}

// gitLFS gives git-lfs a scratch store, since it copies a file into its store even to
// compare it. It finds what the real store holds by way of git's alternates.
func (s Setting) gitLFS(env map[string]string) {
	setForGit(env, "lfs.storage", filepath.Join(s.Temp, ".git-lfs"))
	if top := git.Top(s.ReadOnlyRoot); top != "" {
		dir := git.CommonDir(git.Dir(top))
		if _, err := os.Stat(filepath.Join(dir, "lfs")); err == nil {
			env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = filepath.Join(dir, "objects")
		}
	}
}

// setForGit adds a setting to those that git takes from the environment.
func setForGit(env map[string]string, key, value string) {
	n, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"]) // 0 if there is none yet
	env["GIT_CONFIG_KEY_"+strconv.Itoa(n)], env["GIT_CONFIG_VALUE_"+strconv.Itoa(n)] = key, value
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(n + 1)
}

func pass(env map[string]string, globs []string) {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(globs, func(glob string) bool { ok, _ := path.Match(glob, name); return ok }) {
			env[name] = value
		}
	}
}

// goModules lets Go build from the modules that the user has downloaded, which
// commands may not change. Once a command has downloaded some of its own, they
// live in a private cache, and the user's serves as its offline source.
func (s Setting) goModules(env map[string]string) {
	private := filepath.Join(s.Cache, "go-mod")
	if _, err := os.Stat(filepath.Join(private, "cache", "download")); err != nil && !s.Network {
		if _, err := os.Stat(userModules()); err == nil {
			env["GOMODCACHE"], env["GOPROXY"] = userModules(), "off"
			return
		}
	}
	env["GOMODCACHE"] = private
	// Go makes its module directories read-only, which would keep people from clearing the cache.
	env["GOFLAGS"] = strings.TrimSpace(goSetting("GOFLAGS") + " -modcacherw")
	cached := "file://" + filepath.Join(userModules(), "cache", "download") + ","
	proxy := cmp.Or(goSetting("GOPROXY"), goDefault("GOPROXY"))
	switch {
	case !s.Network:
		env["GOPROXY"], env["GONOPROXY"] = cached+"off", "none"
	case s.Reaches != nil && !s.reachesFirst(proxy): // a module that is not cached then names the host to grant
		env["GOPROXY"], env["GONOPROXY"] = cached+proxy, "none"
	}
}

// reachesFirst reports whether commands may connect to the first of a list of URLs, if it is one.
func (s Setting) reachesFirst(list string) bool {
	first, err := url.Parse(list[:strings.IndexAny(list+",", ",|")])
	if err != nil || first.Host == "" {
		return true
	}
	port, _ := strconv.Atoi(cmp.Or(first.Port(), "443"))
	return s.Reaches(first.Hostname(), port)
}

// goSetting returns a variable of Go's, from the environment or as "go env -w" saved it.
func goSetting(name string) string {
	dir, err := os.UserConfigDir()
	if value := os.Getenv(name); value != "" || err != nil {
		return value
	}
	return savedSetting(filepath.Join(dir, "go", "env"), name)
}

// goDefault returns what the Go installation on PATH sets a variable to, or "".
func goDefault(name string) string {
	program, err := exec.LookPath("go")
	if err != nil {
		return ""
	}
	return savedSetting(filepath.Join(workspace.Resolve(program), "../../go.env"), name)
}

func savedSetting(file, name string) string {
	saved, _ := os.ReadFile(file) // there may be none
	for line := range strings.Lines(string(saved)) {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func userModules() string {
	gopath, _, _ := strings.Cut(goSetting("GOPATH"), string(filepath.ListSeparator))
	return cmp.Or(goSetting("GOMODCACHE"), filepath.Join(cmp.Or(gopath, workspace.Abs("/", "~/go")), "pkg", "mod"))
}
