package shell

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

// unasked lets through what destroys work, and so would ask.
const unasked = "allow: [git, rm, sh]"

// stays starts a job that runs a script and then keeps running, and waits until the script is done.
func (s *server) stays(script string) (id string) {
	s.Helper()
	id = s.call("execute_command", args{"command": script + "\necho ready; sleep 300", "run_in_background": true}).JobID
	s.eventually("the job is ready", func() bool {
		r := s.call("job", args{"action": "output", "id": id, "wait_ms": 1000})
		if !r.Running {
			s.Fatalf("%s\nended: %s", script, r.text)
		}
		return strings.Contains(r.Stdout, "ready")
	})
	return id
}

// A claim is what a running call's log in the journal says of one path.
type claim struct {
	flags  byte
	closed bool
}

const held, foreign = 1, 8

// settled waits until the journal has seen the running calls finish with each file or hold it open.
func (s *server) settled() {
	s.Helper()
	s.eventually("the claims are settled", func() bool {
		return !slices.ContainsFunc(s.claims(), func(c claim) bool { return !c.closed && c.flags&held == 0 })
	})
}

func (w *world) claims() []claim {
	logs, _ := filepath.Glob(w.home + "/.local/state/sinkguard/workspaces/*/journal/pending/*.lock")
	last := map[string]claim{}
	for _, log := range logs {
		_ = (&appendlog.File{Path: log}).Follow(func() {}, func(b []byte) error {
			return tree.Decode(b[17:], func(path string, _ tree.Entry) {
				last[log+path] = claim{b[0], binary.LittleEndian.Uint64(b[9:]) != 0}
			})
		})
	}
	return slices.Collect(maps.Values(last))
}

func (s *server) kill(job string) result { return s.call("job", args{"action": "kill", "id": job}) }

func (r result) written() string {
	var paths []string
	for _, w := range r.Meta.Writes {
		paths = append(paths, w.Path)
	}
	return strings.Join(paths, " ")
}

func (w *world) same(what, got, want string) {
	w.Helper()
	if got != want {
		w.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

// refusesUndo checks that an undo fails, says why and changes nothing.
func (w *world) refusesUndo(arguments string, says ...string) {
	w.Helper()
	before := w.snapshot()
	out, status := w.sinkguard(strings.Fields("undo " + arguments)...)
	if w.says(out, says...); status != 1 {
		w.Errorf("undo %s: status %d\n%s", arguments, status, out)
	}
	w.same("after a refused undo", w.snapshot(), before)
}

var takeBack = regexp.MustCompile(`To take this back: sinkguard undo (\w+)`)

// undone runs an undo that must succeed, and returns its ID.
func (w *world) undone(arguments ...string) string {
	w.Helper()
	out, status := w.sinkguard(append([]string{"undo"}, arguments...)...)
	if status != 0 {
		w.Fatalf("undo %v: status %d\n%s", arguments, status, out)
	}
	return takeBack.FindStringSubmatch(out)[1]
}

func TestUsersWorkDuringAJobIsNotItsChange(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("git init -q; echo a > a.txt; echo b > b.txt; echo KEY=1 > .env; echo {} > .mcp.json")
		for i, end := range []func(*server){(*server).crash, func(s *server) { s.client.Close() }} {
			s := w.serve()
			s.stays("exec 3> dev.log; echo started >&3")
			w.same("the call's writes", s.ok("echo bad > b.txt", "").written(), "b.txt")
			w.host(fmt.Sprintf(`echo mine%[1]d >> a.txt; head -c 30000000 /dev/zero > video%[1]d; echo KEY=2%[1]d > .env
				echo '{"v":%[1]d}' > new; mv new .mcp.json; git remote add r%[1]d ../x; echo true > .git/hooks/h%[1]d`, i))
			const theirs = "cksum a.txt video* .env .mcp.json .git/config .git/hooks/h*"
			mine := w.host(theirs)
			end(s)
			w.host("echo afterwards > later.txt")

			w.undone()
			w.wantFile("b.txt", "b\n")
			w.wantFile("dev.log", "started\n")
			w.undoAll()
			w.wantFile("dev.log", "(missing)")
			w.wantFile("later.txt", "afterwards\n")
			w.same("the user's files", w.host(theirs), mine)
		}
	})
}

