// Package faults tests the built command under load, and with a client or a disk
// that fails it.
package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// patience detects a hang; it does not measure speed.
const patience = time.Minute

const config = "state_dir: state\nguard: {shell_args: [text]}\nshell: {max_output: 2MiB}\n"

type object = map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command returns "sinkguard serve", or "sinkguard proxy" before an echo server,
// for an ordinary user. It runs in a new workspace, with ../state as state_dir.
func command(t *testing.T, name string) *exec.Cmd {
	t.Helper()
	home := testkit.TempDir(t)
	must(t, os.Mkdir(home+"/project", 0o755))
	must(t, os.Mkdir(home+"/state", 0o700))
	must(t, os.WriteFile(home+"/config.yaml", []byte(config), 0o644))
	testkit.Give(t, home)
	cmd := exec.Command(testkit.Binary(t), name, "--config", home+"/config.yaml")
	if name == "proxy" {
		cmd.Args = append(cmd.Args, "--", testkit.Build(t, "./e2e/faults/testdata/echo"))
	}
	cmd.Dir, cmd.Env = home+"/project", append(testkit.Env(t), "TMPDIR="+testkit.TempDir(t), "GOTRACEBACK=single", "GOGC=100")
	testkit.NonRoot(t, cmd)
	return cmd
}

// A session is a client that many goroutines may use, and that reads only once
// it is told to.
type session struct {
	t       *testing.T
	cmd     *exec.Cmd
	in, out *os.File
	log     string
	exited  chan struct{}
	waiting sync.Map // of channels, by request id
}

type reply struct {
	ID     int
	Method string
	Result json.RawMessage
	Error  *struct{ Message string }
}

func (r reply) text() string {
	if r.Error != nil {
		return r.Error.Message
	}
	return testkit.Text(r.result())
}

func (r reply) result() *mcp.CallToolResult {
	result := new(mcp.CallToolResult)
	_ = json.Unmarshal(r.Result, result) // without one it stays empty, which no test takes for success
	return result
}

func start(t *testing.T, cmd *exec.Cmd) *session {
	t.Helper()
	stdin, in, err := os.Pipe()
	must(t, err)
	out, stdout, err := os.Pipe()
	must(t, err)
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	must(t, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	must(t, cmd.Start())
	_, _, _ = stdin.Close(), stdout.Close(), stderr.Close()
	s := &session{t: t, cmd: cmd, in: in, out: out, log: stderr.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // wait reports the status
		close(s.exited)
	}()
	t.Cleanup(func() {
		_, _ = in.Close(), out.Close()
		select {
		case <-s.exited:
		case <-time.After(5 * time.Second):
			_ = cmd.Process.Kill()
			<-s.exited
		}
		if t.Failed() {
			t.Logf("stderr:\n%.1500s", s.stderr())
		}
	})
	return s
}

// listen hands each reply to whoever waits for it. One that nobody waits for, a
// second one too, fails the test.
func (s *session) listen() {
	done := make(chan struct{})
	s.t.Cleanup(func() {
		_ = s.out.Close()
		<-done
	})
	go func() {
		defer close(done)
		for lines := bufio.NewReader(s.out); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			var r reply
			if err := json.Unmarshal(line, &r); err != nil {
				s.t.Errorf("%v in %.200s", err, line)
			} else if waiter, ok := s.waiting.LoadAndDelete(r.ID); ok {
				waiter.(chan reply) <- r
			} else if r.Method == "" {
				s.t.Errorf("nobody waits for %.200s", line)
			}
		}
	}()
}

// expect notes that a reply to id is due.
func (s *session) expect(id int) <-chan reply {
	waiter := make(chan reply, 1)
	s.waiting.Store(id, waiter)
	return waiter
}

func request(id int, tool string, arguments object) string {
	params, _ := json.Marshal(object{"name": tool, "arguments": arguments})
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`+"\n", id, params)
}

func (s *session) write(line string) {
	if _, err := io.WriteString(s.in, line); err != nil {
		s.t.Error(err)
	}
}

func (s *session) send(id int, tool string, arguments object) <-chan reply {
	waiter := s.expect(id)
	s.write(request(id, tool, arguments))
	return waiter
}

func (s *session) cancel(id int) {
	s.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", id))
}

func (s *session) await(waiter <-chan reply) reply {
	select {
	case r := <-waiter:
		return r
	case <-s.exited:
	case <-time.After(patience):
	}
	s.t.Error("a reply was lost")
	return reply{}
}

func (s *session) call(id int, tool string, arguments object) reply {
	return s.await(s.send(id, tool, arguments))
}

// wait returns the exit status.
func (s *session) wait() int {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Fatal("the command does not end")
	}
	return s.cmd.ProcessState.ExitCode()
}

func (s *session) stderr() string {
	text, _ := os.ReadFile(s.log)
	return string(text)
}
