package shellexec

import (
	"time"

	"github.com/sinkguard/sinkguard/approval"
)

// Request is one script to run.
type Request struct {
	Script string
	// Dir, if set, is where the script starts, relative to the root. It and any
	// cd in the script then hold for this call alone.
	Dir string
	// Timeout replaces the config's, up to ten minutes. A job has no other limit.
	Timeout time.Duration
	// MayContinue lets Run return a job, if the script is still running after Config.Wait.
	MayContinue bool
	// Terminal gives a script that is passed to Start a terminal.
	Terminal bool
	// ConfirmOversize admits a write of known size above Config.Oversize.
	ConfirmOversize bool
	// Approver is asked if the policy says to ask. Without one, that is a refusal.
	// An error from it is returned as it is, and nothing more runs. It is also asked
	// after a program was refused a protected file, and on a yes the script runs again.
	Approver approval.Approver
	// Access is what the script needs beyond the config. The Approver is asked for it.
	Access Access
	// Consult is asked whether commands may read hidden .env files. Without it they may not.
	Consult Consult
	// OnConnect, if set, is told of each connection through the host filter, on other
	// goroutines, for as long as the script runs.
	OnConnect func(Connection)
	// OnDenied, if set, is told like OnConnect of each path that a program was refused, or
	// by its output seems to have been. needs is the grant that would allow it, or nil.
	OnDenied func(why string, needs *approval.Grant)

	retry bool // it has just run, and was refused a protected file
}

// File is content to write.
type File struct {
	// Path is absolute, or starts at the session's directory.
	Path    string
	Content []byte
	Append  bool
	// ConfirmOversize and Approver are as in [Request].
	ConfirmOversize bool
	Approver        approval.Approver
}

// Edit is text to replace in a file.
type Edit struct {
	// Path is as in [File].
	Path string
	// New takes the place of Old, which must occur once unless All is set.
	Old, New string
	All      bool
	// ConfirmOversize and Approver are as in [Request].
	ConfirmOversize bool
	Approver        approval.Approver
}
