package shell

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

// A nap is a length of sleep that no other process on the machine has.
type nap string

func newNap() nap { return nap(fmt.Sprintf("100.%09d", rand.IntN(1e9))) }

// sleepers counts the processes that are taking this nap.
func (n nap) sleepers() (count int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if cmdline, _ := os.ReadFile(file); string(cmdline) == "sleep\x00"+string(n)+"\x00" {
			count++
		}
	}
	return count
}

// tree writes a program with three sleepers: a child, a daemon in a session of its own, and itself.
func (w *world) tree() nap {
	n := newNap()
	w.write("tree", fmt.Sprintf("#!/bin/sh\necho started\nsleep %s &\n(setsid sleep %[1]s &)\nexec sleep %[1]s\n", n))
	return n
}

func (w *world) wantSleepers(n nap, want int) {
	w.Helper()
	w.eventually(fmt.Sprint(want, " processes sleep"), func() bool { return n.sleepers() == want })
}

func TestTimeoutKillsTheTree(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		n := w.tree()
		s := w.serve("allow: [./tree]", "deny: [absent]") // a rule turns the listener on in every tier
		s.ok("export A=1; echo kept > $TMPDIR/f", "")
		r := s.call("execute_command", args{"command": "./tree", "timeout_ms": 500})
		for ms := 1000; r.TimedOut && r.Stdout == "" && ms < 30_000; ms *= 2 { // the machine was too busy to start it
			r = s.call("execute_command", args{"command": "./tree", "timeout_ms": ms})
		}
		if !r.isError || !r.TimedOut || r.Stdout != "started\n" || n.sleepers() != 0 {
			w.Errorf("%d processes are left: %+v", n.sleepers(), r)
		}
		if r := s.call("execute_command", args{"command": "while :; do :; done", "timeout_ms": 100}); !r.TimedOut {
			w.Errorf("got %s", r.text)
		}
		s.ok("echo $A; cat $TMPDIR/f", "1\nkept\n")
	})
}

