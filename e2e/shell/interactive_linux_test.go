package shell

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// answer sends input to a job, and waits for a pattern in what it then prints.
func (s *server) answer(id, text, pattern string) result {
	s.Helper()
	return s.call("job", args{"action": "input", "id": id, "text": text, "pattern": pattern, "wait_ms": 20000})
}

// waitFor waits for a pattern in a job's output, or else for its end.
func (s *server) waitFor(id, pattern string) result {
	s.Helper()
	return s.call("job", args{"action": "wait", "id": id, "pattern": pattern, "wait_ms": 20000})
}

func TestALongCallGoesOnAsAJob(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		s := w.serve("wait: 200ms")
		r := s.run("echo early; until [ -e $TMPDIR/go ]; do sleep 0.02; done; echo late | tee out; exit 3")
		if !r.Running || r.JobID == "" || r.isError {
			w.Fatalf("got %s", r.text)
		}
		if input := s.answer(r.JobID, "x", ""); input.refusal.Reason != "DISALLOWED_ARG" {
			w.Errorf("got %s", input.text)
		}
		s.run("touch $TMPDIR/go")
		end := s.waitFor(r.JobID, "")
		if end.Running || end.ExitCode != 3 || r.Stdout+end.Stdout != "early\nlate\n" {
			w.Errorf("got %s\nthen %s", r.text, end.text)
		}
		w.undo(end.Meta.ChangeID)
		w.wantFile("out", "(missing)")

		n := newNap()
		r = s.call("execute_command", args{"command": "sleep " + string(n), "timeout": 1500})
		if r.Running {
			r = s.waitFor(r.JobID, "")
		}
		if !r.TimedOut || n.sleepers() != 0 || strings.Contains(r.text, "Ignored") {
			w.Errorf("got %s", r.text)
		}
	})
}

func TestJobInputAndPatterns(t *testing.T) {
	w := best(t)
	s := w.serve("max_output: 1KiB")
	id := s.background(`read name; echo "hi $name"; read; seq 50000; echo middle; seq 50000; wc -c | tr -d ' '`)
	if r := s.answer(id, "you\n", "^hi"); r.Stdout != "hi you\n" || !r.Running {
		t.Errorf("got %s", r.text)
	}
	// The pattern is found also in what the result leaves out.
	r := s.answer(id, "\n", "^middle$")
	if s.ok("grep -c middle "+r.Meta.OutputFile, "1\n"); !r.Running {
		t.Errorf("got %s", r.text)
	}
	s.call("job", args{"action": "input", "id": id, "text": "abc", "eof": true})
	if r := s.waitFor(id, "never"); r.Running || !strings.HasSuffix(r.Stdout, "3\n") {
		t.Errorf("got %s", r.text)
	}
	for _, arguments := range []args{
		{"action": "input", "id": id, "text": "late"}, {"action": "input", "id": id},
		{"action": "wait", "id": id, "pattern": "("},
	} {
		if r := s.call("job", arguments); r.refusal.Reason != "DISALLOWED_ARG" {
			t.Errorf("%v: %s", arguments, r.text)
		}
	}
}

func TestTerminal(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		s := w.serve()
		start := func(script, pattern string) (id, output string) {
			r := s.call("execute_command", args{"command": script, "tty": true})
			if r.JobID == "" {
				w.Fatalf("%s: %s", script, r.text)
			} else if r.Running && (pattern == "" || !strings.Contains(r.Stdout, pattern)) {
				r.Stdout += s.waitFor(r.JobID, pattern).Stdout
			}
			return r.JobID, r.Stdout
		}
		script := `[ -t 0 -a -t 1 ] && printf '\033[31mred\033[0m\n' >/dev/stderr; echo direct >/dev/tty; ls /proc/self/fd | wc -l`
		if _, output := start(script, ""); output != "red\ndirect\n4\n" {
			w.Errorf("got %q", output)
		}

		id, _ := start("python3 -q", ">>> ")
		w.says(s.answer(id, "6 * 7\n", "^42$").Stdout, "\n42\n")
		s.answer(id, "import getpass; print(len(getpass.getpass('Word? ')), 'letters')\n", `^Word\? `)
		if r := s.answer(id, "secret\n", "letters"); !strings.Contains(r.Stdout, "6 letters") ||
			strings.Contains(r.Stdout, "secret") {
			w.Errorf("got %s", r.text)
		}
		w.says(s.answer(id, "\x03", "Interrupt").Stdout, "KeyboardInterrupt")
		s.call("job", args{"action": "input", "id": id, "eof": true})
		if r := s.waitFor(id, ""); r.Running || r.ExitCode != 0 {
			w.Errorf("got %s", r.text)
		}

		id, _ = start("echo ready; wc -c", "ready")
		s.call("job", args{"action": "input", "id": id, "text": "abc", "eof": true})
		if r := s.waitFor(id, ""); r.Running || !strings.HasSuffix(r.Stdout, "3\n") {
			w.Errorf("the input did not end in the middle of a line: %s", r.text)
		}

		n := w.tree()
		id, _ = start("./tree | cat", "started")
		w.wantSleepers(n, 3)
		s.call("job", args{"action": "kill", "id": id})
		w.wantSleepers(n, 0)
	})
}

