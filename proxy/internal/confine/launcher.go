package confine

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// A launcher is npx, uvx or "uv run", which downloads the server into the private cache and then
// starts it. It has the network and the user's registry settings until it runs any code
// that it downloaded.
type launcher struct {
	cache      string
	settings   string   // the copy of the user's file, as we see it
	local      string   // the working directory's file, which the copy includes
	registries []string // the hosts that its settings name
	// blind says that nothing tells when package code starts, so the launcher has only what that may have too.
	blind bool
	// copied is the file at settings, if its removal is what tells. While it is open, no other can pass for it.
	copied *os.File

	downloading, installing atomic.Bool
}

var urlPattern = text.LazyRegexp(`https?://[^\s"',]+`)

// newLauncher returns nil unless cmd starts a launcher. It adds to env what the launcher needs.
func (s *server) newLauncher(cmd *exec.Cmd, env map[string]string, cache string) (_ *launcher, err error) {
	var variable, file, local string
	args := runner.Command(cmd.Args)
	switch words := strings.Join(args[1:min(3, len(args))], " "); filepath.Base(args[0]) {
	case "npm":
		if !strings.HasPrefix(words, "exec ") && !strings.HasPrefix(words, "x ") {
			return nil, nil
		}
		fallthrough
	case "npx":
		variable, file = "npm_config_userconfig", "~/.npmrc"
		local = workspace.Resolve(filepath.Join(cmd.Dir, ".npmrc"))
		delete(env, "npm_lifecycle_event")
	case "uv":
		if !slices.Contains(args, "run") || words != "tool run" && !s.prepareProject(args, env, cache) {
			return nil, nil
		}
		fallthrough
	case "uvx":
		variable, file = "UV_CONFIG_FILE", cmp.Or(env["XDG_CONFIG_HOME"], "~/.config")+"/uv/uv.toml"
		delete(env, "UV_RUN_RECURSION_DEPTH")
		env["UV_TOOL_DIR"] = filepath.Join(cache, "uv", "tools")
		if !workspace.Exists(workspace.Abs("/", "~/.local/share/uv/python")) {
			env["UV_PYTHON_INSTALL_DIR"] = filepath.Join(cache, "uv", "python")
		}
	default:
		return nil, nil
	}
	name := "launcher-" + filepath.Base(file)
	l := &launcher{cache: cache, local: local, settings: filepath.Join(s.spec.Temp, "tmp", name)}
	l.blind = s.spec.Tier == sandbox.Seatbelt && variable == "UV_CONFIG_FILE"
	l.downloading.Store(!l.blind)
	l.installing.Store(true)
	settings, _ := os.ReadFile(workspace.Abs("/", cmp.Or(env[variable], env[strings.ToUpper(variable)], file)))
	if project, err := os.ReadFile(local); err == nil && !workspace.WithinAny(s.readable, local) {
		settings = slices.Concat(settings, []byte("\n"), project) // the later of two values holds
	}
	delete(env, strings.ToUpper(variable))
	env[variable] = filepath.Join(s.spec.Tier.TempDir(s.spec.Temp), name)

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
	if l.blind {
		settings = toolchain.WithoutTokens(settings)
	}
	if err := os.WriteFile(l.settings, settings, 0o600); err != nil || s.spec.Tier != sandbox.Seatbelt || l.blind {
		return l, err
	}
	// No listener tells when npm first runs package code, but it runs all of that through this shell.
	const shell = "#!/bin/sh\n/bin/rm -f \"${0%.sh}\" && exec /bin/sh \"$@\"\n"
	delete(env, "NPM_CONFIG_SCRIPT_SHELL")
	env["npm_config_script_shell"] = l.settings + ".sh"
	l.copied, err = os.Open(l.settings)
	return l, cmp.Or(err, os.WriteFile(l.settings+".sh", []byte(shell), 0o700))
}

// prepareProject keeps "uv run" from changing the server's project. It reports whether uv
// is to download: only if it needs to, and never by settings that the server could have written.
func (s *server) prepareProject(args []string, env map[string]string, cache string) bool {
	if i := slices.IndexFunc(s.projects, func(dir string) bool { return holdsAny(dir, "pyproject.toml") }); i >= 0 {
		if holdsAny(s.projects[i], ".venv") {
			env["UV_NO_SYNC"] = "1"
		} else {
			env["UV_FROZEN"], env["UV_PROJECT_ENVIRONMENT"] = "1", filepath.Join(cache, "uv", "project")
		}
	}
	adds := slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--with") })
	return (adds || env["UV_NO_SYNC"] == "") &&
		!slices.ContainsFunc(s.trees, func(dir string) bool { return workspace.WithinAny(s.data, dir) })
}

func (l *launcher) isDownloading() bool { return l != nil && l.downloading.Load() }

// grants returns what the launcher may connect to now. A registry redirects to hosts that
// no setting names, so that is every name that does not lead to this machine.
func (l *launcher) grants(listed hostfilter.Grants) hostfilter.Grants {
	if l != nil && l.copied != nil {
		then, _ := l.copied.Stat()
		if now, _ := os.Lstat(l.settings); !os.SameFile(then, now) {
			l.downloading.Store(false)
		}
	}
	if l != nil && (l.blind || l.downloading.Load()) {
		listed.Hosts, listed.AnyName = slices.Concat(listed.Hosts, l.registries), !l.blind
	}
	return listed
}

// onExec follows the launcher's progress by the programs that it starts.
func (l *launcher) onExec(e *intercept.Exec) {
	if l == nil || !l.installing.Load() {
		return
	}
	env, err := e.Env()
	var event string // npm names each script that it runs, and the server "npx"; "uv run" marks only the server
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "npm_lifecycle_event="); ok {
			event = value
		} else if strings.HasPrefix(entry, "UV_RUN_RECURSION_DEPTH=") {
			event = cmp.Or(event, "npx")
		}
	}
	// uv asks each interpreter about itself in isolated mode, which runs no package.
	runsCode := workspace.Within(filepath.Join(l.cache, "uv"), e.Path) ||
		strings.HasPrefix(filepath.Base(e.Path), "python")
	if err == nil && event == "" && (!runsCode || slices.Contains(e.Args[:min(2, len(e.Args))], "-I")) {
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
		!workspace.WithinAny([]string{filepath.Join(l.cache, "npm", "_npx"), filepath.Join(l.cache, "uv")}, path) {
		return false
	}
	return filepath.Ext(path) == "" || isCode(path)
}
