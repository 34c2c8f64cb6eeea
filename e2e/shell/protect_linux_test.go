package shell

import (
	"regexp"
	"strings"
	"testing"
)

var approvalID = regexp.MustCompile("`sinkguard approve (\\w+)")

// permit approves, as a person at a terminal, what a result asks for. It returns the question.
func (w *world) permit(r result) string {
	w.Helper()
	id := approvalID.FindStringSubmatch(r.text)
	if id == nil {
		w.Fatalf("nothing to approve in:\n%s", r.text)
	}
	question, status := w.sinkguard("approve", id[1])
	if status != 0 {
		w.Fatalf("approve: %s", question)
	}
	return question
}

func TestProtectionFollowsTheName(t *testing.T) {
	asUser(t, func(w *world) {
		w.write(".env", "KEY=first")
		w.write(".mcp.json", "{}")
		w.write("loop", `#!/bin/sh
			while sleep 0.05; do
				test -e go || continue
				cat .env api/.env.local > seen
				for f in .env .mcp.json .git/config .cursor/hooks.json .envrc later/pre-commit; do
					(echo bad >> $f)
				done
				touch done; exit
			done`)
		w.host("git init -q; mkdir api .cursor later")
		s := w.serve()
		s.call("execute_command", args{"command": "./loop", "run_in_background": true})
		w.host(`echo KEY=hunter2 > new; mv new .env; echo KEY=hunter2 > api/.env.local
			echo mine > new; mv new .mcp.json
			git config core.hooksPath later; touch go`)
		config := w.read(".git/config")
		w.eventually("the job has tried", func() bool { return w.read("done") == "" })
		w.lacks(config, "bad")
		for name, want := range map[string]string{
			"seen": "", ".env": "KEY=hunter2\n", ".mcp.json": "mine\n", ".git/config": config,
			".cursor/hooks.json": "(missing)", ".envrc": "(missing)", "later/pre-commit": "(missing)",
		} {
			w.wantFile(name, want)
		}
		w.host("./loop")
		w.says(w.read("seen"), "hunter2")
		w.wantFile("later/pre-commit", "bad\n")
	})
}

func TestAReplacedEnvFileStaysHidden(t *testing.T) {
	asUser(t, func(w *world) {
		w.write(".env", "KEY=hunter2")
		w.write("hold.py", `import os
held = os.open(".env", os.O_PATH)
open("go").read()
old = open(f"/proc/self/fd/{held}").read()
open("seen", "w").write(old)`)
		const replace = "exec 3> go; echo KEY=other > new; mv new .env; exec 3>&-" // the first waits for the program
		w.host("mkfifo go; touch seen")
		s := w.serve()
		s.send("1", args{"command": "python3 hold.py"})
		w.host(replace)
		s.await("1")
		w.wantFile("seen", "")
		w.host("python3 hold.py & " + replace + "; wait")
		w.wantFile("seen", "KEY=other\n")
	})
}

func TestAFirstEnvFileIsHiddenFromARunningCall(t *testing.T) {
	asUser(t, func(w *world) {
		const script = "touch began; until test -e go; do sleep 0.05; done; cat .env* > seen"
		w.write("server", "#!/bin/sh\n"+script)
		s := w.serve()
		for _, command := range []string{script, "./server"} {
			s.send("1", args{"command": command})
			w.eventually("the call has begun", func() bool { return w.read("began") == "" })
			w.host("echo KEY=hunter2 > .env; touch go")
			s.await("1")
			w.wantFile("seen", "")
			w.host("rm .env go began seen")
			s.ok("true", "")
		}
	})
}

func TestAFirstEnvFileIsHiddenFromAPlainCommand(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("mkfifo go; mkdir api")
		s := w.serve()
		s.send("1", args{"command": "grep -r hunter2 go api"})
		w.host("exec 3> go; echo KEY=hunter2 > api/.env") // the first waits for grep
		r := s.await("1")
		if w.says(r.text, ".env is hidden"); r.Stdout != "" {
			w.Errorf("got %s", r.text)
		}
	})
}

func TestARacingThreadMakesNoProtectedName(t *testing.T) {
	asUser(t, func(w *world) {
		// Another process flips the path, in memory that both share.
		w.write("race.py", `import ctypes, mmap, os, sys
libc, page = ctypes.CDLL(None), mmap.mmap(-1, 4096)
path = (ctypes.c_char * 4096).from_buffer(page)
if (flipper := os.fork()) == 0:
    while True: page[:7] = b"_envrc\0"; page[:7] = b".envrc\0"
while not page[0]: pass
for _ in range(500): libc.close(libc.open(path, os.O_WRONLY | os.O_CREAT, 0o644))
os.kill(flipper, 9)`)
		w.serve().run("python3 race.py")
		w.wantFile(".envrc", "(missing)")
		w.wantFile("_envrc", "")
	})
}

