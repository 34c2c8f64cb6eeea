package protected

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

type fixture struct {
	*testing.T
	*Tracker
	root string
}

func track(t *testing.T, c workspace.Config, setup string) fixture {
	t.Helper()
	c.Root = workspace.Resolve(t.TempDir()) + "/project"
	if err := os.Mkdir(c.Root, 0o700); err != nil {
		t.Fatal(err)
	}
	c.Tracked = git.Tracked
	f := fixture{t, Track(workspace.New(c), ""), c.Root}
	t.Cleanup(f.Close)
	f.sh(setup)
	f.Current()
	return f
}

func (f fixture) sh(script string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = f.root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.root}
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (f fixture) want(paths []string, want string) {
	f.Helper()
	got := strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(paths)), " "), f.root+"/", "")
	if got != want {
		f.Errorf("got %q, want %q", got, want)
	}
}

func TestKeyChangesWithTheMounts(t *testing.T) {
	f := track(t, workspace.Config{}, "touch .env")
	before := f.Current().Key
	if f.sh("mkdir src; touch src/a .env.example"); f.Current().Key != before {
		t.Error("ordinary files changed the key")
	}
	if f.sh("touch new; mv new .env"); f.Current().Key == before {
		t.Error("a replaced secret kept the key")
	}
}

func TestProtectedDirIsOneMount(t *testing.T) {
	f := track(t, workspace.Config{Protect: []string{"vendor", "gen*"}},
		"mkdir -p vendor/a gen1; touch vendor/a/b vendor/a/.env gen1/c")
	f.want(f.Current().Protect, "gen1 vendor")
	f.want(f.Current().Hide, "vendor/a/.env")
}

func TestWhoseRepository(t *testing.T) {
	f := track(t, workspace.Config{}, "mkdir -p mine/.git")
	f.sh("mkdir -p scratch/.git; mv mine moved")
	f.AfterCommand()
	f.want(f.Current().Pin, "moved/.git")
	f.sh("rm -r scratch; mkdir -p scratch/.git")
	f.want(f.Current().Pin, "moved/.git scratch/.git")
}

func TestUntrackedLaterIsHidden(t *testing.T) {
	f := track(t, workspace.Config{}, "git init -q; echo PORT=1 > .env; git add .env")
	f.want(f.Current().Hide, "")
	f.sh("git rm -q --cached .env; echo KEY=1 >> .env")
	f.want(f.Current().Hide, ".env")
}

func TestRootIsReplaced(t *testing.T) {
	f := track(t, workspace.Config{}, "mkdir src")
	f.sh("cd ..; mv project old; mkdir -p project/api; touch project/api/.env")
	f.want(f.Current().Hide, "api/.env")
}

func TestEventsOverflow(t *testing.T) {
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queue, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	if queue == 0 || queue > 1<<17 {
		t.Skipf("a queue of %d notices is not worth filling", queue)
	}
	f := track(t, workspace.Config{}, "mkdir api; touch 0")
	for i := range queue + 1 {
		if err := os.Rename(f.root+"/"+strconv.Itoa(i), f.root+"/"+strconv.Itoa(i+1)); err != nil {
			t.Fatal(err)
		}
	}
	f.sh("touch api/.env")
	f.want(f.Current().Hide, "api/.env")
}

func TestWithoutInotify(t *testing.T) {
	f := track(t, workspace.Config{}, "mkdir api")
	f.events.Close()
	f.events, f.searched = nil, time.Now().Add(time.Hour)
	f.sh("touch .env api/.env")
	f.want(f.Current().Hide, ".env")
	f.searched = time.Now().Add(-searchEvery)
	f.want(f.Current().Hide, ".env api/.env")
}
