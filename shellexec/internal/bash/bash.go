// Package bash runs a script as bash would, or says clearly that it cannot.
//
// The mvdan interpreter holds the variables and does expansion, arithmetic and
// pattern matching. This package walks the syntax tree and hands it one piece
// at a time, and keeps for itself what a shell does with the operating system:
// descriptors, processes, jobs, traps and the control flow that depends on them.
// So every command passes the caller's hooks, wherever it is written.
//
// The package confines nothing, and sets no limit on time or output.
package bash

import (
	"io"
	"io/fs"
	"os"
	"time"
)

// A Script is a piece of bash, with the place it runs in and the hooks that
// watch it. Any hook may be nil.
type Script struct {
	Source string
	Dir    string   // absolute
	Env    []string // exported variables, as NAME=value

	// Stdout and Stderr may be the same file. They are put in blocking mode and
	// left open. Standard input is the null device.
	Stdout, Stderr *os.File

	// Judge is called after expansion, before every builtin and program and
	// before that command's redirections are opened. It is not called for
	// functions. Calls never overlap. An error stops the whole script, and Run
	// returns it.
	Judge func(Command) error

	// Open opens the file of a redirection, or one that is sourced, by its
	// absolute path. It never sees the null device or a path that names a
	// descriptor. An *fs.PathError fails the command; any other error stops the
	// script. done, which may be nil, is called after the file is closed.
	// Calls may overlap.
	Open func(path string, flag int, perm fs.FileMode) (f *os.File, done func(), err error)

	// Outputs names the files that a program is about to write. They go through
	// Open as redirections do, and stay open until the program ends. Whatever it
	// reads of stdin, the program still gets. An error stops the script. Calls
	// may overlap.
	Outputs func(cmd Command, stdin io.Reader) ([]Output, error)
}

// An Output is a file that a program opens for itself.
type Output struct {
	Name   string // as the program was given it
	Append bool
}

// A Command is a simple command after expansion.
type Command struct {
	Args []string
	Path string // the program's absolute path; empty for a builtin, or if there is none
	Dir  string
	Env  []string // as the program would get it; empty for a builtin
}

// A Result is the state in which a script ended.
type Result struct {
	ExitCode   int
	Dir        string
	Env        []string // exported variables, sorted
	Steps      []Step
	Background bool // jobs were still running at the end, and were killed
	Stuck      bool // a subshell would not end, and still holds Stdout and Stderr
}

// A Step is one builtin or program that ran. Functions, eval and source have no
// step of their own, only the commands inside them.
type Step struct {
	Command    string // as written, without redirections
	OutputSize int64  // bytes written to stdout; with 2>&1, a program's stderr too
	Direct     bool   // its stdout was the script's
	Duration   time.Duration
}

// Unsupported names something that bash does and Run does not.
type Unsupported struct {
	Construct  string
	Workaround string
}

func (u *Unsupported) Error() string {
	return u.Construct + " is not supported: " + u.Workaround
}
