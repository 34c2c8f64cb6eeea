//go:build unix

package journal_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

const (
	git = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE; " +
		"git() { command git -c user.name=t -c user.email=t@example.com -c init.defaultBranch=main " +
		"-c maintenance.auto=false \"$@\"; }; "
	// history makes a repository with a pack, loose objects and a staged file.
	history = git + "git init -q --template=; echo 1 >a; git add a; git commit -qm one; git gc -q; git commit " +
		"-qm two --allow-empty; echo 2 >a; git add a"
	intact = git + "git fsck --no-dangling; git log --format=%s; git status -s"
)

func TestRemovedRepositoryIsRestored(t *testing.T) {
	t.Parallel()
	bothWays(t, testRemovedRepository)
}

func testRemovedRepository(t *testing.T, watched bool) {
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	f.watched = watched
	const modes = "; find .git/{,refs,objects} -prune -perm 750"
	f.sh("find .git -type d -exec chmod 750 {} +")
	want := f.sh(intact + modes)
	for _, c := range []struct{ script, restored string }{
		{"rm -rf .git", ".git"},
		{"rm -rf .git/*", ".git"},
		{"rm -rf .git/*/", ".git"},
		{"find .git -type f -delete", ".git"},
		{"mv .git ../moved", ".git"},
		{"rm -r .git/refs", ".git/refs"},
		{"rm -rf .git/objects", ".git/objects"},
		{"rm -rf .git/objects/*", ".git/objects"},
		{"rm -f .git/objects/pack/*", ".git/objects"},
	} {
		change := f.call(c.script)
		f.equal(c.script, change.RestoredGitDir+brief(change), c.restored)
		f.equal(c.script, f.sh(intact+modes), want)
	}
	f.equal("folders that are not private", f.sh("find ../state -type d ! -perm 700"), "")

	f.sh(git + "git commit -qm three; git gc -q --prune=now; git commit -qm four --allow-empty")
	c := f.call(git + "rm -rf .git; git init -q --template=; git commit -qm anew --allow-empty")
	f.equal("replaced by a new one", f.sh(git+"git log --format=%s"), "anew\n")
	f.undo(c.ID)
	f.equal("the old one", f.sh(intact), "four\nthree\ntwo\none\n")
}

func TestApprovedRemovalStands(t *testing.T) {
	t.Parallel()
	f := setup(t, repo, journal.Config{})
	job := f.begin(journal.Call{Job: true})
	approved := f.begin(journal.Call{RemovesRepository: true})
	other := f.reopen().begin(journal.Call{})
	f.sh("rm -r .git")
	for _, r := range []*journal.Recording{other, approved, job} {
		f.end(r)
		f.sh("test ! -e .git")
	}
}

func TestRemovalBetweenCallsStands(t *testing.T) {
	t.Parallel()
	f := setup(t, repo, journal.Config{})
	f.call("true")
	f.sh("rm -r .git")
	write := f.begin(journal.Call{Paths: []string{"a"}})
	f.call("true")
	f.end(write)
	f.sh("test ! -e .git")
}

func TestGitMayRemoveItsLastObjects(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	const start = git + "git init -q --template=; echo secret >s; git add s; "
	for name, c := range map[string]struct{ before, script string }{
		"unstaged": {start, "git rm -q --cached s; git prune"},
		"no branch": {
			start + "git commit -qm one; git gc -q",
			"git update-ref -d HEAD; git rm -q --cached s; git reflog expire --expire=now --all; git gc -q --prune=now",
		},
		"borrowed": {
			git + "git init -q --template= ../up; git clone -qs --template= ../up . 2>&1; git commit -qm one " +
				"--allow-empty; git repack -qd",
			"git commit -qm two --allow-empty; git push -q origin main:x; git -C ../up gc -q; git gc -q --prune=now",
		},
	} {
		f := setup(t, c.before, journal.Config{})
		f.equal(name, f.call(git+c.script+"; test -z \"$(find .git/objects -name '*.pack' -o "+
			"-path '*/??/*')\"").RestoredGitDir, "")
	}
}

func TestRestoreOfObjectsLeavesBranchesAlone(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history+"; git branch old", journal.Config{})
	f.call(git + "git branch -qD old; git commit -qm three; git pack-refs --all; rm -f .git/objects/pack/*")
	f.equal("repository", f.sh(git+"git branch; git log --format=%s"), "* main\nthree\ntwo\none\n")
}

func TestBackupDoesNotGrowDuringAJob(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	defer f.end(f.begin(journal.Call{Job: true}))
	f.call(git + "git commit -qm three; git gc -q")
	f.call("true")
	f.equal("objects", f.sh("ls "+f.store()+"/backup/objects | wc -l"),
		f.sh("find .git/objects -type f ! -path '*/info/*' | wc -l"))
}

func TestGitsOwnWorkNeedsNoRestore(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	for _, script := range []string{"git commit -qm three; git branch b", "git gc -q --prune=now",
		"git branch -qD b; git repack -qad; git init -q --template="} {
		f.equal(script, f.call(git+script).RestoredGitDir, "")
	}
	f.call("rm -rf .git")
	f.equal("branches", f.sh(git+"git branch"), "* main\n")
}

