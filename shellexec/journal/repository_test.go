//go:build unix

package journal_test

import (
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/shellexec/journal"
)

const (
	git = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE; " +
		"git() { command git -c user.name=t -c user.email=t@example.com -c init.defaultBranch=main -c maintenance.auto=false \"$@\"; }; "
	// history makes a repository with a pack, loose objects and a staged file.
	history = git + "git init -q --template=; echo 1 >a; git add a; git commit -qm one; git gc -q; git commit -qm two --allow-empty; echo 2 >a; git add a"
	intact  = git + "git fsck --no-dangling; git log --format=%s; git status -s"
)

func everything(journal.Write) bool { return true }

func repositoryOnly(w journal.Write) bool { return w.Path == ".git" }

func (f *fixture) guarded(script string) *journal.Change {
	f.Helper()
	r := f.begin(journal.Call{})
	f.sh(git + script)
	c, err := r.End(repositoryOnly)
	f.ok(err)
	return c
}

func TestRemovedRepositoryIsRescued(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	const modes = "; find .git/{,refs,objects} -prune -perm 750"
	f.sh("find .git -type d -exec chmod 750 {} +")
	want := f.sh(intact + modes)
	for _, script := range []string{
		"rm -rf .git", "rm -rf .git/*", "rm -rf .git/objects", "rm -rf .git/objects/*", "rm -f .git/objects/pack/*",
		"rm -r .git/refs", "find .git -type f -delete", "mv .git ../moved",
	} {
		c := f.guarded(script)
		f.equal(script, c.Rescued+brief(c), ".git")
		f.equal(script, f.sh(intact+modes), want)
	}
	f.equal("folders that are not private", f.sh("find ../state -type d ! -perm 700"), "")

	f.sh(git + "git commit -qm three; git gc -q --prune=now; git commit -qm four --allow-empty")
	c := f.guarded("rm -rf .git; git init -q --template=; git commit -qm anew --allow-empty")
	f.equal("beside a new one", c.Rescued+brief(c), ".git/before-"+c.ID)
	f.equal("histories", f.sh(git+"git log --format=%s; git --git-dir="+c.Rescued+" log --format=%s"), "anew\nfour\nthree\ntwo\none\n")

	f.equal("on purpose", brief(f.call("rm -rf .git")), "-.git !.git")
	f.sh("test ! -e .git; test ! -e " + f.store() + "/repository")
}

func TestGitsOwnWorkNeedsNoRescue(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	for _, script := range []string{"git commit -qm three; git branch b", "git gc -q --prune=now", "git branch -qD b; git repack -qad; git init -q --template="} {
		f.equal(script, f.guarded(script), (*journal.Change)(nil))
	}
	f.guarded("rm -rf .git")
	f.equal("branches", f.sh(git+"git branch"), "* main\n")
}

func TestRescueBesideOtherCalls(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "git")
	f := setup(t, history, journal.Config{})
	want := f.sh(intact)
	job := f.begin(journal.Call{Job: true})
	f.sh("rm -rf .git/objects/??")
	first := f.reopen().begin(journal.Call{})
	f.sh("rm -rf .git")
	f.equal("the first to end", f.reopen().guarded("true").Rescued, ".git")
	for _, r := range []*journal.Recording{first, job} {
		c, err := r.End(everything)
		f.ok(err)
		f.equal("another", c, (*journal.Change)(nil))
	}
	f.equal("repository", f.sh(intact), want)
}

func TestExcludedRepositoryHasNoSpare(t *testing.T) {
	t.Parallel()
	f := setup(t, repo, journal.Config{Exclude: []string{".git"}})
	f.equal("change", brief(f.guarded("rm -r .git")), "-.git !.git")
}

func TestSpareFollowsNoLink(t *testing.T) {
	t.Parallel()
	f := setup(t, repo+"echo 1 >.git/objects/x; mkdir ../outside; echo marker >../outside/a; ln -s ../../outside .git/l", journal.Config{})
	f.guarded("rm -r .git/{objects,HEAD}; ln -s ../../outside .git/objects")
	f.equal("outside", f.sh("ls ../outside; test -z \"$(grep -r marker ../state)\""), "a\n")
}
