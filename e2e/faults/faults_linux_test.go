package faults

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func inBoth(t *testing.T, test func(t *testing.T, name string)) {
	for _, name := range []string{"proxy", "serve"} {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func says(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%.500q lacks %q", text, part)
	}
}

// echo makes a call that both commands answer with text.
func echo(name, text string) (tool string, arguments object) {
	if name == "proxy" {
		return "echo", object{"text": text}
	}
	return "execute_command", object{"command": "echo " + text}
}

// stall sends requests with large replies, and reads none, until the command
// stops taking them. It returns the replies that are due.
func (s *session) stall() (due []<-chan reply) {
	s.t.Helper()
	// A command that is still starting takes no requests either.
	tool, arguments := echo(s.cmd.Args[1], "ready")
	s.write(request(0, tool, arguments))
	_, err := bufio.NewReader(s.out).ReadString('\n')
	must(s.t, err)
	most, filler := 100_000, object{"text": strings.Repeat("x", 64<<10)}
	if s.cmd.Args[1] == "proxy" {
		most = 4000
	}
	for id := 1; id <= most; id++ {
		line := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/list"}`+"\n", id)
		if s.cmd.Args[1] == "proxy" {
			line = request(id, "in_turn", filler)
		}
		must(s.t, s.in.SetWriteDeadline(time.Now().Add(time.Second)))
		due = append(due, s.expect(id))
		n, err := s.in.WriteString(line)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			must(s.t, s.in.SetWriteDeadline(time.Time{}))
			go func() { _, _ = s.in.WriteString(line[n:]) }() // fails if the command ends first
			return due
		}
		must(s.t, err)
	}
	s.t.Fatalf("the command took %d requests while no reply was read", most)
	return nil
}

func TestClientThatPausesLosesNothing(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		t.Parallel()
		s := start(t, command(t, name))
		due := s.stall()
		s.listen()
		for _, waiter := range due {
			if r := s.await(waiter); r.Error != nil || t.Failed() {
				t.Fatal(r.text())
			}
		}
	})
}

func TestClientThatStopsReadingCannotHoldUpTheEnd(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		for how, end := range map[string]func(*session) error{
			"signal":        func(s *session) error { return s.cmd.Process.Signal(syscall.SIGTERM) },
			"end of input":  func(s *session) error { return s.in.Close() },
			"closed output": func(s *session) error { return s.out.Close() },
		} {
			t.Run(how, func(t *testing.T) {
				t.Parallel()
				s := start(t, command(t, name))
				// These replies are more than a pipe holds.
				for id := range 8 {
					tool, arguments := echo(name, strings.Repeat("x", 256<<10))
					s.send(id, tool, arguments)
				}
				_, err := s.out.Read(make([]byte, 1))
				must(t, err)
				must(t, end(s))
				if status := s.wait(); status != 0 {
					t.Errorf("exit status %d", status)
				}
			})
		}
	})
}

func TestSignalEndsAStalledSession(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		t.Parallel()
		s := start(t, command(t, name))
		s.stall()
		must(t, s.cmd.Process.Signal(syscall.SIGTERM))
		if status := s.wait(); status != 0 {
			t.Errorf("exit status %d", status)
		}
	})
}

func TestLongLineIsRefusedAndTheSessionGoesOn(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		s := start(t, command(t, name))
		s.listen()
		waiter := s.expect(1)
		s.write(`{"method":"tools/call","params":{"name":"` + strings.Repeat("x", 64<<20) + `"},"id":1}` + "\n")
		says(t, s.await(waiter).text(), "limit of 64 MiB")
		tool, arguments := echo(name, "after")
		says(t, s.call(2, tool, arguments).text(), "after")
	})
}

func TestFloodOfCallsIsRefusedAndTheSessionGoesOn(t *testing.T) {
	s := start(t, command(t, "serve"))
	s.listen()
	const calls = 4000
	replies := make(chan reply, calls) // which of the calls find room is up to the scheduler
	for id := 1; id <= calls; id++ {
		s.waiting.Store(id, replies)
		s.write(request(id, "execute_command", object{"command": "sleep 100"}))
	}
	says(t, s.await(replies).text(), "queue is full")
	for id := calls; id > 0; id-- {
		s.cancel(id)
	}
	for id := calls + 1; id < calls+1000 && !t.Failed(); id++ {
		if s.call(id, "execute_command", object{"command": "echo after"}).Error == nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Error("the queue stays full")
}

func TestReadOnlyStateDirStopsTheStart(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		cmd := command(t, name)
		must(t, os.Chmod(cmd.Dir+"/../state", 0o500))
		s := start(t, cmd)
		if status := s.wait(); status != 1 {
			t.Errorf("exit status %d", status)
		}
		says(t, s.stderr(), "permission denied")
		says(t, s.stderr(), "state_dir")
	})
}

// wantGuarded checks the documented outcome where state_dir takes no writes.
func wantGuarded(t *testing.T, s *session, name string) {
	t.Helper()
	for id := 10; id < 60; id++ {
		tool, arguments := echo(name, fmt.Sprint("call", id))
		says(t, s.call(id, tool, arguments).text(), fmt.Sprint("call", id))
	}
	if name == "proxy" {
		testkit.Refused(t, s.call(2, "echo", object{"text": "a;b"}).result())
		return
	}
	r := s.call(2, "execute_command", object{"command": "echo x > marker"})
	if _, err := os.Stat(s.cmd.Dir + "/marker"); err == nil || !r.result().IsError {
		t.Errorf("a write that cannot be recorded was not refused: %s", r.text())
	}
}

func TestStateDirThatTurnsReadOnly(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		s := start(t, command(t, name))
		s.listen()
		tool, arguments := echo(name, "first")
		s.call(1, tool, arguments)
		state := s.cmd.Dir + "/../state"
		must(t, exec.Command("chmod", "-R", "a-w", state).Run())
		defer func() { must(t, exec.Command("chmod", "-R", "u+w", state).Run()) }()
		wantGuarded(t, s, name)
	})
}

func TestFullDisk(t *testing.T) {
	inBoth(t, func(t *testing.T, name string) {
		cmd := command(t, name)
		cmd.Path = testkit.Require(t, "unshare")
		if out, err := exec.Command(cmd.Path, "-Urm", "true").CombinedOutput(); err != nil && os.Getenv("CI") == "" {
			t.Skipf("no user namespaces: %s", out)
		}
		const fill = `mount -t tmpfs -o size=64k tmpfs ../state; head -c 65536 /dev/zero > ../state/filler; exec "$@"`
		cmd.Args = append([]string{"unshare", "-Urm", "sh", "-ec", fill, "sh"}, cmd.Args...)
		s := start(t, cmd)
		s.listen()
		wantGuarded(t, s, name)
		must(t, s.in.Close())
		s.wait()
		if n := strings.Count(s.stderr(), "not recorded"); n != 1 {
			t.Errorf("stderr says %d times that calls are not recorded", n)
		}
	})
}