func TestUserAndJobWriteTheSameFile(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("mkdir d; echo 0 | tee first last held d/f; mkfifo go")
		s := w.serve()

		job := s.stays("echo job >> last; exec 3>> held; echo job >&3")
		s.settled()
		w.host("echo mine >> last; echo mine > new; mv new held")
		s.kill(job)
		w.refusesUndo("", `"held", "last"`, "--force")
		w.undone(w.undone("--force"))
		w.wantFile("last", "0\njob\nmine\n")

		job = s.call("execute_command", args{"command": "read < go; echo job > first; mv d e", "run_in_background": true}).JobID
		w.host("echo mine | tee first d/f d/g; echo > go")
		w.eventually("the job ends", func() bool { return !s.call("job", args{"action": "output", "id": job, "wait_ms": 1000}).Running })
		w.undone()
		w.same("the user's versions", w.host("cat first d/*; test ! -e e"), "mine\nmine\nmine\n")

		job = s.stays("mv d e")
		s.settled()
		w.host("echo mine > e/new")
		w.same("the job's writes", s.kill(job).written(), "d d/f d/g e e/f e/g")
		w.undone()
		w.same("files", w.host("ls d/* e/*"), "d/f\nd/g\ne/new\n")
	})
}

func TestUsersSaveRightAfterAJobsWrite(t *testing.T) {
	asUser(t, func(w *world) {
		for _, tt := range []struct {
			job   string
			crash bool
		}{
			{"echo job > a.txt", false},
			{": >> a.txt; echo job > b.txt", false},
			{"echo job > a.txt; echo ready; while :; do :; done", false},
			{"exec 3>> a.txt; echo job >&3", false},
			{"exec 3>> a.txt; echo job >&3", true},
			{"echo job > a.txt", true},
		} {
			w.write("a.txt", "start\n")
			s := w.serve()
			job := s.stays(tt.job)
			mine, err := os.OpenFile(w.path("a.txt"), os.O_WRONLY|os.O_APPEND, 0)
			w.must(err)
			_, err = mine.WriteString("mine\n")
			w.must(errors.Join(err, mine.Close()))
			if tt.crash {
				w.eventually("the server has seen it", func() bool {
					return slices.ContainsFunc(s.claims(), func(c claim) bool { return c.closed || c.flags&foreign != 0 })
				})
				s.crash()
			} else {
				s.kill(job)
			}
			if out, _ := w.sinkguard("undo"); !strings.HasSuffix(w.read("a.txt"), "mine\n") {
				w.Errorf("%v: the user's save was reverted:\n%s", tt, out)
			}
			s.client.Close()
			w.host("rm -rf ~/.local/state/sinkguard/workspaces")
		}
	})
}

// Each of these causes events that could be taken for the user's writes.
func TestCommandsOwnWritesAreUndone(t *testing.T) {
	testkit.Require(t, "python3")
	asUser(t, func(w *world) {
		w.host("git init -q; mkdir src; for i in 1 2 3 4 5 6; do echo \"int f$i(){return $i;}\" > src/$i.c; done; echo 'x=1' > m.py; git add .; git commit -qm one; tar cf ../t.tar src; mv ../t.tar .")
		s := w.serve(unasked)
		for _, script := range []string{
			"mkdir x; tar xf t.tar -C x; cp -a x y; mv y z; sed -i s/int/long/ z/src/*.c; gzip -r z; chmod -R g+w x; touch x/src/*",
			"echo a > $TMPDIR/f; mv $TMPDIR/f m.py; (echo 1; sleep 0.1; echo 2 >&2) > o 2> o; for i in 1 2 3 4; do (for k in {1..50}; do echo $k >> par; done) & done; wait",
			"exec 3> h; echo 1 >&3; sleep 0.05; mkdir d; mv h d/h2; echo 2 >&3; sleep 0.05; mv d e; echo 3 >&3; sleep 0.1; echo 4 >&3; exec 4> g; rm g; echo 1 >&4; echo 2 > g; flock lk sleep 0.05; truncate -s 3 m.py; install -m 700 m.py m2; ln m2 m3; echo >> m3; mkfifo p; cat p & echo > p; wait; rm p",
			`python3 -c "
import sqlite3,os,mmap,time,shutil,tempfile
for m in 'delete','wal':
  d=sqlite3.connect(m+'.db',isolation_level=None); d.execute('pragma journal_mode='+m); d.execute('create table t(v)')
  e=sqlite3.connect(m+'.db')
  for i in range(20): d.execute('insert into t values(1)'); e.execute('select * from t').fetchall(); time.sleep(.005)
  d.close(); e.close()
f=open('m.py','r+b'); m=mmap.mmap(f.fileno(),0); f.close(); time.sleep(.05); m[0]=65; m.close()
os.truncate('m.py',2); os.utime('m.py'); shutil.copy2('m.py','n.py'); shutil.copytree('src','s2')
t=tempfile.NamedTemporaryFile(dir='.',delete=False); t.write(b'x'); t.flush(); os.replace(t.name,'m.py'); time.sleep(.05); t.write(b'y'); t.close()
"`,
			"echo 2 >> m.py; git stash -q; git stash pop -q; git switch -qc b; git commit -qam two; git switch -q -; git merge -q b; git gc -q; git clone -q . cl; git -C cl gc -q",
			"mkdir node_modules; exec 3> node_modules/t; echo 1 >&3; mv node_modules/t out; sleep 0.05; echo 2 >&3; rmdir node_modules",
		} {
			const state = "git for-each-ref; find . -name .git -prune -o -type f -exec cksum {} + | sort"
			before := w.host(state)
			r := s.run(script)
			out, status := w.sinkguard("undo")
			if status != 0 || r.ExitCode != 0 || r.isError || w.host(state) != before {
				w.Errorf("%s\n%s\n%s", script, r.text, out)
			}
		}
	})
}

