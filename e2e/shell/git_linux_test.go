package shell

import (
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestGitLFSInAReadingCall(t *testing.T) {
	testkit.Require(t, "git-lfs")
	asUser(t, func(w *world) {
		w.host(`git init -q; git lfs install; git lfs track '*.bin'; echo one | tee a.bin b.bin; git add .; git commit -qm one
			touch -d yesterday a.bin; echo two > b.bin`)
		for _, profile := range []string{"readonly", "workspace"} {
			w.serve("profile: "+profile).ok("git status -s; git diff --name-only", " M b.bin\nb.bin\n")
		}
		s := w.serve()
		s.ok("git commit -qam two", "")
		s.ok("git status -s; git cat-file --filters HEAD~:b.bin", "one\n")
		w.says(w.host("git lfs fsck; rm b.bin; git checkout b.bin; cat b.bin"), "OK", "two")
	})
}

func TestRootInsideAMonorepo(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q; mkdir -p apps/web apps/api; echo 1 | tee apps/web/a apps/api/b; echo save-exact=true > .npmrc
			git add .; git commit -qm one; git switch -qc topic; echo 2 | tee apps/web/a apps/api/b; git commit -qam two
			git switch -q main; touch -d yesterday .npmrc apps/api/b; echo KEY=hunter2 > apps/api/.env`)
		w.configure()
		w.root = w.path("apps/web")
		s := w.start(w.command(testkit.Binary(w), "serve"))
		s.ok("echo 3 > a; echo new > c", "")
		s.ok("git status -s; git diff --name-only", " M a\n?? c\napps/web/a\n")
		s.ok("git add -A && git commit -qm three && git show --format= --name-only", "apps/web/a\napps/web/c\n")
		s.ok("grep -rs hunter2 .. | wc -l", "0\n")
		s.refuses("echo x > ../api/b", "OUTSIDE_WORKSPACE")
		for _, path := range []string{"../api/b", "../../new", "../../.git/config", "../../.git/hooks/pre-commit"} {
			before := w.read(path)
			s.fails(python(`open("` + path + `", "a").write("x")`))
			w.wantFile(path, before)
		}
		s.refuses("git switch topic; git commit -qam x", "OUTSIDE_WORKSPACE")
		s.refuses("git rebase topic", "OUTSIDE_WORKSPACE")
		got := w.host("git status -sb -uno; cat a c ../api/b; ls ../../.git | grep -cE 'lock|rebase' || true")
		if got != "## main\n3\nnew\n1\n0\n" {
			w.Errorf("the refused switch left:\n%s", got)
		}
	})
}

func TestAStoppedGitCommandLosesNoDependencies(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q; printf '.env\nnode_modules\n' > .gitignore; git add .; git commit -qm one
			mkdir node_modules web; echo kept > node_modules/a; echo A=1 | tee .env web/.env`)
		s := w.serve("read: [.env, web/.env]")
		w.says(s.refuses("git clean -fdx", "PROTECTED_PATH").text, "all that it had changed")
		w.wantFile("node_modules/a", "kept\n")

		// Here git meets the file only after it has removed the dependencies.
		w.host("rm .env")
		w.says(s.refuses("git stash --all", "PROTECTED_PATH").text, "its stash may hold the only copy")
		w.says(w.host("git show stash^3:node_modules/a"), "kept")
	})
}

func TestANewRepositoryIsOneQuestion(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q ../seed; cd ../seed; git commit -q --allow-empty -m one; tar cf ../project/seed.tar .`)
		w.serveAsking().prints(args{"command": "tar xf seed.tar && git log --format=%s"}, "one\n", "once")
	})
}

func TestADenyRuleLeavesGitsOwnStepsAlone(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q; echo 1 > a; git add .; git commit -qm one; echo 2 > a
			git config alias.wipe 'reset --hard'; printf 'all:\n\tgit reset --hard\n' > Makefile`)
		s := w.serve("deny: [git reset --hard]", "allow: [git wipe]")
		s.ok("git stash -q; cat a; git stash pop -q; git worktree add -q other; cat a other/a", "1\n2\n1\n")
		for _, script := range []string{"make", "git rebase --autostash -x make --root; git rebase --abort"} {
			w.says(s.run(script).text, "`git reset --hard` denies")
		}
		w.wantFile("a", "2\n")
	})
}