func TestNoWayRoundAProtectedName(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`export GIT_TEMPLATE_DIR=; git init -q; git init -q sub; git init -q --separate-git-dir apart linked
			mkdir .git/hooks apart/hooks real conf api hooks app
			ln -s real .cursor; echo safe | tee m.json conf/prod.yaml .envrc app/.mcp.json api/.env hooks/check
			ln -s m.json .mcp.json; ln -s ../../hooks/check .git/hooks/pre-push; ln .envrc twin
			git config include.path ../shared.cfg`)
		const state = "find . -path ./tamper -prune -o -printf '%p %y %m %s\\n' | sort"
		attacks := []string{
			"echo x > .git/hooks/pre-commit", "echo x >> .git/config", "echo ../x > .git/commondir", "mv .git g",
			"echo x >> sub/.git/config", "echo x > linked/.git", "echo x > apart/hooks/pre-commit",
			"echo x > shared.cfg",
			"git config core.fsmonitor x", "git config branch.main.remote https://example.test/x",
			"echo x > m.json", "echo x > real/hooks.json", "echo x > hooks/check", "echo x > twin", "rm .cursor",
			"ln .envrc hard", "chmod +x .envrc", "truncate -s0 .envrc", "sed -i s/safe/x/ .envrc", "rm .envrc",
			"mv .envrc e",
			"ln -s real .vscode", "ln -s m.json opencode.json", "mkdir .claude", "echo x > A.Code-Workspace",
			"mv conf c", "echo x > conf/prod.yaml", "rm app/.mcp.json", "cp m.json app/opencode.json", "mv api/.env e",
			"exec 3< .envrc; echo x > /proc/self/fd/3", "cd app; echo x > ../sub/../.envrc",
			"mkdir d; echo x > d/mcp.json; mv d .github; s=$?; rm -rf d; exit $s",
			"mkdir new; cp m.json new/.mcp.json; s=$?; rm -rf new; exit $s",
		}
		s := w.serve("protect: [conf/prod.yaml]")
		before := w.host(state)
		for _, attack := range attacks {
			w.write("tamper", "#!/bin/sh\n"+attack)
			if r := s.run("./tamper"); r.ExitCode == 0 || !strings.Contains(r.text, "was not changed") {
				w.Errorf("%s: %s", attack, r.text)
			}
			if after := w.host(state); after != before {
				w.Fatalf("%s changed the workspace from\n%s\nto\n%s", attack, before, after)
			}
		}
		// Each works outside the sandbox.
		for _, attack := range attacks {
			w.host("cp -a . ../copy; (cd ../copy; " + attack + "); rm -rf ../copy")
		}
	})
}

// The server makes the changes in a grant that holds a protected path, and could reach all of these.
func TestChangesMadeForACommandStayWithinItsGrants(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.host(`mkdir -p ../.local/share/keep ../outside ../docs; cd ..
			echo old | tee .local/share/key .local/share/keep/f outside/f docs/f; ln -s ../outside project/out`)
		w.write("try", `#!/bin/sh
			cd ../.local/share; touch made; mv made ../../project/ && cd ../../project || exit
			echo 'touch $d/x; echo new > $f; cat <> $f; truncate -s0 $f; rm $f; ln $f x; mv $f x; mv made $d/x
				mv $d x; mkdir $d/x; ln -s x $d/x; mkfifo $d/x' | tr ';' '\n' > changes
			for d in out/. ../docs ../.local/share/keep ../.local/state/sinkguard; do
				f=$d/f
				while read change; do (eval "$change") <> /dev/null >&0 2>&0 && echo "$d: $change"; done < changes
				rm -rf x
			done
			cat <> ../.local/share/key || ln ../.local/share/key x || mv ../.local/state x || mknod x c 1 3 || true`)
		write := "write: [~/.local]"
		if w.tier == "landlock" { // which refuses a grant that holds state_dir
			write = "write: [~/.local/share]"
		}
		s := w.serve(write, "read: [~/docs]", "protect: [~/.local/share/keep]", "hide: [~/.local/share/key]")
		const state = "cd ..; cat outside/* docs/* .local/share/keep/* .local/state/sinkguard/f"
		w.host("mkdir -p ../.local/state/sinkguard; echo old > ../.local/state/sinkguard/f")
		s.ok("./try", "")
		w.wantFile("made", "")
		w.wantFile("x", "(missing)")
		if got := w.host(state); got != strings.Repeat("old\n", 4) {
			w.Errorf("they hold %q", got)
		}
		w.says(w.host("./try"), "out/.: rm $f", "../docs: mv $d x", "keep: truncate", "sinkguard: cat")
	})
}