func TestUndoOfDependenciesAloneIsNoFailure(t *testing.T) {
	w := best(t)
	w.write("node_modules/dep/index.js", "old")
	s := w.serve()
	s.ok("echo good > good", "")
	s.ok("echo new > node_modules/dep/index.js", "")
	out, status := w.sinkguard("undo")
	if w.says(out, "only dependencies", "cannot be restored: node_modules/dep/index.js"); status != 0 {
		t.Errorf("status %d", status)
	}
	w.wantFile("good", "good\n")
	w.undone()
	w.wantFile("good", "(missing)")
}

func TestUndoTakesWhatWroteLastAndNamesARunningJob(t *testing.T) {
	asUser(t, func(w *world) {
		s := w.serve()
		s.ok("echo 1 > call", "")
		job := s.stays("echo 1 > job")
		out, _ := w.sinkguard("undo")
		w.says(out, "still running: echo 1 > job", "delete  call")
		s.ok("echo 2 > call", "")
		s.kill(job)
		w.undone()
		w.same("files", w.host("ls"), "job\n")
	})
}

func TestWithNoListenerAJobsChangeIsUncertain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "none")
	w.host("echo a > a.txt; echo KEY=1 > .env")
	s := w.serve()
	job := s.stays("echo job > j.txt")
	w.host("echo mine > a.txt; echo KEY=2 > .env")
	r := s.kill(job)
	w.says(r.text, "uncertain", ".env")
	w.wantFile(".env", "KEY=2\n")
	log, _ := w.sinkguard("log", "--json")
	w.says(log, `"uncertain":true`)
	for _, arguments := range []string{"", "--force", r.Meta.ChangeID} {
		w.refusesUndo(arguments, "uncertain", "sinkguard undo --force "+r.Meta.ChangeID)
	}
	w.undone("--force", r.Meta.ChangeID)
	w.same("files", w.host("ls; cat a.txt"), "a.txt\na\n")
}

func TestWithNoListenerAShortCallHasOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "none")
	w.host("echo 0 | tee a.txt b.txt; seq 999 > large; mkfifo ../go")
	s := w.serve("journal: {max_file_size: 1KiB}", "read: [../go]")
	for i, script := range []string{"echo bad > b.txt", "sed -i s/0/1/ b.txt", "rm b.txt", "mv b.txt c.txt", "echo bad >> large"} {
		const others = "cksum b.txt large; ls"
		before, mine := w.host(others), fmt.Sprintln("mine", i)
		s.send("99", args{"command": "read < ../go; " + script})
		w.host(fmt.Sprintf("exec 3> ../go; echo mine %d > a.txt; echo >&3", i))
		s.await("99")
		out, status := w.sinkguard("undo")
		if id := regexp.MustCompile(`undo --force (\w+)`).FindStringSubmatch(out); status != 0 && id != nil {
			w.undone("--force", id[1]) // on a busy machine the call was not short
		}
		w.same(script, w.host(others), before)
		w.wantFile("a.txt", mine)
	}
}

