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
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/sink"
)

// A mode is what a proxy does with a finding, in words for the user.
type mode struct {
	summary string
	next    string // what to do to have it block, or ""
}

// judge builds the guard that inv would build, and fails where inv would.
func judge(inv invocation) (mode, error) {
	path := cmp.Or(inv.config, inv.fallback)
	if path != "" && !filepath.IsAbs(path) || strings.Contains(path, "${") {
		return mode{summary: "in the mode that " + path + " sets, a path that only the client can resolve"}, nil
	}
	file, err := inv.load()
	if err != nil {
		return mode{}, err
	}
	guard, err := file.NewGuard(inv.name)
	if err != nil {
		return mode{}, err
	}
	var watch string
	watchBlocks := inv.watch && file.WatchMode(inv.name) == sink.Deny
	if watchBlocks {
		watch = "; --watch blocks injections"
	} else if inv.watch {
		watch = "; --watch only logs"
	}
	if guard.Mode() == sink.Warn {
		suggest := "sinkguard suggest"
		if inv.config != "" {
			suggest += " --config " + inv.config
		}
		refuses := "nothing"
		if watchBlocks {
			refuses = "nothing but what --watch stops"
		}
		return mode{"logging only" + watch, fmt.Sprintf(
			`Logging only refuses %s. To block, use the server for a while, run "%s", then review the deny-mode `+
				`config that it prints and save it as %s.`,
			refuses, suggest, cmp.Or(file.Path, inv.fallback, usualConfigPath()))}, nil
	}
	m := mode{summary: "blocking"}
	if len(inv.presets) > 0 {
		m.summary += " (preset " + strings.Join(inv.presets, ", ") + ")"
	}
	if guard.Warns() {
		m.summary += "; some other findings are only logged"
	}
	m.summary += watch
	return m, nil
}

// load reads the config that inv would read.
func (inv invocation) load() (*config.File, error) {
	if inv.config == "" && inv.fallback != "" {
		if _, err := os.Lstat(inv.fallback); err != nil {
			return &config.File{Guard: sink.Config{Presets: inv.presets}}, nil
		}
	}
	return config.Load(cmp.Or(inv.config, inv.fallback), inv.presets...)
}

// presetsFor returns the preset, if any, for the server that argv starts.
func presetsFor(argv []string) []string {
	if p, ok := preset.ForCommand(argv); ok {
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
