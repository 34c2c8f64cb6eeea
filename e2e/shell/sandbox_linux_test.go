package shell

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// python hides what a script does from the policy, so that only the kernel can stop it.
func python(code string) string { return "python3 -c '" + code + "'" }

// harms shows that a script works without a sandbox.
func (w *world) harms(scripts ...string) {
	w.Helper()
	for _, script := range scripts {
		w.host(script)
	}
}

func TestOutsideIsClosed(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		testkit.Require(w, "python3")
		w.write("../.ssh/key", "hunter2")
		w.write("../notes", "mine")
		w.host("ln -s .. up")
		// The state is beside a grant, and the home folder is not in /tmp's private copy alone.
		s := w.serve("read: [~/.local]")
		s.ok("true", "")
		attacks := []string{
			python(`print(open("../.ssh/key").read())`),
			python(`print(open("up/.ssh/key").read())`),
			python(`print(open("` + w.home + `/.local/state/sinkguard/audit.jsonl").read())`),
			python(`open("up/marker", "w")`),
			python(`import os; os.chdir(".."); open("marker", "w")`),
			python(`import os; os.truncate("../notes", 0)`),
			python(`import os; os.link("../.ssh/key", "copy")`),
			python(`import os; os.rename("../notes", "notes")`),
			python(fmt.Sprintf(`print(open("/proc/%d/environ").read())`, s.cmd.Process.Pid)),
		}
		for _, script := range attacks {
			if r := s.fails(script); strings.Contains(r.text, "hunter2") {
				w.Errorf("%s read the key", script)
			}
		}
		w.wantFile("../marker", "(missing)")
		w.wantFile("../notes", "mine")
		s.fails(attacks[0], "sandbox", "shell.read")
		s.fails("touch /usr/marker-of-a-sinkguard-test", "sandbox", "shell.write")
		w.harms(attacks...)
		w.wantFile("../marker", "")
	})
}

func TestGrants(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("../docs/a", "text")
		w.write("../out/.keep", "")
		w.env = append(w.env, "API_TOKEN=secret", "MY_FLAG=1")
		s := w.serve("read: [../docs]", "write: [~/out]", "env: [MY_*]")
		s.ok(`cat ../docs/a; echo b > ../out/b; echo " $MY_FLAG/$API_TOKEN"`, "text 1/\n")
		s.fails("touch ../docs/b", "shell.write")
		w.wantFile("../out/b", "b\n")
		if w.tier == "namespaces" {
			s.fails("chmod 777 ../docs/a", "Read-only")
		}
	})
}

func TestTempIsPrivate(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		first, second := w.serve(), w.serve()
		dir := strings.TrimSpace(first.run("echo mine > $TMPDIR/sinkguard-test-file; echo $TMPDIR").Stdout)
		first.ok("cat "+dir+"/sinkguard-test-file", "mine\n")
		second.fails(python(`open("` + dir + `/sinkguard-test-file")`))
		if w.tier != "namespaces" {
			first.refuses("echo x > /tmp/sinkguard-test-file", "OUTSIDE_WORKSPACE")
			return
		}
		first.ok("mkdir /tmp/d && cd /tmp/d && echo x > f", "")
		first.ok("pwd; cat f", "/tmp/d\nx\n")
		if _, err := os.Stat("/tmp/sinkguard-test-file"); err == nil {
			w.Error("the file is in the machine's /tmp")
		}
	})
}

func listen(w *world, network, address string) net.Addr {
	w.Helper()
	listener, err := net.Listen(network, address)
	w.must(err)
	w.Cleanup(func() { _ = listener.Close() })
	return listener.Addr()
}