func TestLargeFilesComeBack(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("seq 3000000 > big.csv")
		before := w.snapshot()
		s := w.serve()
		for _, scripts := range [][]string{
			{"cp big.csv copy", "rm big.csv"},
			{"gzip -1 big.csv"},
			{"echo x > big.csv"},
			{"echo x >> big.csv", "mv big.csv b", "truncate -s 17M b"},
		} {
			var undos []string
			for _, script := range scripts {
				w.lacks(s.ok(script, "").text, "cannot restore")
			}
			after := w.snapshot()
			for range scripts {
				undos = append([]string{w.undone()}, undos...)
			}
			w.same(scripts[0]+", undone", w.snapshot(), before)
			for _, id := range undos {
				w.undone(id)
			}
			w.same(scripts[0]+", redone", w.snapshot(), after)
			w.undoAll()
		}
		s.call("write_file", args{"path": "big.csv", "content": "x"})
		w.undone()
		w.same("write_file, undone", w.snapshot(), before)
		w.same("names of the file", w.host("stat -c %h big.csv"), "1\n")
	})
}

func TestUndoLeavesWhatItCannotKeep(t *testing.T) {
	asUser(t, func(w *world) {
		s := w.serve("journal: {max_file_size: 1KiB, max_size: 1MiB}")
		s.ok("echo good > good", "")
		s.ok("echo small > f; seq 300000 > huge", "")
		w.host("seq 400000 > f")
		before := w.snapshot()
		w.refusesUndo("--force", "cannot be restored: f", "cannot be restored: huge")
		w.same("files", w.snapshot(), before)

		w.says(s.ok("rm huge", "").text, "cannot restore: huge")
		w.refusesUndo("", "$ rm huge", "the change before it")
		w.undone()
		w.wantFile("good", "(missing)")
	})
}

func TestDatabaseIsUndoneWholeOrNotAtAll(t *testing.T) {
	testkit.Require(t, "python3")
	asUser(t, func(w *world) {
		w.write("sql.py", `import os, sqlite3, sys
db = sqlite3.connect("app.db", isolation_level=None)
for line in sys.argv[1:] or sys.stdin:
    if line == "crash":
        os._exit(0)
    print(*(row[0] for row in db.execute(line)), flush=True)
db.close()
`)
		const check = "python3 sql.py 'pragma integrity_check' 'select v from t'"
		s := w.serve()
		for _, mode := range []string{"delete", "wal"} {
			w.host("rm -f app.db*; python3 sql.py 'pragma journal_mode=" + mode + "' 'create table t(v)' 'insert into t values (1)'")
			app := w.command("sh", "-c", "exec python3 sql.py")
			in, err := app.StdinPipe()
			w.must(err)
			out, err := app.StdoutPipe()
			w.must(err)
			w.must(app.Start())
			insert := func(v int) {
				_, err := fmt.Fprintf(in, "insert into t values (%d)\n", v)
				w.must(err)
				_, err = bufio.NewReader(out).ReadString('\n')
				w.must(err)
			}
			insert(2)
			job := s.stays("python3 sql.py 'update t set v = v + 10'")
			insert(3)
			s.kill(job)
			for _, arguments := range []string{"", "--force"} {
				w.refusesUndo(arguments, fmt.Sprintf("(process %d)", app.Process.Pid), "app.db")
			}
			w.must(in.Close())
			w.must(app.Wait())
			w.refusesUndo("", "app.db")
			undo := w.undone("--force")
			w.same(mode+", forced", w.host("cp -r . ../copy; cd ../copy; "+check+"; rm -r ../copy"), "ok\n1 2\n")
			w.undone(undo)
			w.same(mode+", taken back", w.host(check), "ok\n11 12 3\n")
		}

		// The later rows are only in a log that the change knows nothing of.
		s.ok("python3 sql.py 'delete from t'", "\n")
		w.host("python3 sql.py 'insert into t values (4)' crash")
		w.refusesUndo("", "app.db-wal")
		w.undone("--force")
		w.same("with no stale log", w.host(check), "ok\n11 12 3\n")
	})
}

func TestAJobThatSharesADatabaseIsUncertain(t *testing.T) {
	w := best(t)
	w.write("data", "0\n")
	mine, err := os.OpenFile(w.path("data"), os.O_WRONLY|os.O_APPEND, 0)
	w.must(err)
	s := w.serve()
	job := s.stays("exec 3<> data; echo 1 >&3")
	w.eventually("both have held it for long", func() bool {
		return slices.ContainsFunc(w.claims(), func(c claim) bool { return c.flags&foreign != 0 })
	})
	_, err = mine.WriteString("mine\n")
	w.must(errors.Join(err, mine.Close()))
	w.says(s.kill(job).text, "uncertain")
	w.refusesUndo("", "uncertain")
}

