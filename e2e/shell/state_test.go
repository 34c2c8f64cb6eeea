//go:build unix

package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestStateLastsHoweverAScriptEnds(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("lib.sh", "trap 'echo \"lib $?\"' EXIT\n")
		s := w.serve()
		for i, c := range []struct {
			script, stdout string
			status         int
		}{
			{"CHANGE; exit 3", "", 3},
			{"set -e; CHANGE; false; echo not here", "", 1},
			{"trap 'echo \"bye $?\"' EXIT; CHANGE", "bye 0\n", 0},
			{"trap 'echo \"bye $?\"; exit 5' EXIT INT; CHANGE; exit 4", "bye 4\n", 5},
			{"set -euo pipefail; f() { trap 'echo \"bye $?\"' 0; }; f; CHANGE; false", "bye 1\n", 1},
			{"trap 'echo x' EXIT; trap - EXIT; CHANGE; false; exit", "", 1},
			{"trap 'echo x' EXIT; CHANGE; trap -p", "trap -- 'echo x' EXIT\nx\n", 0},
			{". ROOT/lib.sh; CHANGE; false", "lib 1\n", 1},
			{". ROOT/lib.sh; CHANGE; exit 2", "lib 2\n", 2},
			{"CHANGE; exec echo replaced", "replaced\n", 0},
			{"CHANGE; exec >&- 2>&-; set -C; umask 777", "", 0},
			{"set -x; CHANGE", "", 0},
			{"CHANGE; (cd ..; export N=sub; trap 'echo sub' EXIT); echo | cd ..", "sub\n", 0},
		} {
			dir := w.path(fmt.Sprint("d", i))
			w.write(fmt.Sprint("d", i, "/f"), "")
			change := fmt.Sprintf("cd %s; export N=%d", dir, i)
			script := strings.NewReplacer("CHANGE", change, "ROOT", w.root).Replace(c.script)
			if r := s.run(script); r.isError || r.Stdout != c.stdout || r.ExitCode != c.status || r.Cwd != dir {
				w.Errorf("%s\n%s", script, r.text)
			}
			s.ok("pwd; printenv N", fmt.Sprintf("%s\n%d\n", dir, i))
		}
		s.ok("cd -; ls -A $TMPDIR | grep -c state; true", w.path("d11")+"\n0\n")
		if r := s.run("cd ..; ulimit -f 0; exit 3"); r.ExitCode != 3 {
			w.Errorf("a state that cannot be saved changed the status: %s", r.text)
		}
	})
}

func TestValuesLastByteForByte(t *testing.T) {
	s := best(t).serve()
	const show = `printf '%s|' "$A" "$B" "$C" "${E-unset}" | od -c`
	want := s.run(`export A=$'a\n\r\n\t\e\xff' B='"$(x)` + "`y`" + `\ '\''é %s \' C=' ~ * ' E= UID; ` + show).Stdout
	s.ok(show, want)
	s.ok("cd .; "+show, want)
	if r := s.ok("printenv C", " ~ * \n"); r.Stderr != "" {
		t.Errorf("got %s", r.text)
	}
}

func TestFunctionsLast(t *testing.T) {
	w := best(t)
	w.host("python3 -m venv --without-pip .venv")
	s := w.serve()
	path := s.run("echo $PATH").Stdout
	s.ok("source .venv/bin/activate; unrelated=1", "")
	s.ok(`command -v python; echo "[$unrelated]"`, w.path(".venv/bin/python")+"\n[]\n")
	s.ok("deactivate", "")
	s.ok(`echo $PATH$VIRTUAL_ENV; declare -F`, path)

	s.ok("shopt -s extglob\ngreet() { trap 'echo bye' EXIT; cat <<E\nhi $1\nE\n}\n"+
		"sort() { echo mine; }; export -f sort", "")
	s.ok("greet you", "hi you\nbye\n")
	s.ok("greet all | wc -l | tr -d ' '", "2\n")
	s.ok("bash -c sort", "mine\n")
	w.lacks(s.run("declare -f greet").Stdout, "sinkguard")
	s.ok("unset -f greet sort", "")
	s.ok("declare -F", "")
}