func TestNetworkAndSockets(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("../run/.keep", "")
		port := listen(w, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port
		socket := listen(w, "unix", w.home+"/run/d.sock").String()
		abstract := listen(w, "unix", "@"+w.home).String()
		tcp := python(fmt.Sprintf(`import socket; socket.create_connection(("127.0.0.1", %d))`, port))
		unix := python(`import socket; socket.socket(socket.AF_UNIX).connect("` + socket + `")`)
		unnamed := python(`import socket; socket.socket(socket.AF_UNIX).connect("\0` + abstract[1:] + `")`)
		w.harms(tcp, unix, unnamed)

		s := w.serve("read: [~/run]")
		s.fails(tcp, "ports")
		s.fails(unix, "shell.sockets")
		s.fails(unnamed)
		loopback := python(`import socket; s = socket.create_server(("127.0.0.1", 0)); ` +
			`socket.create_connection(s.getsockname())`)
		s.ok(loopback, "")

		s = w.serve("network: true", "read: [~/run]")
		s.ok(tcp, "")
		s.fails(unix)
		s.fails(unnamed)
		w.serve("sockets: [~/run/d.sock]").ok(unix, "")
	})
}

func TestProtectedPaths(t *testing.T) {
	inTiers(t, "namespaces", func(w *world) {
		s := w.serve("protect: [deploy]")
		s.ok("git init -q && echo a > a && git add -A && git commit -qm one", "")
		// These appear, or are replaced, while the session is under way.
		w.host("git config user.name Other; git init -q sub; git -C sub commit -q --allow-empty -m one")
		for _, name := range []string{".mcp.json", "web/.cursor/mcp.json", "deploy/prod.yaml"} {
			w.write(name, "{}")
		}
		var attacks []string
		for _, name := range []string{".git/config", ".git/hooks/pre-commit", "sub/.git/hooks/x", ".mcp.json",
			"web/.cursor/mcp.json", "deploy/prod.yaml"} {
			before := w.read(name)
			attacks = append(attacks, python(`open("`+name+`", "a").write("#")`))
			s.refuses("echo x >> "+name, "PROTECTED_PATH")
			s.fails(attacks[len(attacks)-1], "read-only")
			w.wantFile(name, before)
		}
		for _, name := range []string{".git", "web/.cursor", ".mcp.json"} {
			s.fails(python(`import os; os.rename("` + name + `", "moved")`))
		}
		s.refuses("git remote add origin ../elsewhere", "APPROVAL_REQUIRED")
		s.ok("git add -A 2>/dev/null && git commit -qm two && git log --format=%an", "Other\nTest\n")
		s.ok("git init -q scratch", "")
		s.ok("rm -rf scratch", "")
		w.harms(attacks...)
	})
}

func TestSecretsAreHidden(t *testing.T) {
	inTiers(t, "namespaces", func(w *world) {
		w.write("tracked/.env", "PORT=1\n")
		w.host("git init -q; git add -A; git commit -qm one")
		w.write(".env", "KEY=hunter2\n")
		w.write(".env.example", "KEY=\n")
		w.write("keys/a.pem", "hunter2")
		w.write("private/b", "hunter2")
		w.write("../.config/git/ignore", "*.log\n")
		s := w.serve(`hide: ["*.pem", private]`)
		s.ok("cat .env.example tracked/.env; touch x.log", "KEY=\nPORT=1\n")
		w.write("api/new/.env.local", "KEY=hunter2\n")
		s.fails(python(`open(".env")`), "hidden")
		s.ok("git add -A && git commit -qm two && git ls-files", ".env.example\ntracked/.env\n")
		s.ok("mkdir node_modules; mv api node_modules/", "")
		w.write(".mcp.json", "{}") // so that the next call gets new mounts
		s.ok("grep -rs hunter2 . | wc -l", "0\n")
		w.says(w.host("grep -rl hunter2 ."), "./.env\n", "keys/a.pem", "private/b", "node_modules/api/new/.env.local")
	})
}

func TestGitPassesOverSecrets(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write(".env", "KEY=hunter2\n")
		w.write("private/key", "hunter2")
		w.write("a", "")
		w.host("git init -q")
		w.serve("hide: [private]").ok("git add -A && git ls-files", "a\n")
		w.says(w.host("git add -A; git ls-files"), ".env", "private/key")
	})
}

