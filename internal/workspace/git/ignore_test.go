//go:build unix

package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// inRepository returns a new repository, and a function that runs a script in it.
func inRepository(t *testing.T, options string) (string, func(script string) string) {
	testkit.Require(t, "git")
	root, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	run := func(script string) string {
		t.Helper()
		cmd := exec.Command("bash", "-ec", script)
		cmd.Dir = root
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	run("git init -q " + options)
	return root, run
}

func TestIgnorerAgreesWithGit(t *testing.T) {
	root, run := inRepository(t, "")
	run(`printf '\357\273\277*.log\r\n!keep.log\n# note\n\\#x\n/top\nout/\n!out/a\nd/**/deep\nall/**\n' > .gitignore
		printf '**/e/f\n[!a]?.c  \nsp\\ \n' >> .gitignore
		mkdir -p ~/git {.,d,d/e}/{out,all} sub; echo glob > ~/git/ignore; echo info > .git/info/exclude
		printf '!*.log\n/local\n' > sub/.gitignore
		touch {.,d,d/e,sub,out,all}/{a,a.log,keep.log,'#x',top,deep,f,ab.c,bb.c,'sp ',sp,glob,info,local} sub/out
		git add -f d/a.log out/f`)
	ignored, ignorer := "\x00"+run("git ls-files -zio --exclude-standard"), NewIgnorer(root)
	for name := range strings.SplitSeq(strings.Trim(run("git ls-files -zco"), "\x00"), "\x00") {
		if want := strings.Contains(ignored, "\x00"+name+"\x00"); ignorer.Ignored(filepath.Join(root, name),
			false) != want {
			t.Errorf("%q: git says %v", name, want)
		}
	}
}

func TestIndexDigestFollowsWhatIsStaged(t *testing.T) {
	for _, options := range []string{"", "--object-format=sha256"} {
		root, run := inRepository(t, options)
		previous := ""
		for _, step := range []struct {
			script string
			same   bool
		}{
			{"mkdir link; echo 1 > link/a; git add .", false},
			{"touch -t 200001010000 link/a; git status; git write-tree", true},
			{"git update-index --index-version 4", true},
			{"chmod +x link/a; git add .", false},
			{"echo 2 > link/a; git add .", false},
			{"touch b; git add -N b", false},
		} {
			run(step.script)
			index, _ := os.ReadFile(filepath.Join(root, ".git/index"))
			digest := IndexDigest(index)
			if digest == "" || (digest == previous) != step.same {
				t.Errorf("%s: %q, after %q", step.script, digest, previous)
			}
			previous = digest
		}
	}
}
