package wrap

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/sink"
)

// A status is what a proxy does for its server, in words for the user.
type status struct {
	summary string
	next    string // what to do to have it block, or ""
}

// statusOf builds the guard that inv would build, and fails where inv would.
func statusOf(inv invocation) (status, error) {
	path := cmp.Or(inv.config, inv.fallback)
	if path != "" && !filepath.IsAbs(path) || strings.Contains(path, "${") {
		return status{summary: "in the mode that " + path + " sets, a path that only the client can resolve"}, nil
	}
	file, err := inv.load()
	if err != nil {
		return status{}, err
	}
	section := inv.name
	if section == "" && len(inv.server) > 0 {
		section = filepath.Base(inv.server[0])
	}
	guard, err := file.NewGuard(section)
	if err != nil {
		return status{}, err
	}
	place := upstream.Elsewhere(inv.server)
	var unhooked bool
	if inv.watch && !inv.launched {
		useHooks, err := hook.Chosen(file.ProxyFor(section).WatchWith)
		if err != nil {
			return status{}, fmt.Errorf("--watch: %w", err)
		}
		unhooked = useHooks && !hook.Reaches(file.StateDir, inv.server)
	}
	watchBlocks := inv.watch && place == "" && !unhooked && file.WatchMode(section) == sink.Deny
	rulesBlock := guard.Mode() == sink.Deny

	var s status
	switch {
	case rulesBlock:
		s.summary = "blocking"
	case watchBlocks:
		s.summary = "blocks injections"
	default:
		suggest := "sinkguard suggest"
		if inv.config != "" {
			suggest += " --config " + inv.config
		}
		s = status{"logging only", fmt.Sprintf(`Logging only refuses nothing. To block, use the server for a while, `+
			`run "%s", then review the config that it prints and save it as %s.`,
			suggest, cmp.Or(file.Path, inv.fallback, usualConfigPath()))}
	}
	if len(inv.presets) > 0 {
		s.summary += " (preset " + strings.Join(inv.presets, ", ") + ")"
	}
	switch {
	case place != "":
		s.summary += "; it runs " + place + ", where the watch cannot see"
	case unhooked:
		s.summary += "; unwatched, since no Node or Python hook reaches it"
	case inv.watch && !watchBlocks:
		s.summary += `; "mode: warn" in the config keeps the watch from stopping anything`
	case rulesBlock && watchBlocks:
		s.summary += "; the watch also blocks injections"
	case rulesBlock && guard.Warns():
		s.summary += "; some other findings are only logged"
	}
	return s, nil
}

// load reads the config that inv would read.
func (inv invocation) load() (*config.File, error) {
	if inv.config == "" && inv.fallback != "" {
		if _, err := os.Lstat(inv.fallback); err != nil {
			stateDir, err := workspace.StateDir()
			return &config.File{StateDir: stateDir, Guard: sink.Config{Presets: inv.presets}}, err
		}
	}
	return config.Load(cmp.Or(inv.config, inv.fallback), inv.presets...)
}

// presetOf returns the preset for the server that argv starts, behind any launchers.
func presetOf(argv []string) (preset.Preset, bool) {
	return preset.ForCommand(argv[upstream.ProgramIndex(argv):])
}

// presetsFor returns the name of that preset, if there is one.
func presetsFor(argv []string) []string {
	if p, ok := presetOf(argv); ok {
		return []string{p.Name}
	}
	return nil
}

// usualConfigPath is where a proxy looks for its config when, as is common,
// the client passes it no XDG_CONFIG_HOME.
func usualConfigPath() string {
	home, _ := os.UserHomeDir()
	return workspace.ConfigFileUnder(filepath.Join(home, ".config"))
}

// movedConfigPath is where it looks if the entry's env, which is the proxy's too,
// moves that place. Otherwise it is "".
func movedConfigPath(f *clientconfig.File, s *clientconfig.Server) (path string) {
	home := "HOME"
	if runtime.GOOS == "windows" {
		home = "USERPROFILE"
	}
	setting, _ := f.Setting(s) // an env that cannot be read moves nothing
	for _, variable := range setting.Env {
		switch name, value, _ := strings.Cut(variable, "="); {
		case value == "":
		case name == "XDG_CONFIG_HOME":
			return workspace.ConfigFileUnder(value)
		case name == home:
			path = workspace.ConfigFileUnder(filepath.Join(value, ".config"))
		}
	}
	return path
}
