package confine

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A launcher is npx or uvx, which downloads the server into the private cache and then
// starts it. It has the network and the user's registry settings until it runs any code
// that it downloaded.
type launcher struct {
	cache      string
	settings   string   // the copy of the user's file, as we see it
	registries []string // the hosts that its settings name
	public     string   // the hosts of its default registry
	lasting    []string // the hosts that the server keeps

	downloading, installing atomic.Bool
}

var urlPattern = text.LazyRegexp(`https?://[^\s"',]+`)

// newLauncher returns nil unless args start a launcher. It adds to env what the launcher needs.
// temp and tempInside are the private temp directory, as we and as the server see it.
func newLauncher(args []string, env map[string]string, cache, temp, tempInside string) (*launcher, error) {
	var variable, file, public string
	switch words := strings.Join(args[1:min(3, len(args))], " "); filepath.Base(args[0]) {
	case "npm":
		if !strings.HasPrefix(words, "exec ") && !strings.HasPrefix(words, "x ") {
			return nil, nil
		}
		fallthrough
	case "npx":
		variable, file, public = "npm_config_userconfig", "~/.npmrc", "registry.npmjs.org"
		delete(env, "npm_lifecycle_event")
	case "uv":
		if words != "tool run" {
			return nil, nil
		}
		fallthrough
	case "uvx":
		variable, file = "UV_CONFIG_FILE", cmp.Or(env["XDG_CONFIG_HOME"], "~/.config")+"/uv/uv.toml"
		public = "pypi.org files.pythonhosted.org"
		env["UV_TOOL_DIR"] = filepath.Join(cache, "uv", "tools")
		if !exists(workspace.Abs("/", "~/.local/share/uv/python")) {
			env["UV_PYTHON_INSTALL_DIR"] = filepath.Join(cache, "uv", "python")
		}
	default:
		return nil, nil
	}
	name := "launcher-" + filepath.Base(file)
	l := &launcher{cache: cache, settings: filepath.Join(temp, name), public: public}
	l.downloading.Store(true)
	l.installing.Store(true)
	settings, _ := os.ReadFile(workspace.Abs("/", cmp.Or(env[variable], env[strings.ToUpper(variable)], file)))
	delete(env, strings.ToUpper(variable))
	env[variable] = filepath.Join(tempInside, name)

	sources := []string{text.Decode(settings)}
	for name, value := range env {
		if name = strings.ToLower(name); strings.HasPrefix(name, "npm_config_") || strings.HasPrefix(name, "uv_") {
			sources = append(sources, value)
		}
	}
	for _, link := range urlPattern().FindAllString(strings.Join(slices.Concat(sources, args), "\n"), -1) {
		if u, err := url.Parse(link); err == nil {
			l.registries = append(l.registries, u.Host)
		}
	}
	return l, os.WriteFile(l.settings, settings, 0o600)
}

// grants returns what the launcher may connect to now. A registry redirects to hosts that
// no setting names, so that is every name that does not lead to this machine.
func (l *launcher) grants(listed hostfilter.Grants) hostfilter.Grants {
	if l != nil && l.downloading.Load() {
		listed.Hosts, listed.AnyName = slices.Concat(listed.Hosts, l.registries), true
	} else if l != nil {
		listed.Hosts = slices.Concat(listed.Hosts, l.lasting)
	}
	return listed
}

// onExec follows the launcher's progress by the programs that it starts.
func (l *launcher) onExec(e *intercept.Exec) {
	if l == nil || !l.installing.Load() {
		return
	}
	env, err := e.Env()
	var event string // npm names each script that it runs, and the server "npx"
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "npm_lifecycle_event="); ok {
			event = value
		}
	}
	// uv asks each interpreter about itself in isolated mode, which runs no package.
	inCache := workspace.Within(filepath.Join(l.cache, "uv"), e.Path) && !slices.Contains(e.Args[:min(2, len(e.Args))], "-I")
	if err == nil && event == "" && !inCache {
		return
	}
	if l.downloading.Swap(false) {
		_ = os.Remove(l.settings)
	}
	building := event != "" && event != "npx" || strings.HasPrefix(e.Path, filepath.Join(l.cache, "uv", "builds-"))
	l.installing.Store(err == nil && building)
}

// installed reports whether path is code that the launcher has installed for the running
// server. Some servers keep their data beside their code, so other files are not.
func (l *launcher) installed(path string) bool {
	if l == nil || l.installing.Load() ||
		!within([]string{filepath.Join(l.cache, "npm", "_npx"), filepath.Join(l.cache, "uv")}, path) {
		return false
	}
	return filepath.Ext(path) == "" || isSource(path) || slices.Contains(manifests, filepath.Base(path))
}
