//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// patience detects a hang.
const patience = time.Minute

// config screens every argument and refuses what it finds. All else is the
// default, so the audit log, the sandbox and the journal are on.
const config = `version: 1
guard: {mode: deny, screen_all_str_args: true}
proxy: {tools: {deny: ["*_7"]}}
shell: {sandbox: required}
`

// A rig is the folder with the programs, and the servers that a case has started.
type rig struct {
	dir, workspace string
	running        []*server
}

func newRig(dir string) (*rig, error) {
	r := &rig{dir: dir, workspace: filepath.Join(dir, "home", "project")}
	files := map[string]string{
		"home/.config/sinkguard/config.yaml": config,
		"home/project/f":                     strings.Repeat("one line with an x\nand one without\n", 50),
	}
	for i := range 200 {
		files[fmt.Sprintf("home/project/pkg%d/file%d.go", i%20, i)] = "package p\n"
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return nil, err
		}
	}
	if out, err := r.command("git", "init", "-q").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("git init: %w\n%s", err, out)
	}
	return r, nil
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// command prepares a program to run in the workspace.
func (r *rig) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = r.workspace
	return cmd
}

// A server is a program that answers each line of input with a line. After its
// first error every request fails with that error.
type server struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *os.File
	replies *bufio.Reader
	reply   []byte // the latest
	stderr  bytes.Buffer
	err     error
}

// start runs cmd until the case ends.
func (r *rig) start(cmd *exec.Cmd) *server {
	s := &server{cmd: cmd}
	var childOut *os.File
	if s.out, childOut, s.err = os.Pipe(); s.err != nil {
		return s
	}
	defer func() { _ = childOut.Close() }()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = childOut, &s.stderr, time.Second
	if s.in, s.err = cmd.StdinPipe(); s.err == nil {
		s.err = cmd.Start()
	}
	s.replies = bufio.NewReaderSize(s.out, 4<<20)
	r.running = append(r.running, s)
	return s
}

func (r *rig) stopAll() {
	for _, s := range r.running {
		s.stop()
	}
	r.running = nil
}

func (s *server) stop() {
	_ = s.out.Close()
	if s.cmd.Process != nil {
		_ = s.in.Close()
		defer time.AfterFunc(3*time.Second, func() { _ = s.cmd.Process.Signal(syscall.SIGKILL) }).Stop()
		_ = s.cmd.Wait() // only replies count
	}
}

// ask times one round trip. The reply must hold each of want.
func (s *server) ask(line []byte, want ...string) (elapsed, error) {
	if s.err != nil {
		return 0, s.err
	}
	_ = s.out.SetReadDeadline(time.Now().Add(patience))
	start := time.Now()
	_, _ = s.in.Write(line) // a server that is gone shows in the reply
	reply, err := s.replies.ReadSlice('\n')
	took := since(start)
	if err != nil {
		s.stop()
		s.err = fmt.Errorf("%s: %w\n%s", filepath.Base(s.cmd.Path), err, s.stderr.Bytes())
	} else {
		s.reply, s.err = reply, expect(reply, want...)
	}
	return took, s.err
}

func expect(reply []byte, want ...string) error {
	for _, part := range want {
		if !bytes.Contains(reply, []byte(part)) {
			return fmt.Errorf("want %.100q in %.600q", part, reply)
		}
	}
	return nil
}

func (s *server) trial(line []byte, want ...string) trial {
	return func() (elapsed, error) { return s.ask(line, want...) }
}

// connect starts an MCP server and shakes hands with it.
func (r *rig) connect(argv ...string) *server {
	s := r.start(r.command(argv...))
	if _, err := s.ask(initialize, "serverInfo"); err == nil {
		_, s.err = s.in.Write(initialized)
	}
	return s
}

var (
	initialize  = request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	initialized = []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")
)

// request always has the same id, since only one is in flight at a time.
func request(method, params string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
}

func toolCall(tool, arguments string) []byte {
	return request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// prose returns size bytes of text that the guard reads to the end and allows.
func prose(size int) string {
	const sentence = "the quick brown fox jumps over the lazy dog, "
	return strings.Repeat(sentence, size/len(sentence)+1)[:size]
}
