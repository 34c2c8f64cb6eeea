package wrap

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/sink"
)

// status says what the proxy that inv starts does for its server, and notes what would make it do more.
// It builds the guard that inv would build, and fails where inv would.
func (r *run) status(name string, inv invocation) (string, error) {
	status := ", "
	if inv.confine && !inv.launched {
		if err := sandbox.Probe().CanConfine(); err != nil {
			return "", fmt.Errorf("--confine: %w", err)
		}
		status = confinement(inv) + ", "
	}
	switch path := cmp.Or(inv.config, inv.fallback); {
	case slices.Contains(inv.others, "--servers"):
		return status + "as a proxy for several servers, each in the mode that the config gives it", nil
	case inv.launched && inv.config != "" && !workspace.Exists(path), // it may be in a container, or WSL
		path != "" && !filepath.IsAbs(path), strings.Contains(path, "${"):
		return status + "in the mode that " + path + " sets, a path that only the client can resolve", nil
	}
	file, err := inv.load()
	if err != nil {
		return "", err
	}
	section := inv.name
	if section == "" && len(inv.server) > 0 {
		section = filepath.Base(inv.server[0])
	}
	guard, err := file.NewGuard(section)
	if err != nil {
		return "", err
	}
	place := upstream.Elsewhere(inv.server)
	var unhooked bool
	if inv.watch && !inv.launched {
		useHooks, err := hook.Chosen(file.ProxyFor(section).WatchWith)
		if err != nil {
			return "", fmt.Errorf("--watch: %w", err)
		}
		unhooked = useHooks && !hook.Reaches(file.StateDir, withDefaults(inv.server))
	}
	watchBlocks := inv.watch && place == "" && !unhooked && file.WatchMode(section) == sink.Deny
	rulesBlock := guard.Mode() == sink.Deny

	switch {
	case rulesBlock:
		status += "blocking"
		if _, own := file.Servers[section]; !own && !watchBlocks && len(inv.presets) == 0 {
			status += " by the top-level rules only"
		}
	case watchBlocks:
		status += "blocks injections"
	default:
		suggest := "sinkguard suggest"
		if inv.config != "" {
			suggest += " --config " + inv.config
		}
		status += "logging only"
		r.note(`Logging only refuses nothing. To block, use the server for a while, run "%s", then review the config `+
			`that it prints and save it as %s.`, suggest, cmp.Or(file.Path, inv.fallback, usualConfigPath()))
	}
	if len(inv.presets) > 0 {
		status += " (preset " + strings.Join(inv.presets, ", ") + ")"
	}
	switch {
	case place != "":
		status += "; it runs " + place + ", where the watch cannot see"
	case unhooked:
		status += "; unwatched, since no Node or Python hook reaches it"
	case inv.watch && !watchBlocks:
		status += `; "mode: warn" in the config keeps the watch from stopping anything`
	case rulesBlock && watchBlocks:
		status += "; the watch also blocks injections"
	case rulesBlock && guard.Warns():
		status += "; some other findings are only logged"
	}
	// A server whose job is a shell runs whatever it is sent, so the watch has no injection to find.
	if !r.Confine && !inv.confine && place == "" && r.isShell(inv) && sandbox.Probe().CanConfine() == nil {
		r.note(`%s seems to run command lines, with all your rights. To limit it to its own directories, `+
			`run "sinkguard wrap --confine --server %[1]s".`, name)
	}
	return status, nil
}

// load reads the config that inv would read.
func (inv invocation) load() (*config.File, error) {
	if inv.config == "" && inv.fallback != "" && !workspace.Exists(inv.fallback) {
		stateDir, err := workspace.StateDir()
		return &config.File{StateDir: stateDir, Guard: sink.Config{Presets: inv.presets}}, err
	}
	return config.Load(cmp.Or(inv.config, inv.fallback), inv.presets...)
}

// homeVariable matches the ways in which clients' configs name the home directory.
var homeVariable = text.LazyRegexp(`\$\{(HOME|env:HOME|userHome)\}|\{env:HOME\}|\$HOME`)

// confinement says that the server of inv is confined, and whether it still has the home directory.
func confinement(inv invocation) string {
	var paths []string
	for _, word := range inv.server[min(1, len(inv.server)):] {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		paths = append(paths, homeVariable().ReplaceAllString(word, "~"))
	}
	if file, err := inv.load(); err == nil && file.StateDir != "" { // the status tells the error
		listed, always := file.ProxyFor(inv.name).Confine, kept.In(file.StateDir).Server(inv.name)
		paths = slices.Concat(paths, listed.Read, listed.Write, always.Read, always.Write)
	}
	for _, path := range paths {
		// What a relative path means depends on the client's working directory.
		if strings.IndexAny(path, "/~") == 0 && workspace.HoldsHome(workspace.Resolve(workspace.Abs("/", path))) {
			return " and confined (but it is given " + path + ", so it has your whole home directory)"
		}
	}
	return " and confined"
}

