//go:build unix

package bash_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit/bashtest"
	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
)

var errRefused = errors.New("refused")

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func TestJudgeStopsTheScriptFromAnywhere(t *testing.T) {
	for _, script := range []string{
		`touch marker`,
		`(touch marker) || true`,
		`touch marker | cat`,
		`x=$(touch marker)`,
		`: ${x:-$(touch marker)} $(( $(touch marker; echo 1) + 1 ))`,
		`touch marker & wait`,
		`cat <(touch marker)`,
		"cat <<T\n$(touch marker)\nT",
		`command touch marker`,
		`builtin command touch marker`,
		`(exec touch marker)`,
		`eval 'touch marker'`,
		`echo 'touch marker' > lib; . ./lib`,
		`echo 'touch marker' > t; chmod +x t; ./t`,
		`(trap 'touch marker' EXIT)`,
		`f() { touch marker; }; f`,
		`t=touch; $t marker > opened`,
	} {
		t.Run(script, func(t *testing.T) {
			s := bash.Script{Source: "trap 'echo trap' EXIT\n" + script + "\necho after", Dir: t.TempDir()}
			if run(t, s); !exists(s.Dir, "marker") {
				t.Fatal("without a judge, the script should make the marker")
			}
			s.Dir = t.TempDir()
			s.Judge = func(c bash.Command) error {
				if filepath.Base(c.Path) == "touch" {
					return errRefused
				}
				return nil
			}
			got := run(t, s)
			if !errors.Is(got.err, errRefused) || got.stdout != "" || exists(s.Dir, "marker") || exists(s.Dir, "opened") {
				t.Errorf("error %v, stdout %q, marker %v", got.err, got.stdout, exists(s.Dir, "marker"))
			}
		})
	}
}

func TestJudgeSeesCommandsAsTheyWillRun(t *testing.T) {
	dir := bashtest.Fixture(t, "")
	var seen []string
	got := run(t, bash.Script{
		Source: `f() { cd d; }; f; export B=$((1+1)); A=1 command ../s.sh "$B" *; nope`,
		Dir:    dir, Env: []string{"PATH=/bin"},
		Judge: func(c bash.Command) error {
			env := slices.DeleteFunc(slices.Clone(c.Env), func(v string) bool {
				return strings.HasPrefix(v, "P") || strings.HasPrefix(v, "OLDPWD") || strings.HasPrefix(v, "SHLVL")
			})
			seen = append(seen, strings.ReplaceAll(fmt.Sprintf("%q %s in %s %v", c.Args, c.Path, c.Dir, env), dir, "."))
			return nil
		},
	})
	want := []string{
		`["cd" "d"]  in . []`,
		`["export" "B=2"]  in ./d []`,
		`["command" "../s.sh" "2" "a" "b"]  in ./d []`,
		`["../s.sh" "2" "a" "b"] ./s.sh in ./d [A=1 B=2]`,
		`["echo" "script 3 2"]  in ./d []`,
		`["nope"]  in ./d [B=2]`,
	}
	if !slices.Equal(seen, want) {
		t.Errorf("judged:\n%s\nwant:\n%s", strings.Join(seen, "\n"), strings.Join(want, "\n"))
	}
	wantEnv := []string{"B=2", "OLDPWD=" + dir, "PATH=/bin", "PWD=" + dir + "/d", "SHLVL=1"}
	if got.ExitCode != 127 || got.Dir != dir+"/d" || !slices.Equal(got.Env, wantEnv) {
		t.Errorf("result %+v", got.Result)
	}
}

func TestOpenHook(t *testing.T) {
	dir := bashtest.Fixture(t, "")
	var opened []string
	var open atomic.Int32
	got := run(t, bash.Script{
		Dir: dir,
		Source: `echo a 2>/dev/null >/dev/stdout > one; exec 3>> two; cd d; cat < ../f > /dev/null
			echo b > denied; echo $?; (echo c > fatal); echo BAD`,
		Open: func(path string, flag int, perm fs.FileMode) (*os.File, func(), error) {
			opened = append(opened, strings.TrimPrefix(path, dir))
			switch filepath.Base(path) {
			case "denied":
				return nil, nil, &fs.PathError{Op: "open", Path: path, Err: syscall.EACCES}
			case "fatal":
				return nil, nil, errRefused
			}
			open.Add(1)
			f, err := os.OpenFile(path, flag, perm)
			return f, func() { open.Add(-1) }, err
		},
	})
	if want := []string{"/one", "/two", "/f", "/d/denied", "/d/fatal"}; !slices.Equal(opened, want) {
		t.Errorf("opened %q, want %q", opened, want)
	}
	if !errors.Is(got.err, errRefused) || got.stdout != "1\n" || got.stderr != "bash: line 2: denied: Permission denied\n" || open.Load() != 0 {
		t.Errorf("got %+v with %d files not done", got, open.Load())
	}
}

