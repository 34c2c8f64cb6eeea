package intercept

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"
)

func readExec(n *notice, m *memory) *Exec {
	e := &Exec{Process: Process{int(n.pid)}, dirFD: unix.AT_FDCWD}
	args := n.args[:]
	if n.call == unix.SYS_EXECVEAT {
		e.dirFD, args = int32(args[0]), args[1:]
	}
	path, argv := m.text(args[0]), m.list(args[1])
	if e.Err = m.err; e.Err == nil {
		e.Path, e.Args, e.env = path, argv, args[2]
	}
	return e
}

// Env reads the environment that the program is to get. Call it only while deciding.
func (e *Exec) Env() ([]string, error) {
	m := memory{pid: e.PID}
	env := m.list(e.env)
	return env, m.err
}

// Locate returns the caller's directory, and the program's file with symlinks
// resolved, both as the caller sees them. ok is false if there is no such file.
// When in doubt the file is taken to be there, so that it is judged.
func (e *Exec) Locate() (dir, file string, ok bool) {
	var v view
	defer v.close()
	found, err := v.resolve(e.Process, lookup{dirFD: e.dirFD, name: e.Path, follow: true})
	// A program can be run through /proc after its file was removed.
	ok = found.exists || err != nil || strings.HasSuffix(found.path, " (deleted)")
	return e.Dir(), cmp.Or(found.path, e.Path), ok
}
