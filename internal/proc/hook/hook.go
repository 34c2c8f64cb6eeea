// Package hook sees the programs that a Node or Python server starts, where the kernel cannot
// report them. It has each runtime load a script that asks over a unix socket first.
//
// A script makes one connection for each request: four bytes of length, big-endian, and then
// fields with a NUL between them. The answer is one byte, an [Answer].
//
//	hello PID INODE                   the hook is loaded; INODE is that of standard output
//	start PID DIR PATH FILE ARGV...   FILE is to start in DIR, with that search path
//	become PID DIR PATH FILE ARGV...  the same, in place of the process that asks
//	input PID TEXT                    a shell is to read TEXT; a refusal ends its input instead
//
// At the end of its input a shell runs an unfinished line, and the start of a command can do more
// harm than the whole. So a script first adds text that is a syntax error in any quotes.
package hook

import (
	"cmp"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

//go:embed hook.cjs sitecustomize.py
var scripts embed.FS

// maxRequest is above any system's limit on a command line.
const maxRequest = 16 << 20

// plainDir matches a directory that needs no quotes in NODE_OPTIONS or PYTHONPATH, and leaves
// room for the socket's name in the 104 bytes that macOS allows.
var plainDir = text.LazyRegexp(`^/[\w./+-]{1,64}$`)

// CheckSource returns an error unless source is a value of proxy.watch_with, or empty.
func CheckSource(source string) error {
	switch source {
	case "", "auto", "kernel", "runtime":
		return nil
	}
	return fmt.Errorf("%q is not auto, kernel or runtime", source)
}

// Chosen reports whether a watch with this source uses the hooks here, and not the kernel. The
// error says why it can use neither.
func Chosen(source string) (bool, error) {
	switch err := CheckSource(source); {
	case err != nil:
		return false, err
	case runtime.GOOS == "windows":
		return false, errors.New("there is no watch on Windows, since it reads only the scripts of POSIX shells")
	case source == "kernel":
		return false, intercept.Available()
	}
	return source == "runtime" || intercept.Available() != nil, nil
}

// A Request is about a program that is to start, or else about Input that a shell is to read.
type Request struct {
	// Path is the program as the caller named it, and File what that resolves to, or "".
	Path, File string
	Args       []string // starts with argv[0]
	Input      string
}

// An Answer tells a hook what to do.
type Answer byte

// The answers.
const (
	Refuse Answer = 'n'
	Allow  Answer = 'y'
	// ShowInput allows a shell that runs its input, and has the hook ask about that too. For
	// such input it says that a command is unfinished, so the next request repeats the text.
	ShowInput Answer = 'i'
)

// A Server answers the hooks of one command and of all that it starts.
type Server struct {
	// Dir holds the scripts and the socket. Only this user can enter it.
	Dir      string
	program  string // the command's name
	listener net.Listener

	mu      sync.Mutex
	decide  func(Request) Answer
	outputs map[string]string // for each process with a hook, the inode of its standard output
}

// Attach adds the hooks to cmd's environment, before the user's own, and answers them until Close.
// Calls of decide do not overlap.
func Attach(cmd *exec.Cmd, decide func(Request) Answer) (s *Server, err error) {
	parent := workspace.Resolve(os.TempDir())
	if !plainDir().MatchString(parent) {
		parent = workspace.Resolve("/tmp")
	}
	s = &Server{program: filepath.Base(cmd.Path), decide: decide, outputs: map[string]string{}}
	if s.Dir, err = sandbox.NewTemp(parent); err != nil {
		return nil, err
	}
	if err = s.writeScripts(); err == nil {
		s.listener, err = net.Listen("unix", filepath.Join(s.Dir, "socket"))
	}
	if err != nil {
		return nil, errors.Join(err, sandbox.RemoveTemp(s.Dir))
	}
	if len(cmd.Args) == 0 {
		cmd.Args = []string{cmd.Path} // as exec.Cmd takes it
	}
	prepend(cmd, "NODE_OPTIONS=", "--require="+filepath.Join(s.Dir, "hook.cjs"), " ")
	prepend(cmd, "PYTHONPATH=", s.Dir, ":")
	go s.serve()
	return s, nil
}

// prepend puts ours first in a variable, also where a launcher such as env sets that anew.
func prepend(cmd *exec.Cmd, prefix, ours, separator string) {
	cmd.Env, cmd.Args = append([]string{prefix}, cmd.Environ()...), slices.Clone(cmd.Args) // the last entry counts
	for _, entries := range [][]string{cmd.Env, cmd.Args[:program.SkipWrappers(cmd.Args)]} {
		for i, entry := range entries {
			if entry == prefix {
				entries[i] = prefix + ours
			} else if theirs, ok := strings.CutPrefix(entry, prefix); ok {
				entries[i] = prefix + ours + separator + theirs
			}
		}
	}
	cmd.Env = cmd.Environ() // one entry for each name
}

// writeScripts writes those that are missing. The system deletes old temporary files, and a server runs for weeks.
func (s *Server) writeScripts() (err error) {
	for _, name := range []string{"hook.cjs", "sitecustomize.py"} {
		if _, missing := os.Stat(filepath.Join(s.Dir, name)); missing != nil {
			script, _ := scripts.ReadFile(name) // it is embedded
			err = cmp.Or(err, atomicfile.Write(filepath.Join(s.Dir, name), script, atomicfile.Options{}))
		}
	}
	return err
}

// Close ends the watch once the server has ended. It does nothing to a nil Server.
//
// What the server has left running, such as tmux, still names the hook, and Node does not start
// without that file. So it is emptied, which also tells a loaded hook to ask no more.
func (s *Server) Close() {
	if s == nil {
		return
	}
	_ = os.Truncate(filepath.Join(s.Dir, "hook.cjs"), 0)
	_ = s.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decide = nil
	if !proc.AnyInherits(s.Dir) {
		_ = sandbox.RemoveTemp(s.Dir) // or the next start does
		return
	}
	_ = os.Remove(filepath.Join(s.Dir, "sitecustomize.py"))
	sandbox.LeaveTemp(s.Dir)
}

func (s *Server) serve() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go func() {
			_, _ = conn.Write([]byte{byte(s.answer(readRequest(conn)))})
			_ = conn.Close()
		}()
	}
}

