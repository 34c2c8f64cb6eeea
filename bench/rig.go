//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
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

// The cases run in a workspace two levels beneath the directory that holds the programs.
var (
	programs = os.Getenv(measureIn) + "/"
	running  []*server // those that the current case has started
)

// enterWorkspace makes the config and a git workspace of 200 files.
func enterWorkspace() {
	write(programs+"home/.config/sinkguard/config.yaml", config)
	write(programs+"home/project/f", strings.Repeat("one line with an x\nand one without\n", 50))
	check(os.Chdir(programs + "home/project"))
	for i := range 200 {
		write(fmt.Sprintf("pkg%d/file%d.go", i%20, i), "package p\n")
	}
	check(exec.Command("git", "init", "-q").Run())
}

func write(path, text string) string {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// check ends the benchmark at an error. A missed target is none.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(reply []byte, want ...string) {
	for _, part := range want {
		if !bytes.Contains(reply, []byte(part)) {
			log.Fatalf("want %.100q in %.600q", part, reply)
		}
	}
}

// A server is a program that answers each line of input with a line.
type server struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *os.File
	replies *bufio.Reader
	reply   []byte // the latest
	stderr  bytes.Buffer
}

// start runs a program until the case ends.
func start(argv ...string) *server {
	out, childOut, err := os.Pipe()
	check(err)
	s := &server{cmd: exec.Command(argv[0], argv[1:]...), out: out, replies: bufio.NewReaderSize(out, 4<<20)}
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.WaitDelay = childOut, &s.stderr, time.Second
	s.in = must(s.cmd.StdinPipe())
	check(s.cmd.Start())
	check(childOut.Close())
	running = append(running, s)
	return s
}

func stopAll() {
	for _, s := range running {
		_, _ = s.out.Close(), s.in.Close()
		kill := time.AfterFunc(3*time.Second, func() { _ = s.cmd.Process.Kill() })
		_ = s.cmd.Wait() // only replies count
		kill.Stop()
	}
	running = nil
}

// ask times one round trip. The reply must hold each of want.
func (s *server) ask(line []byte, want ...string) elapsed {
	check(s.out.SetReadDeadline(time.Now().Add(patience)))
	start := time.Now()
	_, _ = s.in.Write(line) // a server that is gone shows in the reply
	reply, err := s.replies.ReadSlice('\n')
	took := since(start)
	if s.reply = reply; err != nil {
		stopAll()
		log.Fatalf("%s: %v\n%s", s.cmd, err, s.stderr.Bytes())
	}
	expect(reply, want...)
	return took
}

func (s *server) trial(line []byte, want ...string) trial {
	return func() elapsed { return s.ask(line, want...) }
}

// memory adds up a field of /proc/PID/status for the server and its descendants, except
// the fixture. Pages that they share count once for each.
func (s *server) memory(field string) (total memory) {
	pid := s.cmd.Process.Pid
	for _, p := range append(proc.Descendants(pid, nil), proc.Process{PID: pid}) {
		if p.Name != "fixture" {
			kib, _ := strconv.Atoi(strings.TrimSuffix(procField(fmt.Sprint(p.PID, "/status"), field+":"), " kB"))
			total += memory(kib) << 10
		}
	}
	return total
}

// procField returns what follows key on its line in a file of /proc.
func procField(name, key string) string {
	text, _ := os.ReadFile("/proc/" + name) // a process may have ended
	_, rest, _ := strings.Cut(string(text), key)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// connect starts an MCP server and shakes hands with it.
func connect(argv ...string) *server {
	s := start(argv...)
	s.ask(initialize, "serverInfo")
	must(s.in.Write(initialized))
	return s
}

var (
	initialize = request("initialize",
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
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