func TestKeptStateGetsRoundNoRule(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("../bin/demo", "#!/bin/sh\necho \"$@\" >> "+w.path("ran")+"\n")
		w.write("startup", "demo wipe\n")
		s := w.serve("default: allow", "deny: [demo wipe]")
		for _, calls := range [][2]string{
			{`ls() { demo "$1"; }`, "ls wipe"},
			{`run() { $program $verb; }; program=demo verb=wipe`, "run"},
			{`export A=demo B=wipe`, `eval "$A $B"`},
			{`command_not_found_handle() { demo "$1"; }`, "wipe"},
		} {
			s.run(calls[0])
			s.run(calls[1])
			w.wantFile("ran", "(missing)")
			w.host(calls[0] + "; " + calls[1] + "; rm ran")
		}
		w.needListener()
		s.run("export BASH_ENV=$PWD/startup")
		s.run("echo one | cat; bash -c :")
		w.wantFile("ran", "(missing)")
	})
}

func TestRedirectionsAreJudgedAfterExpansion(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.needListener()
		w.host("git init -q; echo old > keep")
		s := w.serve()
		s.refuses(`f=$(echo ../out); echo x > $f || true; touch marker`, "OUTSIDE_WORKSPACE")
		if r := s.run(`f=$(echo .git/hooks/pre-commit); (echo x >> $f); touch marker`); r.refusal.Reason == "" {
			w.Errorf("got %s", r.text)
		}
		w.wantFile(".git/hooks/pre-commit", "(missing)")
		w.write("script", "echo new > keep\n")
		strict := w.serve("writes: deny")
		strict.refuses(`set -- script; . ./$1; touch marker`, "REDIRECT")
		w.wantFile("keep", "old\n")
		w.wantFile("marker", "(missing)")
		// A large here-document goes through a temp file, which is no write of the script's.
		strict.ok("cd .; wc -c <<E | tr -d ' '\n"+strings.Repeat("x", 99_999)+"\nE", "100000\n")
	})
}

func TestPlainPipelines(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("a.txt", "one\n")
		w.write("b.txt", "two\n")
		s := w.serve("oversize: 1KiB", "allow: [sh]")
		r := s.ok("cat *.txt | tee both | wc -l | tr -d ' '", "2\n")
		if steps := r.Meta.Steps; len(steps) != 4 || steps[0].Command != "cat *.txt" || steps[0].OutputSize != 8 ||
			steps[1].OutputSize != 8 {
			w.Errorf("got %+v", steps)
		}
		s.ok("yes | head -n 1", "y\n")
		s.ok("echo hi | cat", "hi\n")
		w.says(s.run("cat a.txt | no-such-program").text, "no-such-program")
		s.refuses("seq 100000 | tee both | wc -l", "OVERSIZE")
		w.wantFile("both", "one\ntwo\n")
		s.ok("sh -c 'seq 1000; touch built' | tee log | wc -l | tr -d ' '", "1000\n") // a build's log streams
	})
}

func TestStepsAreShort(t *testing.T) {
	s := best(t).serve()
	s.needListener()
	for script, programs := range map[string]int{
		"for i in {1..100}; do echo x; done": 0, "for i in {1..100}; do basename $i/x; done; uname": 4,
	} {
		raw := s.client.Call("execute_command", args{"command": script})
		structured, err := json.Marshal(raw.StructuredContent)
		if s.must(err); len(structured) >= 1000 || len(s.parse(raw).Meta.Steps) != programs {
			t.Errorf("%s: %d bytes: %s", script, len(structured), structured)
		}
	}
}

func TestChoiceOfBash(t *testing.T) {
	w := best(t)
	bash, err := exec.LookPath("bash")
	w.must(err)
	w.write("bin/bash", "#!/bin/sh\necho the workspace\n")
	w.configure()
	env := w.env
	w.env = slices.Concat(env, []string{"PATH=" + w.path("bin") + ":" + w.home + "/bin"})
	if out, status := w.sinkguard("serve"); status == 0 || !strings.Contains(out, "no bash on PATH") {
		t.Errorf("status %d: %s", status, out)
	}
	w.must(os.Symlink(bash, w.home+"/bin/bash"))
	s := w.serve()
	s.ok("echo ${BASH_VERSION:+real}", "real\n")
	w.lacks(string(s.client.Request("tools/list", nil).Result), "The shell is bash")

	w.must(os.Remove(w.home + "/bin/bash"))
	w.write("../bin/bash", "#!/bin/sh\n[ \"$1\" = --version ] && echo 'GNU bash, version 3.2.57(1)' && exit\nexec "+
		bash+" \"$@\"\n")
	w.says(string(w.serve().client.Request("tools/list", nil).Result), "The shell is bash 3.2")
}
