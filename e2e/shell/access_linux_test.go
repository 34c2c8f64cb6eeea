package shell

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// Each denial names an access argument, and that one works: after a yes, and for one call.
func TestAdvisedAccessWorks(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../notes/a.txt", "pear\n")
		w.host("git init -q; git commit -q --allow-empty -m one; git init -q --bare ../backup.git; git remote add " +
			"up ~/backup.git")
		s := w.serveAsking()
		for script, want := range map[string]string{
			"cat ../notes/a.txt":                                "pear\n",
			"wc -l < ../notes/a.txt":                            "1\n",
			"ls ../notes | head -1; ls ~/notes/a*xt >/dev/null": "a.txt\n",
			"echo plum > ../notes/b.txt; rm ~/notes/b.txt":      "",
			"touch ../notes/c && rm ../notes/c":                 "",
			"mkdir -p ~/.tool/cache && rmdir ~/.tool/cache":     "",
		} {
			denied, _ := s.answering(args{"command": script})
			call := args{"command": script, "access": w.advised(denied)}
			if r, _ := s.answering(call, "no"); r.refusal.Reason != "APPROVAL_REQUIRED" || r.refusal.ApprovalID == "" {
				w.Errorf("%s, after a no: %s", script, r.text)
			}
			w.says(s.prints(call, want, "once"), w.home)
			if r, _ := s.answering(args{"command": script}); !r.isError && r.ExitCode == 0 {
				w.Errorf("%s: the access outlasted its call", script)
			}
		}
		for _, script := range []string{"mv ~/notes/a.txt ~/notes/z", "rm ~/notes/z"} {
			denied, _ := s.answering(args{"command": script, "access": args{"read": []string{"~/notes"}}}, "once")
			s.prints(args{"command": script, "access": w.advised(denied)}, "", "once")
		}
		w.write("../top", "pear\n")
		for _, script := range []string{"rm ~/top", "sed -i s/pear/plum/ ~/top"} {
			r, _ := s.answering(args{"command": script, "access": args{"write": []string{"~/top"}}}, "once")
			if w.says(r.text, "which no call is given"); strings.Contains(r.text, "access:") {
				w.Errorf("%s advises what cannot work: %s", script, r.text)
			}
		}
		denied, _ := s.answering(args{"command": "git push -q up main"}, "once")
		s.prints(args{"command": "git push -q up main", "access": w.advised(denied)}, "", "once")
		w.says(w.host("git -C ../backup.git log --format=%s main"), "one")
		s.prints(args{"command": "ls", "access": args{"read": []string{".", "/usr"}, "write": []string{"."}}}, "")
	})
}

func TestAnEndedGrantLeavesNoEmptyFile(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		log, err := os.CreateTemp("/tmp", "sinkguard-log-")
		w.must(err)
		w.Cleanup(func() { _ = os.Remove(log.Name()) })
		_, err = log.WriteString("boom\n")
		w.must(errors.Join(err, log.Chmod(0o644), log.Close()))
		s, cat := w.serveAsking(), "cat "+log.Name()
		s.prints(args{"command": cat, "access": args{"read": []string{log.Name()}}}, "boom\n", "once")
		r, _ := s.answering(args{"command": cat})
		w.says(r.text, `access: {"read":["`+log.Name())
		s.prints(args{"command": cat, "access": args{"read": []string{log.Name()}}}, "boom\n", "once")
		history, _ := w.sinkguard("log")
		w.says(history, "access: read "+log.Name())
	})
}

func TestTheHomeDirectoryIsNotOffered(t *testing.T) {
	inTiers(t, "landlock", func(w *world) {
		r, _ := w.serveAsking().answering(args{"command": "ls ~"})
		w.says(r.text, "Name the file")
		w.lacks(r.text, "access:")
	})
}

func TestAlwaysKeepsAccessForTheWorkspace(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("../notes/a.txt", "pear\n")
		w.write("../other/.keep", "")
		s := w.serve("ask: [date]")
		call := args{"command": "cat ../notes/a.txt", "access": args{"read": []string{"~/notes"}}}
		w.approve(s.call("execute_command", call), "--always")
		s.ok("cat ../notes/a.txt", "pear\n")
		w.approve(s.refuses("date +a", "APPROVAL_REQUIRED"), "--always")
		s.ok("date +b", "b\n")
		w.serve("ask: [date]").ok("date +c; cat ../notes/a.txt", "c\npear\n")
		if s.run("touch ../notes/b"); w.read("../notes/b") != "(missing)" {
			w.Error("a grant to read let a command write")
		}
		w.root = w.home + "/other"
		if r := w.serve().run("cat ../notes/a.txt"); strings.Contains(r.text, "pear") {
			w.Error("the grant holds in another workspace")
		}
	})
}

func TestADeniedPathIsInActivityAndCanBeGranted(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../notes/a.txt", "pear\n")
		s := w.serve()
		for script, want := range map[string]string{"cat ../notes/a.txt": "pear\n", "touch ../notes/b": ""} {
			s.fails(script)
			activity, _ := w.sinkguard("activity", "--json")
			var latest struct{ ID, Verdict, Why string }
			for line := range strings.Lines(activity) {
				w.must(json.Unmarshal([]byte(line), &latest))
			}
			w.says(latest.Verdict+latest.Why, "deny_access", w.home+"/notes/")
			kept, _ := w.sinkguard("approve", "--always", latest.ID)
			s.ok(script, want)
			w.sinkguard("approve", "--drop", kept[strings.LastIndex(kept, " ")+1:])
		}
	})
}

