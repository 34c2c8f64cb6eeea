package intercept

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func need(t testing.TB) {
	t.Helper()
	if err := Available(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func watch(t testing.TB, cmd *exec.Cmd, decide Decide) string {
	t.Helper()
	tree, err := attach(cmd, decide)
	if err != nil {
		t.Fatal(err)
	}
	defer tree.stop()
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func TestSeesAndRefuses(t *testing.T) {
	need(t)
	dir := testkit.TempDir(t)
	long := strings.Repeat("0123456789", 10_000)
	touch := testkit.Require(t, "touch")
	cmd := exec.Command("sh", "-c", `ln -s "$2" link; touch kept; ./link refused; sh -c 'env touch refused' 2>/dev/null
		env true "$1" ""; echo "$SHADE $?"`, "sh", long, touch)
	cmd.Dir, cmd.Env = dir, []string{"SHADE=teal", "PATH=/missing:/usr/bin:/bin"}
	var sawLong bool
	var refused []string
	out := watch(t, cmd, func(e *Exec) bool {
		sawLong = sawLong || slices.Equal(e.Args, []string{"true", long, ""})
		cwd, file, ok := e.Locate()
		if !ok || e.Args[0] == "env" || e.Args[len(e.Args)-1] != "refused" {
			return true
		}
		refused = append(refused, cwd+" "+filepath.Base(file))
		return false
	})
	entries, _ := os.ReadDir(dir)
	if len(entries) != 2 || !sawLong || len(refused) < 2 || refused[0] != dir+" touch" ||
		!strings.Contains(out, "Permission denied\nteal 0\n") {
		t.Errorf("left %v, refused %q, saw the long argument: %v\n%s", entries, refused, sawLong, out)
	}
}

func TestSeesExecveat(t *testing.T) {
	need(t)
	var files []string
	watch(t, exec.Command(testkit.Require(t, "python3"), "-c",
		`import os; os.execve(os.open("/bin/true", os.O_RDONLY), ["by descriptor"], {})`),
		func(e *Exec) bool {
			if _, file, _ := e.Locate(); e.Args[0] == "by descriptor" {
				files = append(files, filepath.Base(file))
			}
			return true
		})
	if !slices.Equal(files, []string{"true"}) {
		t.Errorf("got %q", files)
	}
}

func TestNothingStartsUnwatched(t *testing.T) {
	need(t)
	marker := filepath.Join(t.TempDir(), "marker")
	cmd := exec.Command("sh", "-c", `echo ready; read go; touch "$0"`, marker)
	in, err1 := cmd.StdinPipe()
	out, err2 := cmd.StdoutPipe()
	tree, err3 := attach(cmd, func(*Exec) bool { return true })
	if err := errors.Join(err1, err2, err3, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := out.Read(make([]byte, 6)); err != nil {
		t.Fatal(err)
	}
	tree.stop()
	_ = in.Close()
	if err := cmd.Wait(); err == nil {
		t.Error("the exec went on")
	}
}

func TestASecondWatcherSaysWhyNot(t *testing.T) {
	need(t)
	cmd := exec.Command("/bin/true")
	allow := func(*Exec) bool { return true }
	tree, err := attach(cmd, allow)
	if err != nil {
		t.Fatal(err)
	}
	defer tree.stop()
	if out := watch(t, cmd, allow); !strings.Contains(out, "watching already") {
		t.Errorf("got %q", out)
	}
}