func TestInputThatNeedsApproval(t *testing.T) {
	w := best(t)
	w.write("../data/f", "granted\n")
	s := w.serve("ask: [mkdir]")
	approved := func(tool string, arguments args) result {
		w.Helper()
		r := s.call(tool, arguments)
		if r.refusal.Reason != "APPROVAL_REQUIRED" {
			w.Fatalf("%v: %s", arguments, r.text)
		}
		w.permit(r)
		return s.call(tool, arguments)
	}
	id := approved("execute_command", args{
		"command": "xargs -n 1 cat", "run_in_background": true, "access": args{"read": []string{w.home + "/data"}},
	}).JobID
	w.says(approved("job", args{"action": "input", "id": id, "text": "../data/f\n", "pattern": "granted"}).Stdout,
		"granted")

	// A shell would run what no rule has seen.
	id = approved("execute_command", args{"command": "bash", "tty": true}).JobID
	approved("job", args{"action": "input", "id": id, "text": "mkdir d; echo $((6 * 7))\n", "pattern": "42"})
	s.ok("ls", "d\n")
}

func TestAQuestionOutlivesItsCall(t *testing.T) {
	w := best(t)
	w.configure("ask: [touch]", "wait: 200ms")
	s := &server{world: w, client: testkit.Start(w, w.command(testkit.Binary(w), "serve"))}
	s.client.Request("initialize", args{
		"protocolVersion": "2025-06-18", "capabilities": args{"elicitation": args{}},
		"clientInfo": args{"name": "test", "version": "1"},
	})
	question := func() (id json.RawMessage) {
		for {
			var message struct {
				ID     json.RawMessage
				Method string
			}
			if w.must(json.Unmarshal([]byte(s.client.Next()), &message)); message.Method == "elicitation/create" {
				return message.ID
			}
		}
	}
	for i, giveUp := range []func(){
		func() {
			if r := s.await("10"); r.refusal.ApprovalID == "" || !strings.Contains(r.text, "not answered yet") {
				t.Errorf("got %s", r.text)
			}
		},
		func() {
			s.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":11}}`)
			w.eventually("the question is listed", func() bool {
				out, _ := w.sinkguard("approve")
				return strings.Contains(out, "touch f1")
			})
		},
	} {
		file := fmt.Sprint("f", i)
		s.send(fmt.Sprint(10+i), args{"command": "touch " + file})
		id := question()
		giveUp()
		s.client.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept","content":{"scope":"once"}}}`,
			id))
		s.client.Request("ping", nil)
		w.wantFile(file, "(missing)") // a late yes runs nothing by itself
		if r := s.run("touch " + file); r.isError {
			t.Errorf("got %s", r.text)
		}
		w.eventually("it has run", func() bool { return w.read(file) == "" })
	}
	s.send("12", args{"command": "touch f0"})
	question() // the yes was for one call
}

func TestCutOutputIsKept(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		s := w.serve()
		for _, script := range []string{
			"seq 200000; seq 200000 >&2", `yes '"<' | head -c 30000`, "head -c 20000 /dev/zero",
			"seq 200000; for i in {1..100}; do : > $(printf %0250d $i); done",
		} {
			raw := s.client.Call("execute_command", args{"command": script})
			whole, err := json.Marshal(raw)
			r := s.parse(raw)
			if w.must(err); len(whole) >= 40_000 || !r.Truncated || r.Meta.OutputFile == "" {
				w.Errorf("%s: %d characters, and the file %q", script, len(whole), r.Meta.OutputFile)
			}
		}
		s.ok("sed -n 123456p "+s.run("seq 200000").Meta.OutputFile, "123456\n")
		if r := s.run("seq 3000"); r.Truncated || r.Meta.OutputFile != "" {
			w.Errorf("%d bytes were cut", len(r.Stdout))
		}
		s.ok("wc -c < "+s.run("head -c 20000000 /dev/zero").Meta.OutputFile, fmt.Sprintln(16<<20))
		for range 4 {
			s.run("seq 20000")
		}
		s.ok("ls $TMPDIR | grep -c output", "8\n")
	})
}
