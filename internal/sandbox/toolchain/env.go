package toolchain

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/secret"
	"github.com/sinkguard/sinkguard/internal/text"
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
	// OldPnpm adds the variable for pnpm 10, of which npm warns at every start.
	OldPnpm bool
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
		// These are for locks and sockets, which would go to the machine's /tmp.
		env["XDG_RUNTIME_DIR"], env["TMUX_TMPDIR"] = s.Temp, s.Temp
		// pnpm reads the first from version 11 on, and the second before.
		if env["pnpm_config_store_dir"] = s.PnpmStore; s.OldPnpm {
			env["npm_config_store_dir"] = s.PnpmStore
		}
		if !strings.ContainsAny(s.Cache, " \t\n") { // Maven splits this at spaces
			env["MAVEN_OPTS"] = "-Duser.home=" + s.Cache
		}
		s.goModules(env)
		setForGit(env, "gc.worktreePruneExpire", "never") // one that commands cannot see may well exist
		if s.Temp != "/tmp" {                             // Java ignores TMPDIR
			env["JAVA_TOOL_OPTIONS"] = `-Djava.io.tmpdir="` + s.Temp + `"`
		}
		if runtime.GOOS == "darwin" { // these are under /var/folders otherwise
			env["xcrun_db"], env["CLANG_MODULE_CACHE_PATH"] = s.Cache+"/xcrun_db", s.Cache+"/clang"
		}
	}
	setForGit(env, "sequence.editor", "true") // not by its variable, which would beat a command's own -c
	if s.GitExcludes != "" {
		setForGit(env, "core.excludesFile", s.GitExcludes)
	}
	if s.ReadOnlyRoot != "" {
		// git-lfs copies a file into its store even to compare it, so it gets a scratch store.
		// It finds what the real one holds by way of git's alternates.
		setForGit(env, "lfs.storage", filepath.Join(s.Temp, ".git-lfs"))
		if top := git.Top(s.ReadOnlyRoot); top != "" {
			if dir := git.CommonDir(git.Dir(top)); workspace.Exists(filepath.Join(dir, "lfs")) {
				env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = filepath.Join(dir, "objects")
			}
		}
	}
	pass(env, s.Pass)
	return env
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
	private, users := filepath.Join(s.Cache, "go-mod"), userModules()
	if !s.Network && !workspace.IsDir(filepath.Join(private, "cache", "download")) && workspace.IsDir(users) {
		env["GOMODCACHE"], env["GOPROXY"] = users, "off"
		return
	}
	env["GOMODCACHE"] = private
	// Go makes its module directories read-only, which would keep people from clearing the cache.
	env["GOFLAGS"] = strings.TrimSpace(goSetting("GOFLAGS") + " -modcacherw")
	cached := "file://" + filepath.Join(users, "cache", "download") + ","
	if !s.Network {
		env["GOPROXY"], env["GONOPROXY"] = cached+"off", "none"
	} else if s.Reaches != nil {
		program, _ := exec.LookPath("go") // its installation has the default
		proxy := goSetting("GOPROXY", filepath.Join(workspace.Resolve(cmp.Or(program, "/")), "../../go.env"))
		if !s.reachesFirst(proxy) { // a module that is not cached then names the host to grant
			env["GOPROXY"], env["GONOPROXY"] = cached+proxy, "none"
		}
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

// goSetting returns a variable of Go's: from the environment, as "go env -w" saved it, or from one of files.
func goSetting(name string, files ...string) string {
	if dir, err := os.UserConfigDir(); err == nil {
		files = append([]string{filepath.Join(dir, "go", "env")}, files...)
	}
	value := os.Getenv(name)
	for _, file := range files {
		saved, _ := os.ReadFile(file) // there may be none
		for line := range strings.Lines(string(saved)) {
			if rest, ok := strings.CutPrefix(line, name+"="); ok {
				value = cmp.Or(value, strings.TrimSpace(rest))
			}
		}
	}
	return value
}

func userModules() string {
	gopath, _, _ := strings.Cut(goSetting("GOPATH"), string(filepath.ListSeparator))
	return cmp.Or(goSetting("GOMODCACHE"), filepath.Join(cmp.Or(gopath, workspace.Abs("/", "~/go")), "pkg", "mod"))
}

// RegistryFiles returns the user's settings for npm and pip, by the variable that names such a file.
func RegistryFiles() map[string]string {
	return map[string]string{
		"npm_config_userconfig": workspace.Abs("/", "~/.npmrc"),
		"PIP_CONFIG_FILE":       workspace.Abs("/", cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config")+"/pip/pip.conf"),
	}
}

// publicSetting matches a section's head, or a whole setting about registries that holds no password.
var publicSetting = text.LazyRegexp(`^(\[[\w.\[\]-]+\]|(@[\w.-]+:)?(registry|((extra-)?index-)?url|name|default|` +
	`explicit|native-tls|trusted-host|ignore-scripts|legacy-peer-deps)\s*=([^@?]*[^@?\[,])?)$`)

// WithoutTokens returns the lines of npm's, pip's or uv's settings that are known to be no secret.
func WithoutTokens(settings []byte) (public []byte) {
	for line := range strings.Lines(strings.ReplaceAll(text.Decode(settings), "\r", "\n")) {
		if line = strings.TrimSpace(line); publicSetting().MatchString(line) && !secret.InPath(line) {
			public = append(public, line+"\n"...)
		}
	}
	return public
}