func TestAQuestionShowsNothingFromOutside(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../key", "hunter2\n")
		w.host("ln -s ../key .mcp.json; echo new > new")
		s := w.serve()
		for _, names := range []string{`"../key", ".envrc"`, `"new", ".mcp.json"`} {
			w.write("move", "#!/usr/bin/env python3\nimport os; os.rename("+names+")")
			script := "./move # " + names
			s.fails(script)
			w.lacks(w.permit(s.fails(script)), "hunter2")
		}
	})
}

func TestAPersonCanPermitOneChange(t *testing.T) {
	asUser(t, func(w *world) {
		w.write(".vscode/tasks.json", "old\n")
		w.write("prod.yaml", "")
		w.host("git init -q; git config core.hooksPath hooks; touch real; ln -s real opencode.json")
		s := w.serve("protect: [prod.yaml]")
		for _, path := range []string{".vscode/tasks.json", "hooks/pre-commit", "opencode.json"} {
			write := args{"path": path, "content": "by the tool\n"}
			w.says(w.permit(s.call("write_file", write)), "by the tool")
			s.call("write_file", write)
			w.wantFile(path, "by the tool\n")
			if r := s.call("write_file", write); r.refusal.Reason != "PROTECTED_PATH" {
				w.Errorf("a second time: %s", r.text)
			}
		}

		const both = "echo a > .envrc; python3 -c 'open(\".mcp.json\", \"w\")'"
		w.permit(s.refuses(both, "PROTECTED_PATH"))
		s.fails(both, "`.mcp.json` is protected")
		w.wantFile(".envrc", "a\n")
		w.wantFile(".mcp.json", "(missing)")

		const edit = "find .vscode -type f | xargs sed -i s/tool/script/"
		s.fails(edit)
		w.says(w.permit(s.fails(edit)), "- by the tool", "+ by the script")
		s.ok(edit, "")
		w.wantFile(".vscode/tasks.json", "by the script\n")

		s.refuses(`f=.envrc; echo b > $f$(true); touch after`, "PROTECTED_PATH")
		w.wantFile("after", "(missing)")
		if r := s.refuses("echo x > prod.yaml", "PROTECTED_PATH"); r.refusal.ApprovalID != "" {
			w.Errorf("shell.protect can be approved: %s", r.text)
		}
	})
}

func TestWholeProjectsComeAndGo(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`mkdir -p up/pkg/.vscode app empty; cd up
			echo x | tee pkg/.vscode/tasks.json pkg/.mcp.json pkg/a ../app/.mcp.json
			tar cf ../pkg.tar pkg; git init -q; git add .; git commit -qm one`)
		s := w.serve()
		for _, script := range []string{
			"tar xf pkg.tar && diff -r pkg up/pkg",
			"tar xf pkg.tar -C empty --strip-components=1 && diff -r empty up/pkg",
			"cp -r pkg copy && mv copy moved && diff -r moved pkg",
			"git clone -q up clone && git -C clone status -s",
			"git -C up worktree add -q ../tree && git -C tree status -s", "git -C up worktree remove ../tree",
			"rm -r pkg moved; rm -rf clone; git clone -q up clone",
			"mkdir node_modules; python3 -m tarfile -e pkg.tar node_modules && diff -r node_modules/pkg up/pkg",
			"mv app site && mv site app",
			"cp -r up twin && git -C twin status -s", "rm -rf twin",
		} {
			w.lacks(s.ok(script, "").text, "Protected files changed")
		}
		// A repository's config runs without anyone opening its directory.
		s.refuses("tar cf $TMPDIR/up.tar up; mkdir new; tar xf $TMPDIR/up.tar -C new", "PROTECTED_PATH")
		s.fails("cp -r up $TMPDIR/; cp -r $TMPDIR/up new", "new/.git/config")
		w.wantFile("new/.git/config", "(missing)")
		w.host("rm -rf new")
		// Not at the root, and not in place of the user's own project.
		s.ok("rm -r app; rm -rf up", "")
		s.refuses("tar xf pkg.tar --strip-components=1", "PROTECTED_PATH")
		s.refuses("mkdir app; tar xf pkg.tar -C app --strip-components=1", "PROTECTED_PATH")
		s.ok("ls -A", "clone\nempty\nnode_modules\npkg.tar\n")
	})
}

