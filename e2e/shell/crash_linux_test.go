package shell

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// snapshot describes every byte, mode and link in the workspace.
func (w *world) snapshot() string {
	return w.host(`find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort`)
}

func (w *world) plant() {
	w.host(`for d in a b c; do mkdir $d; for i in $(seq 40); do echo $d$i > $d/$i; done; ln -s 1 $d/link; done; chmod 700 b; chmod 755 a/1`)
}

// crash kills the server, and waits for its supervisor, which first ends the calls.
func (s *server) crash() {
	s.Helper()
	s.must(s.cmd.Process.Signal(syscall.SIGSTOP)) // so that it starts nothing more
	var children []string
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.cmd.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		children = append(children, strings.Fields(string(text))...)
	}
	s.must(s.cmd.Process.Kill())
	s.client.Wait()
	for _, pid := range children {
		s.eventually("the supervisor has ended", func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestRandomCommandsAreUndone(t *testing.T) {
	w := best(t)
	w.plant()
	before := w.snapshot()
	s := w.serve()
	random := rand.New(rand.NewPCG(4, 2))
	name := func() string {
		return []string{"a", "b", "c", "a/1", "a/2", "b/1", "c/link", "new", "new/x", "'odd name'"}[random.IntN(10)]
	}
	forms := []string{
		"echo %s >> %s", "mv %s %s", "cp -r %s %s", "ln -sfn %s %s", "mkdir -p %s %s", "rm -rf %s; echo x > %s",
		"chmod 750 %s %s", "sed -i s/1/one/ %s %s", "ln -f %s %s", "seq 3 | tee %s %s",
	}
	for range 40 {
		s.run(fmt.Sprintf(forms[random.IntN(len(forms))], name(), name()))
	}
	if w.snapshot() == before {
		t.Fatal("the commands changed nothing")
	}
	if w.undoAll(); w.snapshot() != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, w.snapshot())
	}
}

func TestKillingTheServerLosesNothing(t *testing.T) {
	w := best(t)
	w.plant()
	before := w.snapshot()
	random := rand.New(rand.NewPCG(7, 7))
	const script = "for f in a/*; do echo more >> $f; done; rm -r b; mv c d; chmod 700 d; for i in {1..20}; do cp a/1 d/new$i; done"

	// One whole run gives the span in which to kill the others.
	s, started := w.serve(), time.Now()
	s.ok(script, "")
	span := time.Since(started)
	w.undoAll()
	for round := range 12 {
		s := w.serve()
		s.send("99", args{"command": script})
		if round%2 == 1 { // however slow the start, these come after the first write
			w.eventually("the call writes", func() bool { return w.read("a/1") != "a1\n" })
		}
		time.Sleep(time.Duration(random.Int64N(int64(span))) >> (round % 2))
		s.crash()

		undo := w.command(testkit.Binary(t), "undo")
		w.must(undo.Start())
		time.Sleep(time.Duration(random.Int64N(int64(span / 2))))
		_ = undo.Process.Kill() // it may be done
		_ = undo.Wait()
		if w.undoAll(); w.snapshot() != before {
			out, _ := w.sinkguard("log")
			t.Fatalf("round %d did not come back:\n%s", round, out)
		}
	}
}

func TestFullDiskStopsTheCallFirst(t *testing.T) {
	w := newWorld(t, "namespaces")
	t.Parallel()
	w.host("mkdir ../state; head -c 2000000 /dev/urandom > precious")
	w.write("../guard.yaml", "state_dir: state\n")
	s := w.start(w.command(testkit.Require(t, "unshare"), "-Urm", "sh", "-ec",
		`mount -t tmpfs -o size=256k tmpfs ../state; exec "$0" serve --config ../guard.yaml`, testkit.Binary(t)))
	w.says(s.refuses("rm precious", "LIMIT").text, "disk")
	s.ok("wc -c < precious", "2000000\n")
}
