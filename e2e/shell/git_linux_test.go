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
