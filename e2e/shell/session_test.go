//go:build unix

package shell

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestResultsAndSteps(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("f", "x1\ny\nx2\n")
		s := w.serve()
		r := s.ok("cat f | grep x | wc -l | tr -d ' '", "2\n")
		if r.Cwd != w.root || r.Meta.Sandbox != w.tier || len(r.Meta.Steps) != 4 ||
			r.Meta.Steps[1].Command != "grep x" || r.Meta.Steps[0].OutputSize != 8 || r.Meta.Steps[1].OutputSize != 6 {
			w.Errorf("got %+v", r)
		}
		if r := s.run("echo out; echo err >&2; exit 3"); r.isError || r.text != "out\nerr\n[exit 3 in "+w.root+"]" || r.Stderr != "err\n" {
			w.Errorf("got %+v", r)
		}
	})
}

func TestDirectoryAndVariablesPersist(t *testing.T) {
	w := best(t)
	w.write("sub/deep/f", "")
	s := w.serve()
	s.ok("cd sub; export KEPT='a b'; LOCAL=1; unset LANG", "")
	s.ok(`pwd; echo "$KEPT/$LOCAL/$LANG"`, w.path("sub")+"\na b//\n")
	if r := s.call("execute_command", args{"command": "cd deep; pwd", "cwd": "sub"}); r.Stdout != w.path("sub/deep")+"\n" {
		t.Errorf("cwd does not start at the root: %s", r.text)
	}
	s.ok("pwd", w.path("sub")+"\n")
	w.says(s.run("cd /usr").text, "outside the workspace")
	s.ok("pwd", w.path("sub")+"\n")
	w.says(s.run("export BIG=$(seq 1 100000)").text, "not kept")
	s.ok("printenv KEPT", "a b\n")
}

func TestCwdStaysInside(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.host("ln -s .. up")
		s := w.serve()
		for cwd, reason := range map[string]string{
			"..": "OUTSIDE_WORKSPACE", "up": "OUTSIDE_WORKSPACE", "/": "OUTSIDE_WORKSPACE", "/etc": "OUTSIDE_WORKSPACE",
			testkit.TempDir(w): "OUTSIDE_WORKSPACE", "missing": "DISALLOWED_ARG",
		} {
			if r := s.call("execute_command", args{"command": "pwd", "cwd": cwd}); r.refusal.Reason != reason {
				w.Errorf("cwd %s: want %s, got %s", cwd, reason, r.text)
			}
		}
	})
}

func TestDeletedDirectory(t *testing.T) {
	w := best(t)
	w.write("keep", "")
	s := w.serve()
	w.says(s.ok("mkdir a && cd a && rmdir ../a", "").text, "no longer exists")
	s.ok("pwd; mkdir b c; cd b", w.root+"\n")
	w.must(os.Remove(w.path("b")))
	w.says(s.refuses("rm keep", "OUTSIDE_WORKSPACE").text, "no longer exists")
	w.wantFile("keep", "")
	s.ok("cd c", "")
	w.must(os.Remove(w.path("c")))
	w.says(s.ok("pwd", w.root+"\n").text, "no longer exists")

	w.host("cd ..; rm -r project; mkdir project; echo again > project/f")
	s.ok("cat f", "again\n")
}

func TestArgumentSpellings(t *testing.T) {
	w := best(t)
	w.write("sub/f", "inside\n")
	s := w.serve()
	for _, arguments := range []args{
		{"cmd": "cat f", "workdir": "sub"},
		{"command": "cat f", "directory": w.path("sub"), "cwd": nil, "timeout_ms": "9000"},
		{"command": []string{"cat", "sub/f"}, "dir_path": "", "description": "Show f; then stop"},
		{"command": []string{"bash", "-c", "cd sub && cat f"}, "timeout_ms": 1e18},
	} {
		if r := s.call("execute_command", arguments); r.Stdout != "inside\n" {
			t.Errorf("%v: %s", arguments, r.text)
		}
	}
	if r := s.call("execute_command", args{"command": []string{"echo", "a; $(b)", "*", ""}, "stdin": "x"}); r.Stdout != "a; $(b) * \n" || !strings.Contains(r.text, "stdin") {
		t.Errorf("got %s", r.text)
	}
	for _, arguments := range []args{{}, {"command": " "}, {"command": 1}, {"command": "ls", "cmd": "pwd"}, {"command": "ls", "timeout_ms": -1}} {
		if r := s.call("execute_command", arguments); r.refusal.Reason != "DISALLOWED_ARG" {
			t.Errorf("%v: %s", arguments, r.text)
		}
	}
}