func TestCancellationKillsTheTree(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		n := w.tree()
		s := w.serve("allow: [./tree]")
		s.send(`"slow"`, args{"command": "./tree"})
		w.wantSleepers(n, 3)
		s.ok("echo not held up", "not held up\n")
		s.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"slow"}}`)
		w.wantSleepers(n, 0)
		s.ok("echo next", "next\n")
	})
}

func TestServerDeathKillsTheTree(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		n, temp := w.tree(), testkit.TempDir(w)
		w.env = append(w.env, "TMPDIR="+temp)
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
			s := w.serve("allow: [./tree]")
			s.send("99", args{"command": "./tree"})
			w.wantSleepers(n, 3)
			w.must(s.cmd.Process.Signal(signal))
			w.wantSleepers(n, 0)
			w.eventually("the temp folder is gone", func() bool { left, _ := os.ReadDir(temp); return len(left) == 0 })
		}
	})
}

func TestLeftoversAreStopped(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		n := newNap()
		w.write("stub", fmt.Sprintf("#!/bin/sh\nsetsid sleep %s &\necho ok\n", n))
		s := w.serve("allow: [./stub]")
		for _, script := range []string{"./stub", "sleep " + string(n) + " & echo ok"} {
			w.says(s.ok(script, "ok\n").text, "stopped")
			if n.sleepers() != 0 {
				w.Errorf("%s left a process", script)
			}
		}
	})
}

// A result does not wait for bash to exit, so nothing else may pass for the script's end.
func TestAStoppedShellHasNotEnded(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		s := w.serve("profile: none", "default: allow")
		s.ok("true", "") // the next bash is started ahead
		s.ok(`(until grep -q stopped /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; echo on`, "on\n")
		if r := s.call("execute_command", args{"command": "kill -STOP $$; echo on", "timeout_ms": 300}); !r.TimedOut {
			w.Errorf("got %s", r.text)
		}
		s.ok("echo $_ $SHLVL", "bash 1\n") // it gets a bash of its own
		if r := s.call("execute_command", args{"command": "echo $_; (exit 7)"}); r.ExitCode != 7 || r.Stdout != "bash\n" {
			w.Errorf("got %s", r.text)
		}
	})
}

// Bash keeps the descriptor for its report as 11 while the script runs.
func TestAForgedReportLeavesNothingRunning(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		s := w.serve("profile: none", "default: allow")
		const writes = `echo 0 >other; (:)` // it takes the same worker, whose next bash is then started ahead
		s.ok(writes, "")
		for range 5 {
			r := s.run(`{ echo 0 >&11; (while :; do printf x; done) & } >out`)
			w.lacks(r.text, "Bad file descriptor")
			size := len(w.read("out"))
			s.ok(writes, "") // it waits for the clean-up
			if late := len(w.read("out")) - size; late != 0 {
				w.Fatalf("%d bytes were written after the result", late)
			}
		}
		if r := s.run(`: >other; [[ IFS=7 -eq 7 ]]; (exit 7)`); r.ExitCode != 7 {
			w.Errorf("got %s", r.text)
		}
	})
}

func TestALongScriptTimesOutInAStoppedShell(t *testing.T) {
	w := best(t)
	s := w.serve("profile: none", "default: allow")
	long := "echo $?; echo end # " + strings.Repeat("x", 70_000)
	s.ok(long, "0\nend\n")
	var tree []proc.Process
	w.eventually("the next bash waits", func() bool {
		tree = proc.Descendants(s.cmd.Process.Pid, nil)
		return slices.ContainsFunc(tree, func(p proc.Process) bool { return p.Name == "bash" })
	})
	for _, p := range tree {
		if p.Name == "bash" { // and its worker, which could otherwise kill it
			_, _ = syscall.Kill(p.PID, syscall.SIGSTOP), syscall.Kill(p.Parent, syscall.SIGSTOP)
		}
	}
	if r := s.call("execute_command", args{"command": long, "timeout_ms": 300}); !r.TimedOut {
		w.Errorf("got %.300s", r.text)
	}
}

func TestNothingWaitsForAPerson(t *testing.T) {
	w := best(t)
	w.write("../bin/stall", "#!/bin/sh\nsleep 100\n")
	w.host("git init -q; git config core.pager stall; git config core.editor stall; git commit -q --allow-empty -m first")
	w.write("tty", "#!/bin/sh\nread line < /dev/tty\n")
	w.configure()

	// The server gets a terminal, as its controlling one.
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	w.must(err)
	t.Cleanup(func() { _ = master.Close() })
	w.must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	w.must(err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	w.must(err)
	t.Cleanup(func() { _ = terminal.Close() })
	cmd := w.command(testkit.Binary(t), "serve")
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.ExtraFiles = []*os.File{terminal}
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, true, 3

	s := w.start(cmd)
	s.fails("./tty", "No such device")
	s.ok("git log --format=%s", "first\n")
	s.fails("git commit --allow-empty", "empty commit message")
	s.ok("wc -c", "0\n")
	// Nor does a command get any descriptor that the server was started with.
	s.ok("sh -c 'ls /proc/$$/fd'", "0\n1\n2\n")
}

func TestOutputIsCapped(t *testing.T) {
	s := best(t).serve("max_output: 1KiB")
	r := s.run("seq 1 20000000 | cat; printf 'bad \\377' >&2; exit 4")
	s.says(r.Stdout, "1\n2\n3\n", "168887873 of 168888897 bytes omitted", "19999999\n20000000\n")
	if !r.Truncated || r.ExitCode != 4 || len(r.Stdout) > 1100 || r.Stderr != "bad \uFFFD" {
		t.Errorf("got %+v", r)
	}
	if steps := s.run("seq 1 1000 | cat").Meta.Steps; steps[0].Truncated || !steps[1].Truncated || steps[1].OutputSize != 3893 {
		t.Errorf("got %+v", steps)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	s.must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	if peak, _ := strconv.Atoi(strings.Fields(rest)[0]); peak == 0 || peak > 80<<10 {
		t.Errorf("the server's memory peaked at %d KiB", peak)
	}
}

func TestRunawayCostsOneCall(t *testing.T) {
	w := best(t)
	s := w.serve("max_memory: 200MiB", "timeout: 30s", "allow: [kill]")
	s.ok("export A=1", "")
	for _, script := range []string{
		// Each stops at under 1 GiB, should the limit not hold.
		"x=$(seq 1 100000); for i in {1..1500}; do a[i]=$x$i; done; sleep 20",
		`python3 -c 'import time; x = b"x" * (600 << 20); time.sleep(20)'`,
	} {
		s.refuses(script, "LIMIT")
		s.ok("echo $A", "1\n")
	}
	if r := s.run("sh -c 'kill -9 $PPID'; echo survived"); r.ExitCode != 137 || r.Stdout != "" {
		t.Errorf("got %s", r.text)
	}
	for script, status := range map[string]int{"f() { f; }; f": 139, "trap 'kill 0' EXIT; sleep 20 &": 143, "kill -9 0": 137} {
		if r := s.run(script); r.isError || r.ExitCode != status {
			t.Errorf("%s: %s", script, r.text)
		}
	}
	s.ok("echo $A", "1\n")
}

func TestSharedMemoryCountsOnce(t *testing.T) {
	s := best(t).serve("max_memory: 200MiB", "timeout: 30s")
	s.ok(python(`import os, time; x = b"x" * (80 << 20); os.fork(); os.fork(); time.sleep(0.7)`), "")
}

func TestProgress(t *testing.T) {
	w := best(t)
	s := w.serve()
	s.client.Send(`{"jsonrpc":"2.0","id":"p","method":"tools/call","params":{"name":"execute_command",` +
		`"arguments":{"command":"until [ -e go ]; do sleep 0.05; done"},"_meta":{"progressToken":"t"}}}`)
	var notice struct {
		Method string
		Params struct{ ProgressToken string }
	}
	w.must(json.Unmarshal([]byte(s.client.Next()), &notice))
	w.write("go", "")
	if r := s.await(`"p"`); notice.Method != "notifications/progress" || notice.Params.ProgressToken != "t" || r.isError {
		t.Errorf("got %+v, then %s", notice, r.text)
	}
}

func TestManyCallsAtOnce(t *testing.T) {
	s := best(t).serve()
	const calls = 12
	for i := range calls {
		// None can end before all have begun.
		script := fmt.Sprintf("touch $TMPDIR/%d; until [ $(ls $TMPDIR | grep -c '^[0-9]*$') = %d ]; do sleep 0.1; done; export V%[1]d=1; echo %[1]d", i, calls)
		s.send(strconv.Itoa(100+i), args{"command": script})
	}
	for i := range calls {
		if r := s.await(strconv.Itoa(100 + i)); r.Stdout != fmt.Sprintln(i) {
			t.Errorf("call %d got %s", i, r.text)
		}
	}
	s.ok("env | grep -c '^V[0-9]'", fmt.Sprintln(calls))
}

// A worker's pipes serve one call after another.
func TestOutputStaysWithItsCall(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("chatter", "#!/bin/sh\nsetsid yes stray &\nsetsid yes stray >&2 &\n")
		s := w.serve("allow: [./chatter, python3]")
		for _, script := range []string{
			"./chatter", "exec >&- 2>&-", "seq 100000 >&2", python(`import os; os.set_blocking(2, False)`),
		} {
			s.run(script + "; : > written") // all of these are for the worker that may write
			r := s.ok("seq 200000 >&2 && echo mine; : > written", "mine\n")
			if !strings.HasPrefix(r.Stderr, "1\n2\n") || !strings.HasSuffix(r.Stderr, "\n200000\n") {
				w.Errorf("after %s, stderr is %.40q ... %q", script, r.Stderr, r.Stderr[max(0, len(r.Stderr)-40):])
			}
		}
	})
}