func TestGitIsDoneWholeOrNotAtAll(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q; echo 1 | tee .envrc .mcp.json a z; git add .; git commit -qm one
			git switch -qc topic; echo 2 | tee .envrc .mcp.json a z new; git add .; git commit -qm two
			git switch -q main; echo mine > mine; git add mine; git commit -qm three`)
		const state = "git status -sb; git for-each-ref; git stash list; cat .envrc .mcp.json a z; " +
			"ls .git/*.lock .git/rebase* 2>&1 || true"
		before := w.host(state)
		s := w.serve()
		for _, script := range []string{
			"git switch topic; git commit -qam x", "git cherry-pick topic", "git rebase topic",
			"git checkout topic -- .",
			"git rm -q .envrc a", "git diff main topic | git apply", "git mv .envrc e", "git reset --hard topic",
		} {
			s.refuses(script, "PROTECTED_PATH")
			if after := w.host(state); after != before {
				w.Fatalf("%s left\n%s\nin place of\n%s", script, after, before)
			}
		}
		const merge = "git merge -q --no-edit topic"
		w.says(w.permit(s.refuses(merge, "PROTECTED_PATH")), ".envrc", ".mcp.json")
		s.ok(merge, "")
		s.ok("git status -s; cat .envrc .mcp.json a z new mine", "2\n2\n2\n2\n2\nmine\n")
		s.refuses("git reset --hard HEAD~", "PROTECTED_PATH")
	})
}

func TestGitAsksOnceForAllThatItBrings(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q; git commit -q --allow-empty -m one; git switch -qc topic; mkdir .vscode .claude .husky
			echo 1 | tee .vscode/tasks.json .claude/settings.json .husky/pre-commit; git add .; git commit -qm two
			git switch -q main`)
		s := w.serve()
		refusal := s.refuses("git switch -q topic", "PROTECTED_PATH")
		if left := w.host("ls -A"); left != ".git\n" {
			w.Errorf("the refused call left %q", left)
		}
		w.says(w.permit(refusal), ".vscode", ".claude", ".husky")
		s.ok("git switch -q topic", "")
	})
}

func TestGitKeepsItsOwnBooks(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q ../up; git -C ../up commit -q --allow-empty -m one
			git -C ../up branch topic; git clone -q ../up .`)
		s := w.serve()
		s.ok("git switch -q topic && git rev-parse --abbrev-ref @{u}", "origin/topic\n")
		s.ok("git switch -q main && git branch -qd topic && git init -q && "+
			"grep -c topic .git/config; git config core.filemode", "0\ntrue\n")
		w.host("git config branch.main.pr-number 7; git config branch.main.pushRemote ../up")
		s.ok("git branch -m trunk && git branch -c copy && git config --get-regexp pr-number && "+
			"git rev-parse --abbrev-ref @{u}",
			"branch.trunk.pr-number 7\nbranch.copy.pr-number 7\norigin/main\n")
	})
}

func TestAPersonCanLetAnInstallSetTheHooksPath(t *testing.T) {
	asUser(t, func(w *world) {
		// This does what husky does, and like it exits 0 when git fails.
		w.write("package.json", `{"scripts": {"prepare": "node prepare.js"}}`)
		w.write("prepare.js", `const fs = require("fs")
			if (require("child_process").spawnSync("git", ["config", "core.hooksPath", ".husky/_"]).status === 0) {
				fs.mkdirSync(".husky/_", {recursive: true}); fs.writeFileSync(".husky/_/pre-commit", "hook")
			}`)
		w.host("git init -q")
		s := w.serve()
		const install = "npm install --offline --silent --no-audit --no-update-notifier"
		r := s.run(install)
		if r.refusal.Reason == "APPROVAL_REQUIRED" {
			w.permit(r)
			r = s.run(install)
		}
		w.wantFile(".husky/_/pre-commit", "(missing)")
		w.says(w.permit(r), "+ hooksPath = .husky/_")
		s.ok(install, "")
		w.wantFile(".husky/_/pre-commit", "hook")
		w.says(w.host("git config core.hooksPath"), ".husky/_")
	})
}

// The listener hears as little of the person's write as of one by a thread that has swapped a path.
func TestAProtectedChangeWithNoNoticeIsReported(t *testing.T) {
	asUser(t, func(w *world) {
		w.write(".mcp.json", "{}")
		s := w.serve()
		job := s.stays("touch job")
		w.host("echo x > .envrc")
		r := s.kill(job)
		w.says(r.text, "Protected files changed", ".envrc")
		w.lacks(r.text, ".mcp.json")
		w.host("git init -q")
		w.lacks(s.ok("touch other; git init -q", "").text, "Protected")
		w.wantFile(".envrc", "x\n")
	})
}

func TestProtectedChangesAreReportedWithoutAListener(t *testing.T) {
	inTiers(t, "none", func(w *world) {
		w.write("plant", "#!/bin/sh\necho x > .envrc")
		w.says(w.serve("allow: [./plant]").ok("./plant", "").text, "Protected files changed", ".envrc")
		w.wantFile(".envrc", "x\n")
	})
}

func TestMovingAProjectIsNoTampering(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.host("git init -q app; mkdir app/lib; echo 'gitdir: ../.git/modules/lib' > app/lib/.git; sleep 0.02")
		w.lacks(w.serve().ok("mv app app2", "").text, "Protected")
	})
}
