package shell

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func (s *server) background(script string) string {
	s.Helper()
	r := s.call("execute_command", args{"command": script, "run_in_background": true})
	if r.JobID == "" || !r.Running {
		s.Fatalf("%s: %s", script, r.text)
	}
	return r.JobID
}

func (s *server) output(id string) result {
	s.Helper()
	return s.call("job", args{"action": "output", "id": id, "wait_ms": 20000})
}

// finish follows a job to its end, and returns that result with all the output.
func (s *server) finish(id string) result {
	s.Helper()
	for stdout := ""; ; {
		r := s.output(id)
		if stdout += r.Stdout; !r.Running {
			r.Stdout = stdout
			return r
		}
	}
}

func TestDevServerAsAJob(t *testing.T) {
	inTiers(t, "namespaces", func(w *world) {
		testkit.Require(w, "curl")
		w.write("index.html", "hello\n")
		s := w.serve()
		id := s.background("python3 -u -m http.server --bind 127.0.0.1 8123 &")
		w.says(s.output(id).Stdout, "Serving HTTP")
		const fetch = "curl -sS localhost:8123"
		s.ok(fetch, "hello\n")
		w.serve().fails(fetch)
		w.says(s.output(id).Stderr, "GET /")
		if r := s.call("job", args{"action": "kill", "id": id}); r.Running || r.ExitCode != 137 || r.isError {
			w.Errorf("got %s", r.text)
		}
		s.fails(fetch)
	})
}

func TestJobOutputIsNewAndBounded(t *testing.T) {
	w := best(t)
	s := w.serve("max_output: 1KiB")
	id := s.background("cd /usr; export A=1; echo one; until [ -e $OLDPWD/go ]; do sleep 0.02; done; seq 100000; exit 3")
	if r := s.output(id); r.Stdout != "one\n" || !r.Running || r.JobID != id {
		t.Errorf("got %s", r.text)
	}
	if r := s.call("job", args{"action": "output", "id": id}); r.Stdout != "" || !r.Running {
		t.Errorf("got %s", r.text)
	}
	w.write("go", "")
	list := func() string { return s.call("job", args{"action": "list"}).Stdout }
	w.eventually("the job ends", func() bool { return strings.HasPrefix(list(), id+"\texit 3\tcd /") })
	if r := s.output(id); r.Running || r.ExitCode != 3 || !r.Truncated || len(r.Stdout) > 1100 || !strings.HasSuffix(r.Stdout, "100000\n") {
		t.Errorf("got %s", r.text)
	}
	if r := s.output(id); r.Stdout != "" || r.ExitCode != 3 {
		t.Errorf("got %s", r.text)
	}
	s.ok(`echo "$PWD$A"`, w.root+"\n")

	timed := s.call("execute_command", args{"command": "sleep 100", "is_background": "true", "timeout_ms": 50})
	if r := s.finish(timed.JobID); !r.TimedOut {
		t.Errorf("got %s", r.text)
	}
	for _, arguments := range []args{{"action": "output", "id": "job-999"}, {"action": "kill"}, {"action": "stop", "id": id}} {
		if r := s.call("job", arguments); r.refusal.Reason != "DISALLOWED_ARG" {
			t.Errorf("%v: %s", arguments, r.text)
		}
	}
}

func TestJobsAreJudgedAndRecorded(t *testing.T) {
	w := best(t)
	s := w.serve()
	if r := s.call("execute_command", args{"command": "touch marker; sudo id", "run_in_background": true}); r.refusal.Reason != "DISALLOWED_CMD" {
		t.Errorf("got %s", r.text)
	}
	w.wantFile("marker", "(missing)")
	id := s.background("until [ -e $TMPDIR/go ]; do sleep 0.02; done; echo built > out")
	meanwhile := s.ok("touch go", "")
	w.wantWrites(meanwhile, "create go")
	s.ok("touch $TMPDIR/go", "")
	ended := s.finish(id)
	w.wantWrites(ended, "create out")
	out, _ := w.sinkguard("log", meanwhile.Meta.ChangeID)
	w.says(out, "ran beside")
	w.undo(ended.Meta.ChangeID)
	s.ok("ls", "go\n")
	w.says(s.ok("sleep 100 &", "").text, "run_in_background")
}

func TestJobsEnd(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		n := w.tree()
		for _, end := range []func(s *server, id string){
			func(s *server, id string) { s.call("job", args{"action": "kill", "id": id}) },
			func(s *server, _ string) { s.client.Close() },
			func(s *server, _ string) { w.must(s.cmd.Process.Signal(syscall.SIGKILL)) },
		} {
			s := w.serve()
			id := s.background("./tree")
			w.wantSleepers(n, 3)
			s.ok("touch f; sleep 100 &", "") // another call's clean-up leaves it alone
			w.wantSleepers(n, 3)
			end(s, id)
			w.wantSleepers(n, 0)
		}
	})
}

func TestAStoppedGitRemovesItsLock(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.host(`git init -q; echo 1 > a; git add a; git commit -qm one; echo 2 > a
			printf '#!/bin/sh\necho hook; sleep 100' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
		s := w.serve()
		id := s.background("git commit -qam two 2>&1")
		w.eventually("the hook runs", func() bool { return strings.Contains(s.output(id).Stdout, "hook") })
		w.says(w.host("ls .git"), "index.lock")
		s.call("job", args{"action": "kill", "id": id})
		w.lacks(w.host("ls .git"), "index.lock")
	})
}

func TestAStoppedScriptGoesNoFurther(t *testing.T) {
	w := best(t)
	s := w.serve()
	const script = "trap 'echo caught' TERM; echo ready; sleep 100; touch after"
	w.write("job.sh", "#!/bin/sh\n"+script)
	for _, command := range []string{script, "chmod +x job.sh; ./job.sh"} {
		id := s.background(command)
		w.eventually("it runs", func() bool { return strings.Contains(s.output(id).Stdout, "ready") })
		s.call("job", args{"action": "kill", "id": id})
		w.lacks(w.host("ls"), "after")
	}
}

func TestJobsAreBounded(t *testing.T) {
	s := best(t).serve()
	var last string
	for i := range 16 {
		last = s.background(fmt.Sprint("sleep 10", i))
	}
	if r := s.call("execute_command", args{"command": "true", "run_in_background": true}); r.refusal.Reason != "LIMIT" {
		t.Errorf("got %s", r.text)
	}
	s.call("job", args{"action": "kill", "id": last})
	for range 40 {
		s.finish(s.background("true"))
	}
	if n := strings.Count(s.call("job", args{"action": "list"}).Stdout, "\n"); n != 15+33 {
		t.Errorf("%d jobs are listed", n)
	}
}

func TestACallSignalsAJobOrIsToldHow(t *testing.T) {
	asUser(t, func(w *world) {
		s := w.serve()
		id := s.background("trap 'echo clean; exit 0' TERM; echo $$; while :; do sleep 0.05; done")
		r := s.run("kill " + s.output(id).Stdout)
		if r.ExitCode != 0 && r.Meta.Sandbox == "landlock" {
			w.says(r.text, `job tool's action "kill"`)
		} else if end := s.finish(id); r.ExitCode != 0 || end.Stdout != "clean\n" {
			w.Errorf("kill: %s\njob: %s", r.text, end.text)
		}
	})
}