func TestNoAccessReachesTheState(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../notes/a.txt", "pear\n")
		w.host("ln -s ~/.local/state/sinkguard link")
		s := w.serveAsking("hide: [private]")
		s.prints(args{"command": "true"}, "")
		for key, paths := range map[string][]string{
			"read":  {"~/.local/state/sinkguard", "link/audit.jsonl", "private/x", "~/*", "~/none"},
			"write": {"link", "~/.local", "~", "/", "~/.config/sinkguard/config.yaml", "~/.config", "$HOME/notes"},
		} {
			for _, path := range paths {
				if r, _ := s.answering(args{"command": "true", "access": args{key: []string{path}}}); !r.isError {
					w.Errorf("%s %s is not refused", key, path)
				}
			}
		}
		for _, access := range []any{args{"hosts": []string{"*"}}, args{"ports": []int{0}}, args{"network": true}, 1} {
			if r, _ := s.answering(args{"command": "true", "access": access}); r.refusal.Reason != "DISALLOWED_ARG" {
				w.Errorf("%v: %s", access, r.text)
			}
		}
		script := "cat ~/notes/a.txt; cat ~/.local/state/sinkguard/audit.jsonl 2>/dev/null | wc -c"
		w.says(s.prints(args{"command": script, "access": args{"read": []string{"~"}}}, "pear\n0\n", "once"), "ssh keys")
	})
}

func (w *world) startAgent() {
	agent := w.command(testkit.Require(w, "ssh-agent"), "-D", "-a", w.home+"/agent")
	w.must(agent.Start())
	w.Cleanup(func() { _ = agent.Process.Kill(); _ = agent.Wait() })
	w.eventually("the agent listens", func() bool { _, err := os.Stat(w.home + "/agent"); return err == nil })
	w.env = append(w.env, "SSH_AUTH_SOCK="+w.home+"/agent")
}

func TestSigningAsksForTheAgent(t *testing.T) {
	asUser(t, func(w *world) {
		w.startAgent()
		w.host(`mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id; ssh-add -q ~/.ssh/id; git init -q
			git config --global gpg.format ssh; git config --global commit.gpgsign true
			git config --global user.signingkey ~/.ssh/id.pub`)
		s := w.serveAsking("allow: [ssh-add]")
		const commit = "git commit -q --allow-empty -m signed"
		denied, _ := s.answering(args{"command": commit})
		call := args{"command": commit + "; cat ~/.ssh/id 2>/dev/null | wc -c", "access": w.advised(denied)}
		w.says(s.prints(call, "0\n", "once"), "ssh agent")
		w.says(w.host("git cat-file commit HEAD"), "BEGIN SSH SIGNATURE")
		s.fails(commit)
		s.fails("SSH_AUTH_SOCK=~/agent ssh-add -l")
		w.says(s.prints(args{"command": "ssh-add -l | wc -l; git push 2>/dev/null; true"}, "1\n", "once"), "ssh agent")
	})
}

func TestAMissingProgramAsksNobody(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		s := w.serveAsking()
		r, _ := s.answering(args{"command": "apply_patch <<'EOF'\n*** Begin Patch\nEOF"})
		if w.says(r.text, "apply_patch: command not found", "edit_file"); r.isError || r.ExitCode != 127 {
			w.Errorf("got %s", r.text)
		}
		s.prints(args{"command": "frobnicate 2>/dev/null || echo $?"}, "127\n")
	})
}

// With no sandbox a changed PATH asks, so one that is back at its first value must not count as changed.
func TestARestoredVariableAsksNobody(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		s := w.serveAsking()
		s.prints(args{"command": "export OLD=$PATH PATH=$PWD:$PATH"}, "", "once")
		s.prints(args{"command": "PATH=$OLD"}, "", "once")
		s.prints(args{"command": "cat /dev/null"}, "")
	})
}

func TestAKeptFunctionGetsRoundNoRule(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("../bin/demo", "#!/bin/sh\n: > marker\n")
		s := w.serveAsking("ask: [demo]")
		s.prints(args{"command": "ls() { demo; }"}, "", "once")
		if r, _ := s.answering(args{"command": "ls"}, "no"); !r.isError || w.read("marker") != "(missing)" {
			w.Errorf("it ran unasked: %s", r.text)
		}
		s.prints(args{"command": "ls"}, "", "once")
		w.wantFile("marker", "")
	})
}

func TestProcIsNeitherOfferedNorGranted(t *testing.T) {
	asUser(t, func(w *world) {
		s := w.serveAsking()
		w.lacks(s.fails(python(`open("/proc/self/mem", "w")`)).text, "access")
		r := s.call("execute_command", args{"command": "true", "access": args{"write": []string{"/proc/self/mem"}}})
		w.says(r.text, "no call can be given")
	})
}

func TestALinkInAGrantsPlaceGrantsNothing(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("mkdir ~/private ~/out ~/out/logs data; echo mine > ~/private/note")
		grants := []string{"read: [data]", "write: [~/out, ~/out/logs]"}
		w.serve(grants...).ok(`rmdir data ~/out/logs; p=~/private; ln -s "$p" data; ln -s "$p" ~/out/logs`, "")
		s := w.serve(grants...)
		s.fails(python(`open("data/note")`))
		s.run(python(`open("` + w.home + `/out/logs/marker", "w")`))
		w.lacks(w.host("ls ~/private"), "marker")
		s.ok("touch ~/out/more", "")
		w.write(".env", "KEY=plum\n")
		s.ok("ln -s .env docs", "")
		w.serve("read: [docs]").ok(python(`print(len(open("." + "env").read()))`), "0\n")
		w.serve("read: [~/private]").ok("cat data/note", "mine\n")
	})
}