func TestGitComesBack(t *testing.T) {
	asUser(t, func(w *world) {
		w.host(`git config --global maintenance.auto false; git init -q; echo lib > .gitignore; echo 1 > a; git add .; git commit -qm one
			git branch only $(git commit-tree -m only HEAD^{tree}); git gc -q; echo 2 > a; git commit -qam two
			echo 3 > a; git stash -q; echo 4 > a; git stash -q; echo 5 > a; git add a; echo 6 > a
			git init -q lib; git -C lib commit -qm inner --allow-empty`)
		s := w.serve(unasked)
		s.ok("echo good > good", "")
		const state = "git fsck --no-dangling; git for-each-ref; git stash list; git reflog; git status -sb; git diff --cached; cat a; " +
			"git -C lib fsck; git -C lib log"
		before := w.host(state)
		for _, script := range []string{
			"git branch -D only", "git stash drop", "git stash clear", "git commit --amend -m x", "git reset --hard HEAD~", "rm -rf lib",
			"git branch -D only && git stash clear && git reflog expire --expire=now --all && git gc --prune=now",
		} {
			if r := s.run(script); r.isError || r.ExitCode != 0 || r.Meta.ChangeID == "" {
				w.Fatalf("%s: %s", script, r.text)
			}
			w.host("git status")
			w.undone()
			w.same(script, w.host(state), before)
		}

		s.run("git commit --amend -m x")
		w.host("git commit -qam mine")
		w.refusesUndo("", "git has moved on")
		w.refusesUndo("--force", "cannot be restored: .git")
	})
}

func TestNewRepositoryIsUndone(t *testing.T) {
	asUser(t, func(w *world) {
		s := w.serve()
		s.ok("git init -q", "")
		w.undone()
		s.ok("git init -q; touch a; git add a; git commit -qm one", "")
		s.ok("echo 2 > a; git commit -qam two", "")
		w.undone()
		w.undone(w.undone())
		w.same("the log", w.host("git fsck --no-dangling; git log --format=%s"), "one\n")
		w.undone()
		w.same("files", w.host("ls -A"), "")
		w.host("git init -q; git commit -qm one --allow-empty; git branch old")
		s.ok("git switch -qc new --track old", "") // sinkguard writes the config for git
		w.undone()
		w.lacks(w.read(".git/config"), "old")
	})
}

func TestGitComesBackInALinkedWorkTree(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("git init -q ../main; cd ../main; git commit -qm one --allow-empty; git branch old; git worktree add -q ../project")
		const state = "git fsck --no-dangling; git for-each-ref; git status -sb"
		before := w.host(state)
		w.serve(unasked).ok("git branch -qD old; touch a; git add a; git commit -qm two", "")
		w.undone()
		w.same("repository", w.host(state), before)
	})
}

func TestTwoServersAppendAndAreUndone(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("echo start > log")
		before := w.snapshot()
		servers := []*server{w.serve(), w.serve()}
		for round := range 6 {
			for n, s := range servers {
				s.send(fmt.Sprint(100+round), args{"command": fmt.Sprintf(
					"mkdir -p d; for i in {1..%d}; do echo %d $i >> log; echo $i >> d/$((i %% 3)); sleep 0.00$i; done", 1+3*round, n)})
			}
			for _, s := range servers {
				s.await(fmt.Sprint(100 + round))
			}
		}
		w.same("lines", w.host("wc -l < log"), "103\n")
		w.undoAll()
		w.same("files", w.snapshot(), before)
	})
}

