// Package intercept lets this process see, and refuse, every program that a
// process tree starts. It uses seccomp user notification, and needs no privilege.
//
// The kernel reads the arguments again after the check, so a hostile thread can
// swap them. This stops mistakes and injections; it does not confine.
package intercept

import "errors"

// Exec is a program about to be started. Its process waits for the verdict.
type Exec struct {
	// PID is the calling thread, as this process sees it.
	PID int
	// Path is the file as the caller named it, which need not exist: a search of
	// PATH tries each directory in turn. For execveat it may be empty.
	Path string
	Args []string
	// Err is set, and the rest empty, if the caller's memory cannot be read.
	Err error

	dirFD int32
}

// Decide reports whether an exec may go on. If not, it fails with EACCES.
// Calls for one tree come one at a time.
type Decide func(*Exec) bool

// ErrUnavailable is wrapped by the error that says why nothing can be watched here.
var ErrUnavailable = errors.New("started programs cannot be watched here")