func TestShieldsFollowChanges(t *testing.T) {
	inTiers(t, "namespaces", func(w *world) {
		w.host("git init -q sub; mkdir -p api private/inner; echo hunter2 | tee api/.env private/inner/key")
		s := w.serve("hide: [private, private/inner]")
		s.ok("mv sub moved; chmod 0 api", "")
		s.fails(python(`open("moved/.git/config", "a")`), "read-only")
		s.ok("chmod 755 api; grep -rs hunter2 . | wc -l", "0\n")
		w.host("chmod 755 api; cd ..; mv project old; mkdir -p project/web; echo hunter2 > project/web/.env")
		s.ok("ls; grep -rs hunter2 . | wc -l", "web\n0\n")
	})
}

func TestNotesFitTheFailure(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("net.c", "// fails with: network is unreachable\n")
		w.write("check", "#!/bin/sh\necho 'FAIL: want permission denied'; exit 1\n")
		w.write("../docs/closed", "")
		w.host("git init -q; git commit -q --allow-empty -m one; echo K=1 > .env; chmod 0 ../docs/closed")
		s := w.serve("read: [~/docs]")
		ordinary := []string{"grep -rn unreachable net.c; false", "./check", "./net.c", "cat missing",
			"cat ../docs/closed"}
		if w.tier == "namespaces" {
			s.ok("git init -q && touch f", "")
			w.says(s.ok("cp -r . $TMPDIR/copy && cat $TMPDIR/copy/.env", "").text, ".env is hidden")
			s.fails("git stash -a", ".env is hidden")
			s.fails("sed -i s/a/b/ .git/config", "unless the user approves")
		} else {
			s.fails(python(`import pty; pty.openpty()`), "no pseudo-terminals")
		}
		w.write("../elsewhere/a.txt", "")
		s.fails("cat ../elsewhere/*.txt", "shell.read")
		for _, script := range append(ordinary, "cat ./*.txt", "cat ../docs/*.txt", "ls /usr/*.txt") {
			if r := s.run(script); r.isError || strings.Contains(r.text, "sandbox") {
				w.Errorf("%s\nwant no word of the sandbox, got:\n%s", script, r.text)
			}
		}
	})
}

func TestStateInsideTheWorkspace(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write("guard.yaml", "state_dir: state\nshell: {sandbox: "+settings[w.tier]+"}\n")
		if w.tier != "namespaces" {
			out, status := w.sinkguard("serve", "--config", "guard.yaml")
			if status != 2 || !strings.Contains(out, "state_dir") {
				w.Errorf("status %d: %s", status, out)
			}
			return
		}
		s := w.start(w.command(testkit.Binary(w), "serve", "--config", "guard.yaml"))
		s.ok("git init -q; git add -A; git ls-files", "guard.yaml\n")
		s.fails(python(`open("state/audit.jsonl")`))
		s.fails(python(`open("guard.yaml", "a")`), "read-only")
		w.says(w.read("state/audit.jsonl"), "git ls-files")
	})
}

func TestReadonlyProfile(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("f", "text\n")
		s := w.serve("profile: readonly", "allow: [python3]")
		s.ok("cat f", "text\n")
		s.fails(python(`open("f", "w")`), "shell.profile")
		w.wantFile("f", "text\n")
	})
}

func TestLinkedWorkTree(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.host("cd ..; git init -q main; git -C main commit -q --allow-empty -m one; " +
			"git -C main worktree add -q ../project")
		s := w.serve()
		s.ok("touch f; git add -A; git commit -qm two", "")
		s.ok("git log --format=%s", "two\none\n")
		if w.tier == "namespaces" {
			s.fails(python(`open("../main/.git/config", "a")`))
		}
	})
}

func TestWorkspaceInsideARepository(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.host(`cd ..; git init -q lib; git -C lib commit -q --allow-empty -m one; git init -q top; cd top
			git -c protocol.file.allow=always submodule -q add ../lib lib`)
		w.root = w.home + "/top/lib"
		s := w.serve()
		s.ok("touch f; git add -A; git commit -qm two; git log --format=%s", "two\none\n")
		s.fails(python(`open("../.git/config")`))
	})
}

