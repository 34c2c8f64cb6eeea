package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestDenyRulesHoldForEveryProcess(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.host("git init -q; git commit -q --allow-empty -m one; git init -q --bare remote; git remote add origin remote")
		w.write("Makefile", "release:\n\tgit push -q origin main\nlog:\n\t@git log --format=%s; if false; then git push; fi\n")
		w.write("push.awk", `BEGIN { exit system("git -C . pu" "sh -q origin main") }`)
		w.host("ln -s $(command -v git) g")
		scripts := []string{
			"make release",
			"awk -f push.awk",
			python(`import subprocess as s; s.run(["git", "push", "-q", "origin", "main"], check=True)`),
			python(`import os; os.execv("./g", ["git", "push", "-q", "origin", "main"])`),
			python(`import os; exit(os.system("$(git --exec-path)/git-push -q origin main") != 0)`),
		}
		const pushed = "git -C remote branch --list main"
		s := w.serve("allow: [make, awk, python3]", "deny: [{rule: git push, message: Open a pull request.}]")
		for _, script := range scripts {
			if r := s.fails(script, "git push", "Open a pull request."); strings.Contains(r.text, "likely cause") {
				w.Errorf("the sandbox is blamed: %s", r.text)
			}
		}
		s.ok("make log", "one\n")
		if w.host(pushed) != "" {
			w.Fatal("it was pushed")
		}
		for _, script := range scripts {
			w.host("rm -f remote/refs/heads/main; " + script + "; " + pushed + " | grep main")
		}
	})
}

func TestOnlyDenialsReachBeneathACommand(t *testing.T) {
	w := best(t)
	w.write("../bin/sudo", "#!/bin/sh\ntouch "+w.path("marker")+"\n")
	w.write("../bin/unknown", "#!/bin/sh\necho ran\n")
	s := w.serve("default: deny", "ask: [unknown]")
	s.ok(python(`import os; os.system("unknown")`), "ran\n")
	s.ok(python(`import ctypes.util as u; print(u.find_library("c") is not None)`), "True\n")
	s.fails(python(`import os; exit(os.system("sudo id") != 0)`), "`sudo`")
	w.wantFile("marker", "(missing)")
}

// The kernel allows one listener for a process, so under another watcher there is none to be had.
func TestWithoutAListener(t *testing.T) {
	w := best(t)
	w.configure("deny: [git push]")
	if out, _ := w.sinkguard("doctor"); strings.Contains(out, "deny rules do not hold") {
		t.Errorf("doctor says:\n%s", out)
	}
	w.privileged = true // the test binary stands between, and only its owner can reach it
	doctor, serve := w.command(testkit.Binary(t), "doctor"), w.command(testkit.Binary(t), "serve")
	watch := func(cmd *exec.Cmd, start func() error) {
		stop, err := intercept.Start(cmd, func(*intercept.Exec) bool { return true }, start)
		w.must(err)
		t.Cleanup(stop)
	}
	var out strings.Builder
	doctor.Stdout, doctor.Stderr = &out, &out
	watch(doctor, doctor.Start)
	_ = doctor.Wait() // its words are what counts
	w.says(out.String(), "deny rules do not hold", "watching already")
	var s *server
	watch(serve, func() error { s = w.start(serve); return nil })
	s.ok("sh -c 'ls /dev/null'", "/dev/null\n")
	s.refuses("git push", "DISALLOWED_CMD")
	w.says(s.client.Stderr(), "deny rules do not hold")
}