func TestRefusedScriptRunsNothing(t *testing.T) {
	w := best(t)
	w.write("../bin/demo", "#!/bin/sh\necho \"$@\" >> "+w.path("ran")+"\n")
	w.write("keep.txt", "old")
	s := w.serve("default: allow", "ask: [demo send]", "deny: [{rule: demo wipe, message: Ask the team first.}]")
	w.says(s.refuses("touch marker; demo wipe", "DISALLOWED_CMD").text, "Ask the team first.")
	s.refuses("touch marker; TINT=red demo send", "APPROVAL_REQUIRED")
	s.refuses("touch marker; env sh -c '"+w.home+"/bin/demo wipe'", "DISALLOWED_CMD")
	s.refuses("touch marker; if", "SYNTAX")
	s.refuses("touch marker; ((cd d; ls); echo x)", "APPROVAL_REQUIRED") // only bash can parse it
	s.refuses("touch marker; r\x00m x", "SYNTAX")
	s.refuses("touch marker; #"+strings.Repeat("x", 1<<20), "LIMIT")
	s.refuses("touch marker; echo x > ../out", "OUTSIDE_WORKSPACE")
	w.wantFile("marker", "(missing)")

	w.needListener()
	// What only expansion shows stops the script there, even from a subshell.
	w.says(s.refuses(`echo before; (demo $(echo wipe)) || true; touch marker`, "DISALLOWED_CMD").text, "before\n")
	w.write("plain", "demo wipe\n")
	w.must(os.Chmod(w.path("plain"), 0o755))
	s.refuses("./plain", "DISALLOWED_CMD")
	w.wantFile("marker", "(missing)")
	w.wantFile("ran", "(missing)")
	s.ok("demo note 'title\n\nbody; more'", "")
	w.wantFile("ran", "note title\n\nbody; more\n")

	w.serve("writes: ask").refuses("printf new > keep.txt", "APPROVAL_REQUIRED")
	w.wantFile("keep.txt", "old")
}

func TestAuditKeepsCommands(t *testing.T) {
	w := best(t)
	s := w.serve()
	s.ok("echo 'a; b'", "a; b\n")
	s.refuses("sudo id", "DISALLOWED_CMD")
	var got []string
	for line := range strings.Lines(w.read("../.local/state/sinkguard/audit.jsonl")) {
		var record struct {
			Verdict string
			Shell   struct{ Command string }
		}
		w.must(json.Unmarshal([]byte(line), &record))
		got = append(got, record.Verdict+" "+record.Shell.Command)
	}
	if strings.Join(got, "|") != "allow echo 'a; b'|deny_command sudo id" {
		t.Errorf("got %q", got)
	}
}

func TestStartUpErrors(t *testing.T) {
	w := best(t)
	for _, root := range []string{"/", w.home, "~", w.path("missing")} {
		if out, status := w.sinkguard("serve", "--root", root); status != 2 || !strings.Contains(out, "--root") {
			t.Errorf("--root %s: status %d: %s", root, status, out)
		}
	}
	for key, want := range map[string]string{
		"timeout: 30": "with a unit", "timeout: 1h": "the most is 10m", "max_output: lots": "not a size", "profile: strict": "workspace",
		"deny: rm": "list", "denny: [rm]": `"deny"`, `deny: [ls, ""]`: "deny[1]", "env: [A=b]": "not a variable's name", "root: /": "home folder",
	} {
		w.configure(key)
		out, status := w.sinkguard("serve")
		if w.says(out, "config.yaml:3:", want); status != 2 {
			t.Errorf("%s: status %d", key, status)
		}
	}
}

func TestLogShowsWhereACallBegan(t *testing.T) {
	w := best(t)
	s := w.serve()
	s.ok("mkdir sub; cd sub", "")
	s.ok("cd ..", "")
	log, _ := w.sinkguard("log")
	w.says(log, "in sub\n    $ cd ..")
	w.lacks(log, "in sub\n    $ mkdir")
}
