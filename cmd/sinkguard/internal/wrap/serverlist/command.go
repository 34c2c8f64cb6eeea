package serverlist

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Cmd returns a new command that starts e. The program is looked up as the server's
// own shell would: in its PATH, and from its directory.
func (e Entry) Cmd() *exec.Cmd {
	cmd := exec.Command(e.Command, e.Args...)
	cmd.Dir = e.Dir
	cmd.Env = append(cmd.Environ(), e.Env...)
	if filepath.Base(e.Command) != e.Command {
		return cmd
	}
	// If this finds nothing, our own PATH has had its say.
	for _, dir := range filepath.SplitList(e.searchPath()) {
		if !filepath.IsAbs(dir) {
			dir, _ = filepath.Abs(filepath.Join(e.Dir, dir))
		}
		if program, err := exec.LookPath(filepath.Join(dir, e.Command)); err == nil {
			cmd.Path, cmd.Err = program, nil
			break
		}
	}
	return cmd
}

func (e Entry) searchPath() (path string) {
	for _, setting := range e.Env {
		if name, value, _ := strings.Cut(setting, "="); name == "PATH" || runtime.GOOS == "windows" &&
			strings.EqualFold(name, "PATH") {
			path = value
		}
	}
	return cmp.Or(path, os.Getenv("PATH"))
}
