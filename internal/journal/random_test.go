//go:build unix

package journal_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// randomScript returns n commands on a few names, so that they often collide.
// Some fail, as real ones do. Link targets never lead out of the tree.
func randomScript(r *rand.Rand, n int) string {
	names := []string{"a", "b", "c", `$'n\nl'`}
	if runtime.GOOS == "linux" {
		names = append(names, `$'\xff%'`)
	}
	pick := func(list ...string) string { return list[r.IntN(len(list))] }
	path := func() string {
		p := pick(names...)
		for range r.IntN(3) {
			p = pick(names[:2]...) + "/" + p
		}
		return p
	}
	var b strings.Builder
	for range n {
		b.WriteString(strings.NewReplacer("P", path(), "Q", path(), "N", fmt.Sprint(r.IntN(10)), "M",
			pick("0", "400", "500", "644", "755", "1777", "4755")).Replace(pick(
			"echo N >P", "echo N >P", "echo N >>P", ": >P", "mkdir -p P", "mkdir -p P", "rm -rf P", "mv "+
				"-f P Q", "cp -a P Q",
			"chmod M P", "chmod u+rwx P", "ln -sfn Q P", "ln P Q", "sed -i.c s/N/x/ P", "rm -rf P; "+
				"mkdir P", "rm -rf P; echo N >P",
		)) + "\n")
	}
	return "set +e\n" + b.String() + "true"
}

func TestRandomCommandsAreUndone(t *testing.T) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			f := setup(t, "mkdir -p {a,b}/{a,b}; "+randomScript(r, 20), journal.Config{})
			f.watched = seed%2 == 1 && intercept.Available() == nil
			states := []string{f.state()}
			for range 6 {
				changed := f.call(randomScript(r, 5)) != nil
				now := f.state()
				if f.equal("recorded", changed, now != states[len(states)-1]); changed {
					states = append(states, now)
				}
			}
			var undos []string
			for _, want := range slices.Backward(states[:len(states)-1]) {
				undos = append(undos, f.reopen().undo("").ID)
				f.equal("after undo", f.state(), want)
			}
			for _, id := range slices.Backward(undos) {
				f.undo(id)
			}
			f.equal("after undoing the undos", f.state(), states[len(states)-1])
		})
	}
}

const seeds = 10

// TestMain lets the test binary be a process that is watched or killed.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "watched" {
		log.Fatal(execWatched(os.Args[2]))
	}
	if len(os.Args) != 4 || os.Args[1] != "call" && os.Args[1] != "undo" {
		os.Exit(m.Run())
	}
	if err := victim(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func victim(role, root, state string) error {
	j, err := journal.Open(journal.Config{Root: root, StateDir: state, Brief: time.Hour})
	if err != nil {
		return err
	}
	fmt.Println("ready")
	if role == "undo" {
		_, err := j.Undo("", false)
		return err
	}
	r, err := j.Begin(context.Background(), journal.Call{})
	if err != nil {
		return err
	}
	for i := range 10 {
		dir := fmt.Sprintf("%s/%d", root, i)
		err = errors.Join(err, os.RemoveAll(dir+"/d"), os.WriteFile(dir+"/d", []byte(dir), 0o600),
			os.Remove(dir+"/f"), os.Mkdir(dir+"/f", 0o500), os.WriteFile(dir+"/closed/a", []byte("new"), 0o600))
	}
	_, endErr := r.End()
	return errors.Join(err, endErr)
}

// run starts a victim, kills it after limit, and returns how long it lived.
func (f *fixture) run(role string, limit time.Duration) time.Duration {
	f.Helper()
	cmd := exec.Command(os.Args[0], role, f.config.Root, f.config.StateDir)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.StdoutPipe()
	f.ok(err)
	f.ok(cmd.Start())
	_, _ = bufio.NewReader(out).ReadString('\n')
	start := time.Now()
	defer time.AfterFunc(limit, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
		f.Fatal(err)
	}
	return time.Since(start)
}

func TestKilled(t *testing.T) {
	f := setup(t, `mkdir -p {0..9}/{d,closed}; for f in {0..9}/{f,d/a,d/b,closed/a}; do echo $f >$f; done
		chmod 555 */closed`, journal.Config{})
	before, r := f.state(), rand.New(rand.NewPCG(1, 0))
	took := map[string]time.Duration{"call": f.run("call", time.Minute), "undo": f.run("undo", time.Minute)}
	interrupted := 0
	for i := range 4 * seeds {
		if i%4 == 0 {
			f.ok(os.RemoveAll(filepath.Dir(f.store()))) // so that kills hit the first copy too
		}
		role := "call"
		if i%2 == 1 {
			f.run(role, time.Minute)
			role = "undo"
		}
		f.run(role, time.Duration(r.Int64N(int64(took[role]))))
		next := f.reopen()
		changes, err := next.Changes()
		f.ok(err)
		if len(changes) > 0 && changes[len(changes)-1].Interrupted {
			interrupted++
		}
		_, err = next.Undo("", false)
		if uncertain, ok := errors.AsType[*journal.UncertainError](err); ok && role == "call" {
			_, err = next.Undo(uncertain.ID, true) // nothing says whose writes an interrupted call with no listener has
		}
		if !errors.Is(err, journal.ErrNothingToUndo) {
			f.ok(err)
		}
		f.equal("after a killed "+role, f.state(), before)
	}
	t.Logf("%d of %d kills interrupted a change", interrupted, 4*seeds)
}