func TestLogForReview(t *testing.T) {
	w := best(t)
	w.host("git init -q; printf 'dist\\n.env\\n' > .gitignore; mkdir src; echo 0 | tee src/a b; git add .; git commit -qm one")
	s := w.serve()
	s.ok("echo 1 > src/a; echo > scratch; mkdir dist; seq 500 | tee dist/{a,b} > dist/c; echo TOKEN=tok_4f9a8c7e6d5b > .env", "")
	middle := time.Now().Format(time.RFC3339Nano)
	s.ok("echo 2 > src/a; rm scratch; echo using tok_4f9a8c7e6d5b > b", "")
	log := func(arguments string) string {
		w.Helper()
		out, status := w.sinkguard(strings.Fields("log " + arguments)...)
		if status != 0 {
			w.Errorf("log %s: %s", arguments, out)
		}
		return out
	}
	w.same("the net diff", log("--net --path src"), "diff --git a/src/a b/src/a\n--- a/src/a\n+++ b/src/a\n@@ -1 +1 @@\n-0\n+2\n")
	for _, form := range []string{"--diff", "--net"} {
		w.says(log(form), "ignored by git: 3 (dist)", "b/.env differ", "+using [secret:TOKEN]")
		w.lacks(log(form), "+500", "tok_4f9a8c7e6d5b")
		w.says(log(form+" --ignored --secrets"), "+500", "+using tok_4f9a8c7e6d5b")
	}
	w.lacks(log("--net"), "scratch")
	w.host("echo TOKEN=tok_users_own > prod.env")
	s.ok("cp prod.env copied", "")
	w.host("echo TOKEN=tok_rotated > prod.env")
	w.says(log("--diff --path copied"), "+TOKEN=[secret:TOKEN]")
	w.says(log("--diff --path dist/c"), "+500")
	w.says(log("--net --since "+middle), "-1\n+2\n")
	w.lacks(log("--until "+middle)+log("--since 1h --path dist"), "rm scratch")
	w.says(log("--json"), `"dist/a"`)
	out, _ := w.sinkguard("log", "--since", "soon")
	w.says(out, "--since", "90m")
}

func TestLeftoversAreCleaned(t *testing.T) {
	w := best(t)
	temp := strings.TrimSpace(w.host("echo $TMPDIR"))
	count := func(glob string) int {
		found, _ := filepath.Glob(glob)
		return len(found)
	}
	w.host("mkdir ../gone ../kept")
	live := w.serve("journal: {max_age: 1h}")
	live.ok("echo live > $TMPDIR/f", "")
	for _, root := range []string{"../gone", "../kept"} {
		s := w.start(w.command(testkit.Binary(t), "serve", "--root", root))
		s.ok("touch a $XDG_CACHE_HOME/built", "")
		s.client.Close()
	}
	// What a server leaves if its supervisor is killed with it.
	w.host("mkdir -p $TMPDIR/sinkguard-session-1/tmp/d; touch $TMPDIR/sinkguard-session-1/owner; chmod 500 $TMPDIR/sinkguard-session-1/tmp")
	w.must(os.RemoveAll(w.path("../gone")))
	stores := w.home + "/.local/state/sinkguard/workspaces/"
	w.serve("journal: {max_age: 1h}").ok("touch a", "")
	if count(temp+"/sinkguard-session-1") != 0 || count(stores+"gone-*") != 1 {
		t.Error("the abandoned temp directory must go, and a recent journal must stay")
	}
	live.ok("cat $TMPDIR/f", "live\n")

	w.host("find " + stores + " -exec touch -d '2 hours ago' {} +")
	w.serve("journal: {max_age: 1h}").ok("touch b", "")
	if count(stores+"gone-*") != 0 || count(stores+"kept-*") != 1 || w.host("find ~/.cache -name built | wc -l") != "1\n" {
		t.Error("only the journal and the cache of the deleted workspace must go")
	}
}

func TestAnUndoThatRestoredNothingCanBeTriedAgain(t *testing.T) {
	w := best(t)
	w.host("git init -q; echo 1 > a; git add a; git commit -qm one; git branch other")
	id := w.serve().ok("echo 2 > a; git commit -qam two", "").Meta.ChangeID
	w.host("git switch -q other")
	w.sinkguard("undo", "--force", id)
	log, _ := w.sinkguard("log")
	w.says(log, "could not be undone")
	w.host("git switch -q main")
	if output, status := w.sinkguard("undo", "--force", id); status != 0 {
		w.Error(output)
	}
	w.wantFile("a", "1\n")
}

func TestGitSeesAnEditAfterItsCommitIsUndone(t *testing.T) {
	w := best(t)
	w.host("git init -q")
	s := w.serve()
	s.ok("echo v=1 > v; git add v; git commit -qm one; echo v=2 > v", "")
	time.Sleep(1100 * time.Millisecond) // git compares whole seconds
	s.ok("git commit -qam two", "")
	w.sinkguard("undo")
	w.says(w.host("git status -s"), " M v")
}