// readRequest returns nil for a request that is cut short or too long.
func readRequest(r io.Reader) []string {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil || size > maxRequest {
		return nil
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil
	}
	return strings.Split(string(body), "\x00")
}

func (s *Server) answer(fields []string) Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.decide == nil:
		return Refuse
	case len(fields) == 3 && fields[0] == "hello" && s.outputs != nil:
		s.outputs[fields[1]] = fields[2]
		return Allow
	case len(fields) > 2 && fields[0] == "input":
		return s.decide(Request{Input: strings.Join(fields[2:], "") + "\n"}) // a shell drops each NUL
	case len(fields) < 5 || s.writeScripts() != nil:
		return Refuse
	}
	kind, pid, dir, search, path, args := fields[0], fields[1], fields[2], fields[3], fields[4], fields[5:]
	file := locate(dir, search, path)
	answer := s.decide(Request{Path: path, File: file, Args: args})
	if answer != Refuse && kind == "become" && file != "" {
		delete(s.outputs, pid)
	}
	return answer
}

// locate returns the program's file with symlinks resolved, or "". A relative one is sought from
// our directory, which is the server's unless it has moved. It only tells which shell a name stands for.
func locate(dir, search, path string) string {
	places := []string{""}
	if !strings.Contains(path, "/") {
		places = filepath.SplitList(cmp.Or(search, "/usr/bin:/bin"))
	}
	for _, place := range places {
		file := filepath.Join(place, path)
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			file, _ = filepath.EvalSymlinks(file)
			return file
		}
	}
	return ""
}
