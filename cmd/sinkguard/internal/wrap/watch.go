package wrap

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

const watchNote = "With --watch, the proxy sees each shell that a server starts. A tool that is meant to run whole " +
	"command lines needs command_args in the config. " +
	"Under the watch, setuid programs such as sudo gain no privilege, " +
	"and a file that is synced to a machine without it (macOS, Windows, Linux before 5.7) will not start its " +
	"servers there. " +
	`To leave it off, run "sinkguard unwrap", then "sinkguard wrap --no-watch".`

// watches reports whether the server that argv starts is to get --watch. If not,
// a note says why, unless the user chose so.
func (r *run) watches(name string, argv []string) bool {
	if r.NoWatch {
		return false
	}
	if err := intercept.Available(); err != nil {
		r.note("--watch is left off: " + err.Error() + ".")
		return false
	}
	if needsSetuid(argv[0]) {
		r.note("--watch is left off for " + name + ": " + argv[0] +
			" needs privileges that it would not gain under it.")
		return false
	}
	r.note(watchNote)
	return true
}

// needsSetuid reports whether a program is setuid, or is known to start through one.
func needsSetuid(program string) bool {
	if slices.Contains([]string{"sudo", "doas", "podman", "snap", "toolbox", "distrobox"}, filepath.Base(program)) {
		return true
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return false
	}
	info, err := os.Stat(path)
	return strings.HasPrefix(path, "/snap/bin/") || err == nil && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0
}
