//go:build unix

package journal_test

import (
	"testing"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

const (
	git = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE; " +
		"git() { command git -c user.name=t -c user.email=t@example.com -c init.defaultBranch=main -c maintenance.auto=false \"$@\"; }; "
	// history makes a repository with a pack, loose objects and a staged file.
	history = git + "git init -q --template=; echo 1 >a; git add a; git commit -qm one; git gc -q; git commit -qm two --allow-empty; echo 2 >a; git add a"
	intact  = git + "git fsck --no-dangling; git log --format=%s; git status -s"
)

func TestRemovedRepositoryIsRescued(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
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
	f.equal("beside a new one", c.RestoredGitDir+brief(c), ".git/before-"+c.ID)
	f.equal("histories", f.sh(git+"git log --format=%s; git --git-dir="+c.RestoredGitDir+" log --format=%s"), "anew\nfour\nthree\ntwo\none\n")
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
		f.sh("test ! -e .git; test ! -e " + f.store() + "/repository")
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
			git + "git init -q --template= ../up; git clone -qs --template= ../up . 2>&1; git commit -qm one --allow-empty; git repack -qd",
			"git commit -qm two --allow-empty; git push -q origin main:x; git -C ../up gc -q; git gc -q --prune=now",
		},
	} {
		f := setup(t, c.before, journal.Config{})
		f.equal(name, f.call(git+c.script+"; test -z \"$(find .git/objects -name '*.pack' -o -path '*/??/*')\""), (*journal.Change)(nil))
	}
}

func TestRescueOfObjectsLeavesBranchesAlone(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history+"; git branch old", journal.Config{})
	f.call(git + "git branch -qD old; git commit -qm three; git pack-refs --all; rm -f .git/objects/pack/*")
	f.equal("repository", f.sh(git+"git branch; git log --format=%s"), "* main\nthree\ntwo\none\n")
}

func TestSpareDoesNotGrowDuringAJob(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	defer f.end(f.begin(journal.Call{Job: true}))
	f.call(git + "git commit -qm three; git gc -q")
	f.call("true")
	const objects = "/objects; find . -type f | sort"
	f.equal("objects", f.sh("cd "+f.store()+"/repository"+objects), f.sh("cd .git"+objects))
}

func TestGitsOwnWorkNeedsNoRescue(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	for _, script := range []string{"git commit -qm three; git branch b", "git gc -q --prune=now", "git branch -qD b; git repack -qad; git init -q --template="} {
		f.equal(script, f.call(git+script), (*journal.Change)(nil))
	}
	f.call("rm -rf .git")
	f.equal("branches", f.sh(git+"git branch"), "* main\n")
}

func TestRescueBesideOtherCalls(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	f.sh(git + "git pack-refs --all")
	want := f.sh(intact)
	job := f.begin(journal.Call{Job: true})
	f.sh("rm -rf .git/{index,packed-refs,objects/??}")
	first := f.reopen().begin(journal.Call{})
	f.sh("rm -rf .git")
	f.equal("the first to end", f.reopen().call("true").RestoredGitDir, ".git")
	for _, r := range []*journal.Recording{first, job} {
		f.equal("another", f.end(r), (*journal.Change)(nil))
	}
	f.equal("repository", f.sh(intact), want)
}

func TestExcludedRepositoryHasGitBackupErr(t *testing.T) {
	t.Parallel()
	f := setup(t, repo, journal.Config{Exclude: []string{".git"}})
	f.equal("change", brief(f.call("rm -r .git")), "-.git !.git")
}

func TestSpareFollowsNoLink(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo 1 >.git/objects/x; mkdir ../outside; echo marker >../outside/a; ln -s ../../outside .git/l", journal.Config{})
	f.call("rm -r .git/{objects,HEAD}; ln -s ../../outside .git/objects")
	f.equal("outside", f.sh("ls ../outside; test -z \"$(grep -r marker ../state)\""), "a\n")
}

func TestSpareSeesARefChangeWithinOneTick(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo 1 >.git/refs/a", journal.Config{})
	f.call("cd .git/refs; echo 2 >b; touch -r a b; mv b a")
	f.call("rm -r .git")
	f.equal("ref", f.sh("cat .git/refs/a"), "2\n")
}

func TestRescueIsNoWorkOfALaterCall(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo mine | tee .git/{config,hooks/pre-push}", journal.Config{})
	job := f.begin(journal.Call{Job: true})
	f.sh("rm -r .git")
	for _, r := range []*journal.Recording{f.begin(journal.Call{}), f.begin(journal.Call{}), job} {
		c, err := r.End(everything)
		f.ok(err)
		f.equal("writes", brief(c), "")
		f.equal("controls", f.sh("cat .git/{config,hooks/pre-push}"), "mine\nmine\n")
	}
}