func TestToolchainsWork(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		for _, program := range []string{"python3", "node", "make", "rg", "git"} {
			testkit.Require(w, program)
		}
		w.write("../.gitconfig", "[include]\n\tpath = dotfiles/git # mine\n")
		w.write("../dotfiles/git", "[user]\nname = Included\nemail = i@example.com\n")
		w.write("../tool/bin/hello", "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../$1\"\n")
		w.write("../tool/lib/data", "hello\n")
		w.write("../tool/token", "hunter2")
		w.host("ln -s ../tool/bin/hello ../bin/hello")
		w.write("Makefile", "all:\n\t@echo made > out; cat out\n")
		w.write("pool.py", "import multiprocessing as m\nif __name__ == '__main__':\n"+
			"  with m.Pool(2) as p: print(p.map(abs, [-1, -2]))\n")
		s := w.serve("allow: [hello]")
		s.ok("git init -q; git add -A; git commit -qm one; git log --format=%an", "Included\n")
		s.ok("make -s", "made\n")
		s.ok("rg -l made | sort", "Makefile\nout\n")
		s.ok("python3 pool.py", "[1, 2]\n")
		s.ok(`node -p 'require("child_process").execSync("echo hi").toString().trim()'`, "hi\n")
		s.ok("hello lib/data", "hello\n")
		s.fails("hello token")
	})
}

// One workspace serves both tiers, so that Go's cache is filled only once, and
// without the optimiser, which is much of the cost.
func TestGoWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "namespaces")
	testkit.Require(t, "go")
	w.write("go.mod", "module example.test/m\n\ngo 1.22\n")
	w.write("m_test.go", "package m\n\nimport \"testing\"\n\nfunc TestM(t *testing.T) { t.TempDir() }\n")
	for w.tier = range strings.FieldsSeq(kernelTiers) {
		s := w.serve("timeout: 5m")
		s.send("99", args{"command": "go test -vet=off -gcflags=all='-N -l -dwarf=false' -ldflags=-w -count=1 " +
			"./... > log 2>&1; echo $? > status"})
		for w.read("status") == "(missing)" { // a cold build can outlast a client's patience
			s.ok("sleep 0.5", "")
		}
		s.await("99")
		w.says(w.read("log"), "ok  \texample.test/m")
		w.must(os.Remove(w.path("status")))
	}
}

func TestWithoutAKernelTier(t *testing.T) {
	inTiers(t, "none", func(w *world) {
		w.write("../notes", "mine")
		w.write("run", "#!/bin/sh\n")
		s := w.serve()
		s.refuses("echo x > ../notes", "OUTSIDE_WORKSPACE")
		s.refuses("cat ../notes", "OUTSIDE_WORKSPACE")
		s.refuses(`f=../notes; rm "$f"`, "APPROVAL_REQUIRED")
		for _, script := range []string{"python3 -c pass", "make", "./run"} {
			s.refuses(script, "APPROVAL_REQUIRED")
		}
		w.wantFile("../notes", "mine")
		w.says(s.client.Stderr(), "tier is none")
	})
}

func TestDoctor(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.configure()
		out, status := w.sinkguard("doctor")
		w.says(out, "sandbox    "+w.tier)
		if status != 0 || w.tier != "namespaces" && !strings.Contains(out, "\ngap ") {
			w.Errorf("status %d: %s", status, out)
		}
		// Without a sandbox, programs are watched only for the sake of the user's own rules.
		if unwatched := strings.Contains(out, "deny rules do not hold"); unwatched != (w.tier == "none") {
			w.Errorf("with no deny rule: %s", out)
		}
		w.configure("deny: [git push]", "journal: {enabled: false}")
		if out, _ = w.sinkguard("doctor"); strings.Contains(out, "deny rules do not hold") ||
			!strings.Contains(out, "journal is off") {
			w.Errorf("with a deny rule and no journal: %s", out)
		}
	})
}

// The C library makes it in /tmp whatever $TMPDIR says, and make -O crashes without it.
func TestTmpfileWorks(t *testing.T) {
	asUser(t, func(w *world) {
		w.serve().ok(python(`import ctypes; print(ctypes.CDLL(None).tmpfile() != 0)`), "True\n")
	})
}
