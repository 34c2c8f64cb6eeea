// Package intercept lets this process see, and refuse, every program that a
// process tree starts and every file that it opens or changes. It uses seccomp
// user notification, and needs no privilege.
//
// The kernel reads the arguments again after the check, so a hostile thread can swap
// them. That gains it nothing for the changes that a [Delegation] covers.
package intercept

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc"
)

// Handler answers for one process tree. Its functions are called one at a time,
// while the calling process waits.
type Handler struct {
	Exec Decide
	// File returns nil to let a call go on. A [syscall.Errno] fails the call with
	// that number, [SkipCall] fakes its success, and any other error gives EACCES.
	File func(*File) error
	// Ignore, if set, is asked first about a Read, with the path as the caller wrote it and
	// whether a symlink at its end is followed. True lets it go on, at half the cost.
	Ignore func(name string, follow bool) bool
	// Other gets the calls that [Thread] was given by number. It must not block.
	Other func(*Call)
	// Delegation is the one that restricts the tree, if any.
	Delegation Delegation
}

// A Delegation divides the paths that a sandboxed tree may write. The kernel lets the tree
// change only Free ones. In the others the listener makes each change that File allows, with
// this process's rights and on the very path that was checked. Modes and times are left out.
type Delegation struct {
	// Both hold resolved paths as the tree sees them. A Free one may lie in a Guarded one.
	Guarded, Free []string
	// Voluntary leaves the tree its own rights, for one that is known to swap no path.
	Voluntary bool
	// Temp, if set, gets the unnamed files of /tmp, since glibc's tmpfile ignores $TMPDIR.
	Temp string
}

// Scope says which calls reach a listener. Each up to Reads includes those before it.
type Scope int

// The scopes. Most programs open many more files to read than they change.
const (
	Execs   Scope = iota
	Changes       // every [Op] but Read, which still comes for openat2
	Reads
	Listings // Reads and [List]
	Copies   // Reads, and fstat, so that cp takes the file of an [OpenEmpty] for the one that it listed
)

// Decide reports whether an exec may go on. If not, it fails with EACCES.
type Decide func(*Exec) bool

// The answers of [Handler.File] that are no failures.
//
//nolint:errname,revive,staticcheck // like fs.SkipDir
var (
	// SkipCall makes a call return 0 without running. The handler has done its work.
	SkipCall = errors.New("skip this call")
	// Continue leaves a change to the kernel even under a [Delegation], which must then be Voluntary.
	Continue = errors.New("let the kernel make this call")
	// OpenEmpty makes a Read succeed with an empty file.
	OpenEmpty error = OpenText("")
)

// OpenText is an answer of [Handler.File] that makes a Read succeed with a file that holds the text.
type OpenText string //nolint:errname // it is no failure

func (OpenText) Error() string { return "open a stand-in for the file" }

// ErrUnavailable is wrapped by the error that says why nothing can be watched here.
var ErrUnavailable = errors.New("started programs cannot be watched here")

// Process is the caller of a system call. Its methods read /proc, and return
// empty values once it is gone.
type Process struct {
	// PID is the calling thread, as this process sees it.
	PID int
}

// Program returns the file that the process runs, with symlinks resolved.
func (p Process) Program() string {
	file, _ := p.link("exe")
	return file
}

// Argv returns the arguments that the process was started with.
func (p Process) Argv() []string { return proc.Argv(p.PID) }

// Dir returns the working directory.
func (p Process) Dir() string {
	dir, _ := p.link("cwd")
	return dir
}

// Status returns the words of a line in /proc/PID/status, such as "Tgid".
func (p Process) Status(field string) []string {
	status, _ := os.ReadFile(p.entry("status"))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

// ForkedFrom reports whether the process is a copy of the process pid: its child,
// under the same name. It works also when the caller's memory cannot be read.
func (p Process) ForkedFrom(pid int) bool {
	child, _ := proc.Find(p.PID)
	parent, ok := proc.Find(pid)
	return ok && child.Parent == pid && child.Name == parent.Name
}

func (p Process) entry(name string) string { return "/proc/" + strconv.Itoa(p.PID) + "/" + name }

func (p Process) link(name string) (string, error) { return os.Readlink(p.entry(name)) }

// Exec is a program about to be started.
type Exec struct {
	Process
	// Path is the file as the caller named it, which need not exist: a search of
	// PATH tries each directory in turn. For execveat it may be empty.
	Path string
	Args []string
	// Err is set, and the rest empty, if the caller's memory cannot be read.
	Err error

	env    func() ([]string, error)
	locate func() (file string, ok bool)
}

// Locate returns the caller's directory, and the program's file with symlinks
// resolved, both as the caller sees them. ok is false if there is no such file.
// When in doubt the file is taken to be there, so that it is judged.
func (e *Exec) Locate() (dir, file string, ok bool) {
	file, ok = e.locate()
	return e.Dir(), file, ok
}

// Env reads the environment that the program is to get. Call it only while deciding.
func (e *Exec) Env() ([]string, error) { return e.env() }

// Op is what a call does to a file.
type Op int

// The operations. A change of owner or times through a descriptor is not reported.
const (
	Read     Op = iota + 1 // open to read, but not with O_DIRECTORY or O_PATH
	Write                  // open to write, create or truncate
	Truncate               // by name; a descriptor that can truncate was a Write
	Mkdir
	Mknod
	Symlink
	Link
	Rename
	Remove
	List  // open with O_DIRECTORY
	Chmod // or a change of owner, times or extended attributes
)

// RenameExchange is the flag of a Rename that swaps From and Path.
const RenameExchange = 2

// File is a call on a file that is about to be made. It may still fail.
type File struct {
	Process
	Op Op
	// Path is the absolute path that the call acts on, with symlinks followed as far
	// as the kernel will follow them. It is the path on the host wherever the caller's
	// mounts are at the same place.
	Path string
	// From is the source of a Rename or Link, resolved like Path, or the text of a Symlink.
	From string
	// Flags are those of open(2) for Read and Write, and of renameat2(2) for Rename.
	Flags int
	// Exists, Type and Links describe what is at Path now.
	Exists bool
	Type   fs.FileMode
	Links  int
	// Err is set, and only Process with it, if the caller's memory cannot be read.
	Err error
}

// Creates reports whether the call would make an entry at Path, where there is none.
func (f *File) Creates() bool {
	return !f.Exists && (f.Op == Write && f.Flags&os.O_CREATE != 0 || Mkdir <= f.Op && f.Op <= Rename)
}
