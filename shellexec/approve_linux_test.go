package shellexec_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// A person gives one answer to every question of a session.
type person struct {
	*testing.T
	root    string
	session *shellexec.Session
	answer  approval.Answer
	asked   []approval.Question
}

// newPerson puts stubs on PATH: demo does nothing, and npm says whether it can
// reach a port that the test has opened, as does ./probe.
func newPerson(t *testing.T, answer approval.Answer) *person {
	t.Helper()
	if sandbox, _ := shellexec.Probe(shellexec.Config{}); sandbox.Tier != "namespaces" && os.Getenv("CI") == "" {
		t.Skip("this machine has no namespaces tier")
	}
	p := &person{T: t, root: workspace.Resolve(t.TempDir()), answer: answer}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	t.Cleanup(func() { _ = listener.Close() })
	probe := fmt.Appendf(nil, "#!/bin/bash\n(: </dev/tcp/127.0.0.1/%d) 2>/dev/null && echo online || echo offline\n", listener.Addr().(*net.TCPAddr).Port)
	bin := t.TempDir()
	p.must(errors.Join(os.WriteFile(bin+"/npm", probe, 0o755), os.WriteFile(p.root+"/probe", probe, 0o755),
		os.WriteFile(bin+"/demo", []byte("#!/bin/sh\necho demo \"$@\"\n"), 0o755)))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	executor, err := shellexec.New(shellexec.Config{Root: p.root, StateDir: t.TempDir(), Deny: []policy.Rule{{Pattern: "demo wipe"}}})
	p.must(err)
	t.Cleanup(func() { _ = executor.Close() })
	p.session = executor.NewSession()
	return p
}

func (p *person) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// run checks how often a script asks, and what it prints or why it is refused.
func (p *person) run(script string, asks int, want string) {
	p.Helper()
	p.asked = nil
	result, err := p.session.Run(p.Context(), shellexec.Request{Script: script, Approver: func(_ context.Context, q approval.Question) (approval.Answer, error) {
		p.asked = append(p.asked, q)
		return p.answer, nil
	}})
	var got string
	if refusal, ok := errors.AsType[*shellexec.Refusal](err); ok {
		got = string(refusal.Reason)
	} else {
		p.must(err)
		got = result.Stdout + result.Stderr
	}
	if got != want || len(p.asked) != asks {
		p.Errorf("%s\nasked %d times and gave %q, want %d and %q", script, len(p.asked), got, asks, want)
	}
}

func TestNoRunsNothing(t *testing.T) {
	p := newPerson(t, approval.No)
	p.run("touch marker; demo; npm install", 1, "APPROVAL_REQUIRED")
	q := p.asked[0]
	if q.Command != "touch marker; demo; npm install" || q.Dir != p.root || len(q.Parts) != 2 || len(q.Extras) != 1 || !strings.Contains(q.Extras[0], "network") {
		t.Errorf("the question was %+v", q)
	}
	p.run("ls", 0, "probe\n")
}

func TestOnceIsForOneCall(t *testing.T) {
	p := newPerson(t, approval.Once)
	p.run("npm install", 1, "online\n")
	p.run("./probe", 0, "offline\n")
	p.run("demo; ./probe", 1, "demo\noffline\n")
	p.run("npm install", 1, "online\n")
}

func TestSessionExtrasGoOnlyWhereNothingElseCouldUseThem(t *testing.T) {
	p := newPerson(t, approval.Session)
	p.run("npm install", 1, "online\n")
	p.run("demo", 1, "demo\n")
	p.answer = approval.No
	p.run("cd . && npm install left-pad 2>&1 | tail -1", 0, "online\n")
	p.run("demo again; ./probe", 0, "demo again\noffline\n")
	for _, script := range []string{"npm install; ./probe", "npm install; demo", "npm install $(./probe)", "npm publish"} {
		p.run(script, 1, "APPROVAL_REQUIRED")
	}
}

func TestApprovalNeverLiftsADenial(t *testing.T) {
	p := newPerson(t, approval.Session)
	p.run("demo; demo wipe", 0, "DISALLOWED_CMD")
	p.run("demo $(echo wipe)", 1, "DISALLOWED_CMD")
	p.run("$(echo demo wipe)", 1, "DISALLOWED_CMD")
	// Nothing can be remembered of a program that has no name yet.
	p.run("$(echo npm) install", 1, "offline\n")
	if !p.asked[0].OnceOnly {
		t.Error("the session was offered")
	}
}

func TestAnAskFoundWhileRunningComesFirstNextTime(t *testing.T) {
	p := newPerson(t, approval.Once)
	p.must(os.WriteFile(filepath.Join(p.root, "steps"), []byte("npm install\n"), 0o644))
	p.run("source steps", 0, "APPROVAL_REQUIRED")
	p.run("source steps", 1, "online\n")
}