func TestOutputsHook(t *testing.T) {
	var opened []string
	got := run(t, bash.Script{
		Source: `echo abcdef | tee one /dev/stderr; cat one`,
		Outputs: func(c bash.Command, stdin io.Reader) ([]bash.Output, error) {
			if c.Args[0] != "tee" {
				return nil, nil
			}
			_, err := io.ReadFull(stdin, make([]byte, 2))
			return []bash.Output{{Name: c.Args[1]}, {Name: c.Args[2]}}, err
		},
		Open: func(path string, flag int, perm os.FileMode) (*os.File, func(), error) {
			f, err := os.OpenFile(path, flag, perm)
			return f, func() { data, _ := os.ReadFile(path); opened = append(opened, string(data)) }, err
		},
	})
	if got.stdout != "abcdef\nabcdef\n" || got.stderr != "abcdef\n" || len(opened) != 1 || opened[0] != "abcdef\n" {
		t.Errorf("got %+v, having opened %q", got, opened)
	}
}

func TestTheProcessDescriptorsAreOutOfReach(t *testing.T) {
	private, err := os.Create(filepath.Join(t.TempDir(), "private"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = private.Close() }()
	for _, script := range []string{
		`echo a >&$n`, `echo a > /dev/fd/$n`, `echo a > /proc/self/fd/$n`, `echo a > /proc/$$/fd/$n`,
		`echo a > /proc/thread-self/fd/$n`, `cd /dev/fd && echo a > ./$n`, `ln -s /dev/fd l; ln -s l/$n m; echo a > m`,
	} {
		got := run(t, bash.Script{Source: fmt.Sprintf("n=%d; %s", private.Fd(), script)})
		if data, _ := os.ReadFile(private.Name()); got.ExitCode != 1 || len(data) > 0 {
			t.Errorf("%s: exit status %d, wrote %q", script, got.ExitCode, data)
		}
	}
}

func TestSteps(t *testing.T) {
	for script, want := range map[string]string{
		`cat f | grep x | wc -c | tr -d ' '`:                "cat f=35 grep x=22 wc -c=? tr -d ' '=3",
		`echo hi; cat f > g; cat f >> g; cat f > /dev/null`: "echo hi=3 cat f=35 cat f=35 cat f=35",
		`f() { echo "$(cat d/a)"; }; x=1; eval f`:           `cat d/a=2 echo "$(cat d/a)"=2`,
		`{ sleep 0.02; echo a; } | cat`:                     "sleep 0.02=0 echo a=2 cat=2",
		`head -c 5000000 /dev/zero | cat | tail -c 1`:       "head -c 5000000 /dev/zero=5000000 cat=5000000 tail -c 1=1",
	} {
		var steps []string
		for _, s := range run(t, bash.Script{Source: script}).Steps {
			size := strconv.FormatInt(s.OutputSize, 10)
			if s.Command == "wc -c" {
				size = "?" // its padding depends on the system
			}
			if steps = append(steps, s.Command+"="+size); s.Duration <= 0 {
				t.Errorf("%s: no duration", s.Command)
			}
		}
		if got := strings.Join(steps, " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", script, got, want)
		}
	}
}

func TestStepsAreBounded(t *testing.T) {
	steps := run(t, bash.Script{Source: "for i in {1..500}; do echo " + strings.Repeat("é", 500) + "; done | tail -1"}).Steps
	if len(steps) != 100 || len(steps[0].Command) > 200 || steps[99].Command != "tail -1" {
		t.Errorf("%d steps, from %q to %q", len(steps), steps[0].Command, steps[len(steps)-1].Command)
	}
}

func TestJobsEndWithTheScript(t *testing.T) {
	got := run(t, bash.Script{Source: `sleep 30 & echo $!`})
	pid, _ := strconv.Atoi(strings.TrimSpace(got.stdout))
	if !got.Background || got.err != nil || pid == 0 || syscall.Kill(pid, 0) == nil {
		t.Errorf("got %+v, or the job is alive", got)
	}
	for range 100 { // a busy machine may not fit the job into its grace
		if got = run(t, bash.Script{Source: `{ sleep 0.001; echo late; } &`}); !got.Background {
			break
		}
	}
	if got.Background || got.stdout != "late\n" {
		t.Errorf("got %+v", got)
	}
}

