package wrap

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
)

const (
	watchNote = "A file that is synced to Windows, which has no --watch, will not start its servers there. " +
		`To leave it off, unwrap, then "wrap --no-watch".`
	setuidNote = "Under --watch, setuid programs such as sudo gain no privilege."
)

// watches reports whether the server that argv starts is to get --watch. If not,
// a note says why, unless the user chose so.
func (r *run) watches(name string, argv []string) bool {
	if r.NoWatch || upstream.Elsewhere(argv) != "" { // the server's status says so
		return false
	}
	useHooks, err := hook.Chosen(r.Config.ProxyFor(name).WatchWith)
	switch {
	case err != nil:
		r.note("--watch is left off: " + err.Error() + ".")
		return false
	case useHooks:
	case needsSetuid(argv[0]):
		r.note("--watch is left off for " + name + ": " + argv[0] +
			" needs privileges that it would not gain under it.")
		return false
	default:
		r.note(setuidNote)
	}
	r.note(watchNote)
	return true
}

// needsSetuid reports whether a program is setuid, or is known to start through one.
func needsSetuid(program string) bool {
	if slices.Contains([]string{"sudo", "doas", "snap"}, filepath.Base(program)) {
		return true
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return false
	}
	info, err := os.Stat(path)
	return strings.HasPrefix(path, "/snap/bin/") || err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0
}