func TestRestoreBesideOtherCalls(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	f.sh(git + "git pack-refs --all")
	want := f.sh(intact)
	job := f.begin(journal.Call{Job: true})
	f.sh("rm -rf .git/{index,packed-refs,objects/??}")
	first := f.reopen().begin(journal.Call{})
	f.sh("rm -rf .git")
	f.equal("the first to end", f.end(first).RestoredGitDir, ".git")
	f.equal("the other", f.end(job), (*journal.Change)(nil))
	f.equal("repository", f.sh(intact), want)
}

func TestExcludedRepositoryHasGitBackupErr(t *testing.T) {
	t.Parallel()
	f := setup(t, repo, journal.Config{Exclude: []string{".git"}})
	f.equal("change", brief(f.call("rm -r .git")), "-.git !.git")
}

func TestBackupFollowsNoLink(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo 1 >.git/objects/x; mkdir ../outside; echo marker >../outside/a; ln "+
		"-s ../../outside .git/l", journal.Config{})
	f.call("rm -r .git/{objects,HEAD}; ln -s ../../outside .git/objects")
	f.equal("outside", f.sh("ls ../outside; test -z \"$(grep -r marker ../state)\""), "a\n")
}

func TestBackupSeesARefChangeWithinOneTick(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo 1 >.git/refs/a", journal.Config{})
	f.call("cd .git/refs; echo 2 >b; touch -r a b; mv b a")
	f.call("rm -r .git")
	f.equal("ref", f.sh("cat .git/refs/a"), "2\n")
}

func TestRestoreIsNoWorkOfALaterCall(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo mine | tee .git/{config,hooks/pre-push}", journal.Config{})
	job := f.begin(journal.Call{Job: true})
	f.sh("rm -r .git")
	for _, r := range []*journal.Recording{job, f.begin(journal.Call{}), f.begin(journal.Call{})} {
		c, err := r.End()
		f.ok(err)
		f.equal("writes", brief(c), "")
		f.equal("controls", f.sh("cat .git/{config,hooks/pre-push}"), "mine\nmine\n")
	}
}

func TestGitIsUndone(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	const state = git + "git fsck --no-dangling; git for-each-ref; git stash list; git reflog; git ls-files -s; " +
		"git status -sb; cat a"
	bothWays(t, func(t *testing.T, watched bool) {
		f := setup(t, history+`; git stash -q; git branch packed; git tag t; git pack-refs --all
			git switch -qc only; git commit -qm only --allow-empty; git switch -q main
			echo 3 >a; git add a`, journal.Config{})
		f.watched = watched
		before := f.sh(state)
		for _, script := range []string{
			"git branch -D only packed", "git stash drop", "git stash clear", "git commit --amend " +
				"-qm x", "git reset -q --hard HEAD~",
			"git tag -d t", "git switch -qc new", "git rm -qf a", "git worktree add -q inner only",
			"git branch -D only; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
		} {
			c := f.call(git + script)
			after := f.sh(state + " || true") // that also refreshes the index
			f.equal(script+" left", f.undo(c.ID).Unrestorable, "[]")
			f.equal(script, f.sh(state), before)
			if after == before {
				t.Errorf("%s changed nothing", script)
			}
		}
		f.equal("a refreshed index", f.call(git+"touch a; git status -s"), (*journal.Change)(nil))
	})
}

func TestGitHasMovedOn(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	const prune = "git reflog expire --expire=now --all; git prune --expire=now"
	for _, tt := range []struct {
		call, user string
		forced     bool // --force may revert the git part
	}{
		{"git branch -D only", "git commit -qm mine", true},
		{"git commit -qm x", "git commit -qm mine --allow-empty", false},
		{"git add .", "echo mine >mine; git add mine", false},
		{"git branch -D only", prune, false},
		{"git branch -D only packed", "git branch mine; git pack-refs --all", false},
		{"git init -q new", "git -C new commit -qm mine --allow-empty", false},
	} {
		f := setup(t, history+`; git branch packed; git pack-refs --all; touch b
			git branch only $(git commit-tree -m only HEAD^{tree})`, journal.Config{})
		f.call(git + tt.call)
		f.sh(git + tt.user)
		before := f.state()
		_, err := f.Undo("", false)
		if conflict, ok := errors.AsType[*journal.ConflictError](err); !ok || !conflict.GitMoved {
			t.Fatalf("%v: Undo = %v", tt, err)
		}
		if _, err := f.Undo("", true); (err == nil) != tt.forced || (f.state() != before) != tt.forced {
			t.Errorf("%v: forced Undo = %v", tt, err)
		}
		f.sh(git + "git fsck --no-dangling; git rev-parse main")
	}
}

func TestLinkedWorkTree(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	bothWays(t, func(t *testing.T, watched bool) {
		f := setup(t, "mkdir ../main; cd ../main; "+history+"; git branch old; git worktree add -q ../root",
			journal.Config{})
		f.config.GitDir, f.watched = filepath.Join(filepath.Dir(f.config.Root), "main/.git"), watched
		f = f.reopen()
		before := f.sh(intact + "; git branch")
		c := f.call(git + "git branch -qD old; echo 5 >a; git commit -qam five")
		f.equal("first", c.Git[0].Path, "../main/.git/refs/heads/old")
		f.undo("")
		f.equal("repository", f.sh(intact+"; git branch"), before)
	})
}
