package config

import (
	"fmt"
	"strings"
)

// An Error is a fault in a config file.
type Error struct {
	Path string // the file, or "" for the defaults
	Line int    // from 1, or 0 for the file as a whole
	Key  string // such as shell.deny[2], or "" for a fault in syntax
	Err  error
}

func (e *Error) Error() string {
	var b strings.Builder
	switch {
	case e.Line > 0:
		fmt.Fprintf(&b, "%s:%d: ", e.Path, e.Line)
	case e.Path != "":
		b.WriteString(e.Path + ": ")
	}
	if e.Key != "" {
		b.WriteString(e.Key + ": ")
	}
	return b.String() + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// ErrorAt places err, found after loading, at a key such as shell.deny[2] or
// servers.github.guard.mode. If the file lacks that key, the line is that of the
// closest key above it.
func (f *File) ErrorAt(key string, err error) error {
	at := key
	for at != "" && f.lines[at] == 0 {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	return &Error{Path: f.Path, Line: f.lines[at], Key: key, Err: err}
}

// errorf returns an Error that still lacks its Path.
func errorf(line int, key, format string, args ...any) *Error {
	return &Error{Line: line, Key: key, Err: fmt.Errorf(format, args...)}
}