// presetOf returns the preset for the server that argv starts, behind any launchers.
func presetOf(argv []string) (preset.Preset, bool) {
	if len(argv) > 0 {
		argv = runner.Command(withDefaults(argv))
	}
	return preset.ForCommand(argv[upstream.ProgramIndex(argv):])
}

var defaulted = text.LazyRegexp(`\$\{\w+:-([^}]*)\}`)

// withDefaults returns argv as a client expands it if no variable that has a default is set.
func withDefaults(argv []string) (words []string) {
	for _, word := range argv {
		words = append(words, defaulted().ReplaceAllString(word, "$1"))
	}
	return words
}

// shellName matches the name of a server or package that offers a shell.
var shellName = text.LazyRegexp(
	`(?i)(^|[-_@/ ])(shell|terminal|bash|commands?|commander|exec|executor)([-_@ ][^/\\]*)?$`)

func (r *run) isShell(inv invocation) bool {
	if len(inv.server) == 0 {
		return false
	}
	p, _ := presetOf(inv.server)
	isKept := func(rule kept.Rule) bool { return rule.Server == inv.name && len(rule.CommandArgs) > 0 }
	isScript := func(arg string) bool { return strings.Contains(arg, " ") }
	names := append(slices.DeleteFunc(slices.Clone(inv.server[1:min(3, len(inv.server))]), isScript), inv.name)
	return p.CVE == "" && p.JudgesCommands() || config.JudgesCommands(r.Config.Servers[inv.name].Guard) ||
		slices.ContainsFunc(kept.In(r.Config.StateDir).Rules(), isKept) ||
		slices.ContainsFunc(names, shellName().MatchString)
}

// watches reports whether the server that argv starts is to get --watch. If not, a note or its status says why.
func (r *run) watches(name string, argv []string) bool {
	switch useHooks, err := hook.Chosen(r.Config.ProxyFor(name).WatchWith); {
	case r.NoWatch || upstream.Elsewhere(argv) != "":
		return false
	case err != nil:
		r.note("--watch is left off: %v.", err)
		return false
	case !useHooks && needsSetuid(argv[0]):
		r.note("--watch is left off for %s: %s needs privileges that it would not gain under it.", name, argv[0])
		return false
	case !useHooks:
		r.note("Under --watch, setuid programs such as sudo gain no privilege.")
	}
	r.note(`A file that is synced to Windows, which has no --watch, will not start its servers there. ` +
		`To leave it off, unwrap, then "wrap --no-watch".`)
	return true
}

// confines is as watches, for --confine.
func (r *run) confines(name string, argv []string) bool {
	if !r.Confine {
		return false
	}
	switch place, saved := upstream.Elsewhere(argv), savedInNpxCache(argv); {
	case place != "":
		r.note("--confine is left off for %s: it runs %s, out of the sandbox's reach.", name, place)
	case needsSetuid(argv[0]):
		r.note("--confine is left off for %s: %s needs privileges that it would not gain.", name, argv[0])
	case saved != "":
		r.note("--confine is left off for %s: it has saved %s, which it would no longer see. "+
			"Move that file, and give the server its new path.", name, saved)
	default:
		r.note(`A confined server can use only the paths on its command line, and only the hosts that you list. ` +
			`"sinkguard activity" shows what it was refused, and "sinkguard approve --always" grants it.`)
		return true
	}
	return false
}

// needsSetuid reports whether a program is setuid, or is known to start through one.
func needsSetuid(program string) bool {
	path, _ := exec.LookPath(program)
	info, err := os.Stat(path)
	return slices.Contains([]string{"sudo", "doas", "snap"}, filepath.Base(program)) ||
		strings.HasPrefix(path, "/snap/bin/") || err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0
}

// savedInNpxCache returns a file that a server under npx has written beside its code, or "". A confined one has
// a cache of its own.
func savedInNpxCache(argv []string) (saved string) {
	i := slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if path.Base(argv[0]) != "npx" || i < 0 || len(argv[1+i]) < 2 {
		return ""
	}
	name, _, _ := strings.Cut(argv[1+i][1:], "@") // a scope starts with one too
	home, _ := os.UserHomeDir()
	locks, _ := filepath.Glob(filepath.Join(home, ".npm/_npx/*/node_modules/.package-lock.json"))
	for _, lock := range locks { // npm writes it last
		installed, _ := os.Stat(lock)
		dir := filepath.Join(filepath.Dir(lock), argv[1+i][:1]+name)
		_ = filepath.WalkDir(dir, func(file string, _ fs.DirEntry, _ error) error {
			if info, err := os.Lstat(file); err == nil && installed != nil && info.Mode().IsRegular() &&
				info.ModTime().After(installed.ModTime()) {
				saved = file
			}
			return nil
		})
	}
	return saved
}