func TestTrackedFilesAreKeptInAnyDirectory(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git init -q; mkdir -p src/venv; echo 1 > src/venv/a; git add .; git commit -qm one
			echo mine > src/venv/a; touch src/venv/untracked`)
		s := w.serve()
		for _, script := range []string{"git checkout -q -- src", "git rm -qrf src"} {
			s.ok(script, "")
			w.sinkguard("undo")
			w.wantFile("src/venv/a", "mine\n")
		}
	})
}

func TestAWorkTreeThatCommandsCannotSeeIsNotPruned(t *testing.T) {
	asUser(t, func(w *world) {
		far := testkit.TempDir(w)
		testkit.Give(w, far)
		w.host(`git init -q; git commit -q --allow-empty -m one
			for dir in ` + far + `/far ../near private/hidden ../gone; do
				git worktree add -q $dir; echo staged > $dir/a; git -C $dir add a
			done
			rm -r ../gone; touch -d '1 year ago' .git/worktrees/*/*`)
		s := w.serve("hide: [private]")
		if r := s.ok("git gc -q", ""); r.Stderr != "" {
			w.Errorf("git gc says %s", r.Stderr)
		}
		if r := s.run("git worktree prune"); w.tier == "namespaces" {
			w.says(r.text, far+"/far` exists")
		}
		s.ok("git worktree lock ../near && git worktree unlock ../near", "")
		s.run("git worktree remove --force " + far + "/far; git worktree remove --force ../near")
		s.ok(`git worktree add -q $TMPDIR/a; git worktree add -q b; git worktree remove b; rm -r $TMPDIR/a`, "")
		s.ok("git worktree prune 2>/dev/null; ls .git/worktrees", "far\nhidden\nnear\n")
		for _, dir := range []string{far + "/far", "../near", "private/hidden"} {
			w.says(w.host("git -C "+dir+" show :a"), "staged")
		}
	})
}

func TestWorkInAnotherWorkTreeBlocksNoUndo(t *testing.T) {
	const commit = "git commit -q --allow-empty -m mine"
	for name, setup := range map[string]string{
		"main":   "git init -q; " + commit + "; git worktree add -q ../other",
		"linked": "git init -q ../other; cd ../other; " + commit + "; git worktree add -q ../project",
	} {
		t.Run(name, func(t *testing.T) {
			w := best(t)
			w.host(setup)
			s := w.serve()
			for _, work := range []string{
				commit, "git switch -qc topic; " + commit, "git switch -q --detach; " + commit,
				"echo 1 > b; git add b; git stash -q; git tag v1", "git worktree add -q ../third",
			} {
				s.ok("echo 1 > a; git add a; git commit -qm model", "")
				theirs := w.host("cd ../other; " + work + "; git rev-parse HEAD")
				if out, status := w.sinkguard("undo"); status != 0 {
					w.Fatalf("after %s: %s", work, out)
				}
				w.lacks(w.host("git log --format=%s; git status -s"), "model", " a\n")
				w.says(w.host("git -C ../other rev-parse HEAD"), theirs)
			}
			// These do rest on what the call did.
			for script, work := range map[string]string{
				"git branch made": "git -C ../other switch -q made",
				"git tag made2":   commit,
				"git branch --show-current > was; git switch -qc next": "git -C ../other switch -q $(cat was)",
			} {
				s.ok(script, "")
				w.host(work)
				out, _ := w.sinkguard("undo")
				w.says(out, "git has moved on")
			}
		})
	}
}
