//go:build unix

package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// Real git shows which commands write the config.
func TestGitAsksJustWhenItWouldWriteItsConfig(t *testing.T) {
	testkit.Require(t, "git")
	home := testkit.TempDir(t)
	root := filepath.Join(home, "work")
	run := func(dir, script string) {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
	}
	run(home, `git config --global user.name t; git config --global user.email t@example.com
		git init -q -b main --template= up; cd up; mkdir src; touch src/a notes; git add .; git commit -qm one
		for b in topic fix/one tracked notes; do git branch $b; done
		cd ..; git clone -q --template= up saved; cd saved; git branch -q tracked origin/tracked; git branch own
		git -C ../up branch late; git remote add fork ../up; git fetch -q fork late`)
	p := build(t, Config{Root: root})
	asked := 0
	for _, script := range []string{
		"git switch topic", "git checkout -q fix/one", "git checkout topic --", "git switch late",
		"cd src && git switch topic",
		"git -C src switch topic", "git checkout -b new fork/late", "git switch -c new remotes/fork/late",
		"git branch new fork/late",
		"git switch -c new origin", "git worktree add ../other topic", "git worktree add -b new ../other fork/late",
		"git branch -d tracked", "git branch -D own tracked", "git init -q --shared=group",

		"git switch tracked", "git checkout own", "git checkout -- notes", "git checkout HEAD", "git checkout src/a",
		"git checkout fork/late",
		"git checkout fork/late src", "git switch --detach fork/late", "git checkout --no-track -b new fork/late",
		"git switch -c topic",
		"git switch -c new own", "git branch new own", "git worktree add ../other own", "git branch -d own",
		"git branch -dr origin/tracked",
	} {
		run(home, "rm -rf work other; cp -R saved work")
		d := p.Script(script, root)
		before, _ := os.ReadFile(filepath.Join(root, ".git/config"))
		run(root, script)
		after, _ := os.ReadFile(filepath.Join(root, ".git/config"))
		asks := d.Verdict == Ask && d.Commands[len(d.Commands)-1].GitConfig
		if wrote := string(before) != string(after); asks != wrote || !asks && d.Verdict != Allow {
			t.Errorf("%s: git wrote its config: %v, but the verdict is %s (%s)", script, wrote, d.Verdict, d.Detail)
		}
		if asks {
			asked++
		}
	}
	if asked != 15 {
		t.Errorf("%d scripts asked, want the first 15", asked)
	}
}