func TestAChildLeftBehindDoesNotHoldTheScript(t *testing.T) {
	got := run(t, bash.Script{Source: `sh -c 'sleep 30 2>/dev/null & echo $!'; echo next`})
	first, rest, _ := strings.Cut(got.stdout, "\n")
	if pid, _ := strconv.Atoi(first); pid <= 0 || syscall.Kill(pid, syscall.SIGKILL) != nil || rest != "next\n" || got.err != nil {
		t.Errorf("got %+v, or the child was gone", got)
	}
}

func TestAChildThatWritesOnDoesNotHoldTheScript(t *testing.T) {
	// It ends of SIGPIPE, and would take far longer than the test may to write a pipe full.
	got := run(t, bash.Script{Source: `sh -c 'while printf .; do sleep 0.002; done 2>/dev/null &'; echo next`})
	if !strings.Contains(got.stdout, "next\n") || got.err != nil {
		t.Errorf("got error %v after %d bytes", got.err, len(got.stdout))
	}
}

// Each script is cancelled while it blocks, and must leave nothing behind.
func TestCancellationLeaksNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close what has leaked
	descriptors := func() (open []string) {
		entries, _ := os.ReadDir("/dev/fd")
		for _, entry := range entries {
			target, _ := os.Readlink("/dev/fd/" + entry.Name())
			open = append(open, entry.Name()+" "+target)
		}
		return open
	}
	mask := run(t, bash.Script{Source: "sh -c umask"}).stdout // the runtime opens its own at first use
	files, goroutines := descriptors(), runtime.NumGoroutine()
	settled := func() bool { return len(descriptors()) <= len(files) && runtime.NumGoroutine() <= goroutines }
	for _, script := range []string{
		`umask 077; exec 3> log; sleep 30`, `while :; do :; done`, `for ((;;)); do x=$(true); done`,
		`mkfifo p; read < p`, `mkfifo p; exec 3<> p; read <&3`, `mkfifo p; echo a > p`,
		`sleep 30 | cat`, `yes | sleep 30`, `while :; do echo y; done | sleep 30`, `x=$(sleep 30)`,
		`sleep 30 & wait`, `cat <(sleep 30)`, `trap 'sleep 30' EXIT`, `sleep 30 <<< "$(seq 50000)"`,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if got := runIn(ctx, t, bash.Script{Source: script}); !errors.Is(got.err, context.DeadlineExceeded) {
			t.Errorf("%s: got %+v", script, got)
		}
		cancel()
		for deadline := time.Now().Add(10 * time.Second); !settled(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s: descriptors %q to %q, goroutines %d to %d", script, files, descriptors(), goroutines, runtime.NumGoroutine())
			}
		}
	}
	if got := run(t, bash.Script{Source: "sh -c umask"}).stdout; got != mask {
		t.Errorf("umask %s, was %s", got, mask)
	}
}

func TestEndlessRecursion(t *testing.T) {
	for _, script := range []string{
		`f() { f; }; f`, `f() { x=$(f); }; f`, `f() { (f); }; f`, `f() { f | cat /dev/null; }; f`, `f() { f & wait; }; f`,
		`x='eval "$x"'; eval "$x"`, `echo '. ./t' > t; . ./t`, `echo ./t > t; chmod +x t; ./t`,
	} {
		if got := run(t, bash.Script{Source: script}); !errors.Is(got.err, bash.ErrLimit) {
			t.Errorf("%s: got error %v", script, got.err)
		}
	}
}

func TestCheck(t *testing.T) {
	for script, want := range map[string]string{
		`echo a; if false; then x=$(coproc cat); fi`: "coproc",
		`set -eo posix`:                      "posix",
		`trap "rm $t" RETURN`:                "", // known only after expansion
		`trap 'rm $t' DEBUG`:                 "DEBUG",
		`exec 3<> "/dev/tcp/$host/$port"`:    "/dev/tcp",
		`rm !(keep)`:                         "!(...)",
		`help() { echo usage; }; help`:       "",
		`echo coproc '${x@P}' <<< /dev/tcp/`: "",
		`if`:                                 "",
	} {
		if u := bash.Check(script); (u == nil) != (want == "") || u != nil && !strings.Contains(u.Construct, want) {
			t.Errorf("%s: got %v, want %q", script, u, want)
		}
	}
}

func TestSyntaxErrorRunsNothing(t *testing.T) {
	if got := run(t, bash.Script{Source: "echo a\nif"}); got.err == nil || got.stdout != "" {
		t.Errorf("got %+v", got)
	}
}
