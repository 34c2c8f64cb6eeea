//go:build unix

package shell

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// These run on macOS itself, and on Linux against a model of sandbox-exec.

// withYes runs a call that must ask first, and again with the person's yes.
func (s *server) withYes(tool string, arguments args) {
	s.Helper()
	r := s.call(tool, arguments)
	if out, status := s.sinkguard("approve", r.refusal.ApprovalID); status != 0 {
		s.Fatalf("%v did not ask: %s\n%s", arguments, r.text, out)
	}
	if r = s.call(tool, arguments); r.isError || r.ExitCode != 0 {
		s.Errorf("%v: %s", arguments, r.text)
	}
}

func TestSeatbeltConfinesFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "seatbelt")
	w.write("../decoy", "the decoy")
	w.write("api/.env", "TOKEN=1\n")
	w.write("try", "#!/bin/sh\neval \"$1\"\n") // a program, so the policy sees no path
	s := w.serve(`hide: ["*.pem"]`)
	report, _ := w.sinkguard("doctor")
	w.says(report, "sandbox    seatbelt", "start-up check")

	s.withYes("execute_command", args{"command": "git init -q"})
	r := s.ok("cat <<EOF >a\ntext\nEOF\ngit add a && git commit -qm first && cd api && export A=1 && cat ../a",
		"text\n")
	if r.Meta.Sandbox != "seatbelt" {
		t.Errorf("meta.sandbox is %q", r.Meta.Sandbox)
	}
	s.ok(`cd .. && echo $A > "$(mktemp)" && ./try 'mkdir -p node_modules/x && echo $A > node_modules/x/.envrc'`, "")
	for _, script := range []string{
		"cat ../decoy", "echo >../new", "cat api/.env", "mv api moved", "echo >new.pem", "echo >.mcp.json",
		"echo >api/.envrc", "echo >.git/hooks/pre-commit", "echo >>.git/config", "mv .git old", "ln -s api .cursor",
		"ln .git/config alias",
	} {
		s.fails("./try '"+script+"'", "not permitted")
	}
	w.wantFile("../new", "(missing)")

	s.ok("git clone -q . copy && cat copy/a", "text\n")
	s.withYes("execute_command", args{"command": "mkdir -p .github/workflows"})
	s.withYes("write_file", args{"path": ".vscode/settings.json", "content": "{}"})
	s.withYes("execute_command", args{"command": "echo {} >.mcp.json"})
	s.withYes("execute_command", args{"command": "git remote add origin ../elsewhere"})
	s.fails("./try 'echo >.mcp.json'", "protected")
	w.wantFile(".mcp.json", "{}\n")
}

func TestSeatbeltSendsTheNetworkToTheFilter(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "curl")
	listen := func() (url, port string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(w, "hello")
		}))
		t.Cleanup(server.Close)
		return server.URL, server.URL[strings.LastIndex(server.URL, ":")+1:]
	}
	host, hostPort := listen()
	local, localPort := listen()
	other, otherPort := listen()
	s := newWorld(t, "seatbelt").serve(`hosts: ["127.0.0.1:`+hostPort+`"]`, "ports: ["+localPort+"]")
	const proxied = `curl -fsS --noproxy '' `

	s.call("write_file", args{"path": "a", "content": "b"}) // its worker, whose filter is gone, must not be used again
	s.ok("touch b; "+proxied+host, "hello")
	s.fails(proxied+other, "is not among the allowed")
	s.fails("curl -sS "+host, "needs a grant")
	s.ok("curl -sS "+local, "hello")
	s.fails("curl -sS "+other, `{"ports":[`+otherPort+`]}`)
	var port int
	_, _ = fmt.Sscan(otherPort, &port)
	s.withYes("execute_command", args{"command": "curl -sS " + other, "access": args{"ports": []int{port}}})
	s.fails("curl -sS " + other)
}

func TestSeatbeltHidesALaterEnvFileFromAJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "seatbelt")
	w.write("serve", "#!/bin/sh\necho started; until [ -e go ]; do sleep 0.1; done; cat .env.example; cat .env\n")
	s := w.serve()
	id := s.call("execute_command", args{"command": "./serve", "run_in_background": true}).JobID
	s.call("job", args{"action": "wait", "id": id, "pattern": "started", "wait_ms": 30000})
	w.write(".env.example", "example\n")
	w.write(".env", "mine\n")
	w.write("go", "")
	r := s.call("job", args{"action": "wait", "id": id, "wait_ms": 30000})
	w.says(r.text, "example\n", "not permitted")
	w.lacks(r.text, "mine")
}

func TestSeatbeltHidesALaterEnvFileFromACall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "seatbelt")
	// A profile cannot tell who makes a file, so the script stands in for the user.
	w.write("generate", "#!/bin/sh\nmkdir app; echo mine >app/.env && echo made; mv app/.env moved; cat app/.env\n")
	s := w.serve()
	r := s.run("./generate")
	w.says(r.text, "made\n", "app/.env is hidden")
	w.lacks(r.text, "mine")
	w.wantFile("app/.env", "mine\n")
	s.ok("echo A=own >.env && cat .env", "A=own\n")
	s.ok("(cd app && cp ../.env .env.test && cat .env.test)", "A=own\n")

	// Neither naming such a file nor cloning opens those that are made elsewhere.
	w.host("git init -q seed && cd seed && echo A=cloned >.env && git add .env && git commit -qm first")
	w.write("generate", "#!/bin/sh\necho mine >\"$1\"; cat \"$1\"\n")
	for _, script := range []string{
		"./generate .env.a", "git clone -q seed b && ./generate .env.b", "git clone -q seed c && ./generate app/.env.c",
	} {
		w.lacks(s.fails(script, "not permitted").text, "mine")
	}
	s.ok("git clone -q seed d && rev d/.env", "denolc=A\n")
}

func TestSeatbeltDoesAGitCommandWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "seatbelt")
	w.host(`git init -qb main && echo 1 | tee a .mcp.json && git add . && git commit -qm first && git switch -qc next &&
		mkdir .vscode && echo 2 | tee a .mcp.json .vscode/notes && git add . && git commit -qm second &&
		git switch -q main`)
	const state = "git branch --show-current; git status --short; cat a .mcp.json"
	s := w.serve()
	w.says(s.run("git switch -q next").text, "rolled back", ".mcp.json")
	if got := w.host(state); got != "main\n1\n1\n" {
		t.Errorf("after a refusal: %q", got)
	}
	s.withYes("execute_command", args{"command": "git switch -q next"})
	s.send("1", args{"command": state + " .vscode/notes"})
	w.says(s.await("1").text, "next\n2\n2\n2\n")
}

func TestSeatbeltOpensWhatItsNotesAdvise(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "seatbelt")
	w.host("git init -q && git config core.hooksPath hooks && git init -q inner")
	s := w.serve()
	for script, path := range map[string]string{"mkdir hooks": "hooks/", "mkdir .zed": ".zed/",
		"rm -r inner": "inner"} {
		w.write("step", "#!/bin/sh\n"+script+"\n")
		s.fails("./step", "not permitted", `access: {"write":[`)
		s.withYes("execute_command", args{"command": "./step", "access": args{"write": []string{path}}})
	}
}
