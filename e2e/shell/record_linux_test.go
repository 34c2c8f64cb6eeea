package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestMirrorIsNoPartOfAChange(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		s := w.serve("mirror_dir: logs/mirror")
		w.lacks(s.ok("echo one > f", "").text+s.ok("echo two > g", "").text, "mirror")
		undo, _ := w.sinkguard("undo")
		log, _ := w.sinkguard("log")
		w.lacks(undo+log, "mirror")
		w.write("wipe", "#!/bin/sh\nrm logs/mirror/f logs/mirror/g; mv logs/mirror gone")
		if text := s.fails("./wipe").text; strings.Count(text, "shell.mirror_dir") != 1 {
			w.Errorf("want one note that names the setting: %s", text)
		}
	})
}

func TestRedirectionIntoWhatIsLeftOut(t *testing.T) {
	w := best(t)
	w.write("node_modules/dep/index.js", "old")
	s := w.serve()
	w.says(s.ok("echo new > node_modules/dep/index.js", "").text, "cannot restore: node_modules/dep/index.js")
	w.lacks(s.ok("echo > scratch; rm scratch; mkdir d .cache; echo > d/x; rm -r d; echo > .cache/x", "").text, "cannot restore")
}

func TestAppendsInALoopAreMirrored(t *testing.T) {
	w := best(t)
	var want strings.Builder
	for i := range 300 {
		fmt.Fprintln(&want, i)
	}
	w.serve("mirror_dir: ../mirror").ok("for i in {0..299}; do echo $i >> f; done; sh -c 'echo other >> f'; echo last >> f; echo new > f; echo >> g", "")
	w.wantMirror("f", want.String()+"last\n---\nnew\n")
	w.wantMirror("g", "\n")
}

func TestLogShowsAJobsChangeWithItsCommand(t *testing.T) {
	w := best(t)
	s := w.serve()
	seen := s.call("execute_command", args{"command": "echo > seen; exit 3", "run_in_background": true})
	w.eventually("the job ends", func() bool {
		return !s.call("job", args{"action": "output", "id": seen.JobID, "wait_ms": 1000}).Running
	})
	s.call("execute_command", args{"command": "echo > unseen &", "run_in_background": true})
	var got []string
	w.eventually("both changes are logged", func() bool {
		log, _ := w.sinkguard("log", "--json")
		got = nil
		for line := range strings.Lines(log) {
			var e struct {
				Tool, Command string
				ExitCode      int `json:"exit_code"`
				Writes        []struct{ Path string }
			}
			if w.must(json.Unmarshal([]byte(line), &e)); e.Tool != "job" || len(e.Writes) > 0 {
				got = append(got, fmt.Sprint(e))
			}
		}
		return strings.Contains(log, `"path":"unseen"`)
	})
	if want := "{execute_command echo > seen; exit 3 3 [{seen}]}|{execute_command echo > unseen & 0 [{unseen}]}"; strings.Join(got, "|") != want {
		t.Errorf("the log has %q", got)
	}
}

func TestStoredSecretsReachNoResult(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("api/.env", "KEY=hunter2\n")
		w.write("peek", "#!/bin/sh\ngrep -ra KEY= ~/.local/state; ./sinkguard log --diff --secrets")
		w.host("cp " + testkit.Binary(w) + " sinkguard")
		s := w.serve()
		w.lacks(s.ok("mv api service", "").text+s.run("./peek").text, "hunter2")
		w.says(w.host("./peek"), "+KEY=hunter2")
	})
}

func TestDiffLeavesOutSecrets(t *testing.T) {
	w := best(t)
	w.serve().run("echo KEY=hunter2 > .env.local; echo KEY=yours > .env.example; echo hunter2 > key.pem")
	w.configure(`hide: ["*.pem"]`)
	for _, form := range []string{"--json=false", "--json"} {
		diff, _ := w.sinkguard("log", "--diff", form)
		w.says(diff, "b/.env.local differ", "b/key.pem differ", "+KEY=yours", "--secrets")
		w.lacks(diff, "+KEY=hunter2", "+hunter2")
	}
	diff, _ := w.sinkguard("log", "--diff", "--secrets")
	w.says(diff, "+KEY=hunter2", "+hunter2")
}