func TestGitGrants(t *testing.T) {
	p := newPerson(t, approval.Once)
	p.run("git init -q -b main", 0, "")
	p.run("git init -q && git add -A && git status -s", 0, "A  probe\n")
	p.run("git remote add origin ../elsewhere", 1, "")
	p.run("git remote", 0, "origin\n")
	p.run("git remote remove origin; sh -c 'echo > $0/hooks/pre-push' .git 2>/dev/null; ls .git/hooks | grep -v sample; git remote", 2, "pre-push\n")
	p.run("rm -rf .git", 1, "")
	p.run("ls -A", 0, "probe\n")
}

func TestSessionExtrasDoNotGoToAStandIn(t *testing.T) {
	p := newPerson(t, approval.Session)
	p.run("npm install", 1, "online\n")
	p.run("git init -q; git init -q lib; cp probe npm; cp probe git; echo './probe >&2' > helper; chmod +x helper", 0, "")
	p.run("git ls-remote lib", 1, "")
	p.answer = approval.No
	p.run(`git ls-remote "$(echo lib)"`, 0, "")
	for _, script := range []string{
		"./npm install", "env ./git ls-remote", "git --git-dir=other ls-remote lib", "git -c core.hooksPath=. ls-remote lib",
		"Npm_Config_Script_Shell=./probe npm install", "OPENSSL_CONF=my.cnf git ls-remote lib",
	} {
		p.run(script, 1, "APPROVAL_REQUIRED")
	}

	// Only expansion shows this one, so it stops, and asks when it is sent again.
	const hidden = "git ls-remote $(echo --upload-pack=./helper) lib 2>&1 | grep line"
	p.run(hidden, 0, "APPROVAL_REQUIRED")
	p.answer = approval.Once
	p.run(hidden, 1, "online\n")
}

func TestSessionExtrasDoNotFollowEarlierVariables(t *testing.T) {
	p := newPerson(t, approval.Session)
	p.run("npm install", 1, "online\n")
	p.answer = approval.No
	p.run("export NODE_ENV=test BRANCH=main GIT_PAGER=cat SAVED=$PATH", 0, "")
	p.run("npm install", 0, "online\n")
	for _, c := range []struct{ change, shown, undo string }{
		{"export GIT_SSH_COMMAND=./probe", "GIT_SSH_COMMAND=./probe", "unset GIT_SSH_COMMAND"},
		{"export npm_config_script_shell=./probe", "npm_config_script_shell=./probe", "unset npm_config_script_shell"},
		{"export all_proxy=$(printf %0400d 1)", "SHA-256", "unset all_proxy"},
		{"source ./activate", "PATH=" + p.root, "source ./deactivate"},
	} {
		p.must(errors.Join(os.WriteFile(p.root+"/activate", []byte("PATH=$PWD:$PATH; export PATH\n"), 0o644),
			os.WriteFile(p.root+"/deactivate", []byte("PATH=$SAVED\n"), 0o644)))
		p.run(c.change, 0, "")
		if p.run("npm install", 1, "APPROVAL_REQUIRED"); len(p.asked) == 1 && !strings.Contains(p.asked[0].String(), c.shown) {
			t.Errorf("the question does not show %s:\n%s", c.shown, p.asked[0])
		}
		p.run(c.undo, 0, "")
		p.run("npm install", 0, "online\n")
	}
}

func TestAJobThatFailsKeepsItsLastOutput(t *testing.T) {
	p := newPerson(t, approval.No)
	started, err := p.session.Start(t.Context(), shellexec.Request{Script: "echo stderr; touch ready; sleep 100"})
	p.must(err)
	_, err = p.session.Run(t.Context(), shellexec.Request{Script: "until [ -e ready ]; do sleep 0.01; done", Timeout: 20 * time.Second})
	p.must(errors.Join(err, p.session.Close()))
	ended, err := p.session.Follow(t.Context(), started.JobID, shellexec.Until{Timeout: 0})
	p.must(err)
	if ended.Stdout != "stderr\n" || ended.Running || ended.ExitCode != 1 || !strings.Contains(strings.Join(ended.Notes, ""), "could not carry") {
		t.Errorf("got %+v", ended)
	}
}

func TestWithNoSandboxAnActivatedEnvironmentAsksAhead(t *testing.T) {
	p := &person{T: t, root: workspace.Resolve(t.TempDir()), answer: approval.Once}
	p.must(errors.Join(os.Mkdir(p.root+"/bin", 0o755),
		os.WriteFile(p.root+"/bin/activate", []byte("PATH=$PWD/bin:$PATH; export PATH\n"), 0o644),
		os.WriteFile(p.root+"/bin/python", []byte("#!/bin/sh\necho own\n"), 0o755)))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	executor, err := shellexec.New(shellexec.Config{
		Root: p.root, StateDir: t.TempDir(), Sandbox: "off", Deny: []policy.Rule{{Pattern: "demo"}},
	})
	p.must(err)
	t.Cleanup(func() { _ = executor.Close() })
	p.session = executor.NewSession()
	p.run("source bin/activate && python", 1, "own\n")
	p.answer = approval.Session
	p.run("ls", 1, "bin\n")
	p.run("ls && python", 1, "bin\nown\n")
	p.run("python | cat", 0, "own\n")
}
