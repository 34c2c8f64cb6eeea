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
	if sandbox, _ := shellexec.Probe(""); sandbox.Tier != "namespaces" && os.Getenv("CI") == "" {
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
	p.run("git remote remove origin; sh -c 'echo > $0/hooks/pre-push' .git 2>/dev/null; ls .git/hooks | grep -v sample; git remote", 1, "")
	p.run("rm -rf .git", 1, "")
	p.run("ls -A", 0, "probe\n")
}