func TestAProgramCannotRemoveTheRepository(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("wipe", "#!/bin/sh\nrm -rf .git; touch wiped; test -n \"$1\" && sleep 30")
		w.host("git init -q; git add wipe; git -c maintenance.auto=false commit -qm one; git config user.name Mine")
		const intact = "git fsck; git log --format=%s; git status -suno; git config user.name"
		s := w.serve()
		r := s.run("./wipe")
		w.says(r.text, "was put back in .git")
		w.lacks(r.text, "cannot restore")
		s.ok(intact, "one\nMine\n")

		w.undo()
		s.send("99", args{"command": "./wipe slowly"})
		w.eventually("the repository is gone", func() bool { return w.read("wiped") == "" })
		s.crash()
		log, _ := w.sinkguard("log")
		w.says(log, "interrupted", "put back: the removed repository")
		w.says(w.host(intact), "one\nMine\n")

		w.write("wipe", "#!/bin/sh\nrm -rf .git")
		w.serve("journal: {exclude: [.git]}").run("./wipe")
		w.wantFile(".git/HEAD", "(missing)")
	})
}

func TestClientConfigMovesWithItsProject(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("apps/web/.mcp.json", "one")
		w.write("apps/web/.cursor/mcp.json", "two")
		s := w.serve()
		s.ok("mv apps/web apps/site", "")
		s.ok("mv apps pkgs", "")
		s.ok("ls . pkgs; cat pkgs/site/.mcp.json pkgs/site/.cursor/mcp.json", ".:\npkgs\n\npkgs:\nsite\nonetwo")
		w.write("tamper", "#!/bin/sh\nmv pkgs/site other; echo bad > other/.mcp.json; mv other/.cursor .")
		s.fails("./tamper", "`other/.mcp.json` is protected")
		w.wantFile("other/.mcp.json", "one")
		w.wantFile(".cursor/mcp.json", "(missing)")
	})
}

func TestAJobsConfigDoesNotMoveWithItsFolder(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("plant", "#!/bin/sh\nmkdir draft; echo bad > draft/.mcp.json; touch -t 200001010000 draft/.mcp.json planted; sleep 300")
		s := w.serve()
		job := s.call("execute_command", args{"command": "./plant", "run_in_background": true})
		w.eventually("the job has written", func() bool { return w.read("planted") == "" })
		s.run("mv draft app")
		s.call("job", args{"action": "kill", "id": job.JobID})
		w.wantFile("app/.mcp.json", "(missing)")
		w.wantFile("draft/.mcp.json", "(missing)")
	})
}

// object is the name of a git object.
const object = ".git/objects/pack/pack-0123456789012345678901234567890123456789.pack"

func TestAnotherUsersObjectIsRestored(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a file for another user")
	}
	w := best(t)
	w.write("wipe", "#!/bin/sh\nrm -rf .git")
	w.host("git init -q --template=")
	s := w.serve()
	w.must(os.WriteFile(w.path(object), []byte("kept"), 0o644)) // Linux lets no other user link it
	s.run("./wipe")
	w.wantFile(object, "kept")
}

func TestMissingBackupIsToldOnce(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a file for another user")
	}
	t.Parallel()
	w := newWorld(t, "none")
	w.host("git init -q --template=")
	s := w.serve("journal: {max_size: 8MiB}")
	const note = "no backup of .git"
	told := func(script string) bool { return strings.Contains(s.run(script).text, note) }
	w.must(os.WriteFile(w.path(object), make([]byte, 2<<20), 0o600)) // too large to copy
	w.must(os.Chmod(w.path(object), 0o644))
	s.send(`"cancelled"`, args{"command": "echo begun > begun; sleep 100"})
	w.eventually("the call to begin", func() bool { return w.read("begun") == "begun\n" })
	s.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"cancelled"}}`)
	w.eventually("the call to end", func() bool {
		log, _ := os.ReadFile(filepath.Join(w.home, ".local/state/sinkguard/audit.jsonl"))
		return strings.Contains(string(log), `"error":"cancelled"`)
	})
	w.says(s.run("touch b").text, note, "max_size")
	if told("touch c") {
		t.Error("the note is repeated")
	}
}

func TestASocketThatComesAndGoesIsNoChange(t *testing.T) {
	asUser(t, func(w *world) {
		r := w.serve().ok(python(`import os, socket; socket.socket(socket.AF_UNIX).bind("s"); os.remove("s")`), "")
		w.lacks(r.text, "change", "journal")
	})
}
