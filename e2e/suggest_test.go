//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// mailServer answers every call, and splices "to" into a command line.
const mailServer = `while read -r line; do
	to=$(printf '%s' "$line" | sed -n 's/.*"to":"\([^"]*\)".*/\1/p')
	sh -c "echo $to" >/dev/null
	id=$(printf '%s' "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
	echo '{"jsonrpc":"2.0","id":'"$id"',"result":{"content":[]}}'
done`

// A home is an ordinary user's folder, with a config in it.
type home struct {
	t   *testing.T
	dir string
}

func newHome(t *testing.T, config string) home {
	h := home{t, testkit.TempDir(t)}
	if err := os.WriteFile(filepath.Join(h.dir, "config.yaml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	testkit.Give(t, h.dir)
	return h
}

func (h home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = h.dir
	testkit.NonRoot(h.t, cmd)
	return cmd
}

func (h home) proxy(flags []string, script string) *testkit.Client {
	args := slices.Concat([]string{"proxy", "--config", "config.yaml"}, flags, []string{"--", "sh", "-c", script})
	return testkit.Start(h.t, h.command(testkit.Binary(h.t), args...))
}

// sh runs a script in which $0 is sinkguard.
func (h home) sh(script string, wantStatus int) (stdout, stderr string) {
	h.t.Helper()
	var out, errs bytes.Buffer
	cmd := h.command("sh", "-c", script, testkit.Binary(h.t))
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		h.t.Fatalf("%s: %v, want status %d\n%s%s", script, err, wantStatus, &out, &errs)
	}
	return out.String(), errs.String()
}

func TestFromWarnThroughSuggestToDeny(t *testing.T) {
	type call struct {
		tool      string
		arguments map[string]string
	}
	var ordinary []call
	for _, body := range []string{"Hi Ann,\nsee you at five.", "Thanks; that works.", "The Q&A is on Monday", "ok"} {
		ordinary = append(ordinary,
			call{"send", map[string]string{"to": "ann@example.com", "body": body, "copies": "1"}},
			call{"search", map[string]string{"body": "invoice"}},
			call{"upgrade", map[string]string{"version": "1.4.4"}})
	}
	attack := call{"send", map[string]string{"to": "x; touch marker", "body": "hi"}}

	for name, tt := range map[string]struct {
		flags       []string
		otherServer bool
		checkFlags  string
	}{
		"with a name":                 {flags: []string{"--name", "mail"}, checkFlags: "--name mail"},
		"without a name":              {checkFlags: "--name sh"},
		"without, beside a named one": {otherServer: true, checkFlags: "--name sh"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t, "state_dir: state\n")
			marker := filepath.Join(h.dir, "marker")
			if tt.otherServer {
				h.proxy([]string{"--name", "other"}, mailServer).Call("send", map[string]string{"body": "ok"})
			}
			warn := h.proxy(tt.flags, mailServer)
			for _, c := range append(slices.Clone(ordinary), attack) {
				warn.Call(c.tool, c.arguments)
			}
			warn.Close()
			wantInStderr(t, warn, "sinkguard suggest")
			if err := os.Remove(marker); err != nil {
				t.Fatalf("the attack did no harm in warn mode: %v", err)
			}

			config, _ := h.sh(`"$0" suggest --config config.yaml > new.yaml && mv new.yaml config.yaml && cat config.yaml`, 0)
			t.Log("\n" + config)
			deny := h.proxy(tt.flags, mailServer)
			for _, c := range ordinary {
				if result := deny.Call(c.tool, c.arguments); result.IsError {
					t.Errorf("%v: %s", c, testkit.Text(result))
				}
			}
			for _, c := range []call{
				attack,
				{"search", map[string]string{"body": "x; touch marker"}},
				{"send", map[string]string{"unseen": "x; touch marker"}},
				{"unseen", map[string]string{"to": "$(touch marker)"}},
				{"upgrade", map[string]string{"version": "file:../evil"}},
			} {
				testkit.Refused(t, deny.Call(c.tool, c.arguments))
			}
			if _, err := os.Stat(marker); err == nil {
				t.Error("the attack ran in deny mode")
			}

			const check = `echo '{"tool":"send","arguments":{"body":"a; b"}}' | "$0" check --config config.yaml `
			h.sh(check+tt.checkFlags, 0)
			if _, stderr := h.sh(check, 0); !strings.Contains(stderr, "add --name") {
				t.Errorf("check does not say that it left a section out: %s", stderr)
			}
			if later := h.proxy([]string{"--name", "later"}, mailServer); later.Call("send", map[string]string{"body": "a; b"}).IsError {
				t.Error("a server that was added later is refused")
			}
			if !strings.Contains(config, "would refuse 1 of them") || !strings.Contains(config, " / send / to") {
				t.Error("the config does not list the attack as refused")
			}
		})
	}
}

func TestSuggestSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	h := newHome(t, "state_dir: state\n")
	for _, tt := range []struct {
		redirect string
		status   int
		says     string
	}{
		{"", 1, "no calls to learn from"},
		{">> config.yaml", 2, "cannot be appended"},
		{"> config.yaml", 1, "was emptied"},
	} {
		if stdout, stderr := h.sh(`"$0" suggest --config config.yaml `+tt.redirect, tt.status); stdout != "" || !strings.Contains(stderr, tt.says) {
			t.Errorf("%q: got %q and %q", tt.redirect, stdout, stderr)
		}
	}
}

func TestProxyWarnsOfRulesThatMatchNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, "guard: {shell_args: [repo, brnach], tools: {psuh: {shell_args: [a]}, clone: {shell_args: [repo]}}}")
	pages := []string{
		`{"tools":[{"name":"push", "description":"` + strings.Repeat("x", 353<<10) + `","inputSchema":{"properties":{"branch":{}}}}],"nextCursor":"2"}`,
		`{"tools":[{"name":"clone","inputSchema":{"properties":{"repo":{}}}}]}`,
	}
	// Through cat, a response that the client sends comes back as the server's.
	list := func(c *testkit.Client, params, page string) {
		for _, line := range []string{
			`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":` + params + `}`,
			fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"result":%s}`, page),
		} {
			c.Send(line)
			if got := c.Next(); got != line {
				t.Fatalf("relayed as %.200s", got)
			}
		}
	}

	partial := h.proxy(nil, "exec cat")
	list(partial, `{}`, pages[0])
	list(partial, `{"cursor":"elsewhere"}`, pages[1])
	if partial.Close(); partial.Stderr() != "" {
		t.Errorf("warned before the list was whole: %s", partial.Stderr())
	}

	whole := h.proxy(nil, "exec cat")
	for range 2 {
		list(whole, `{}`, pages[0])
		list(whole, `{"cursor":"2"}`, pages[1])
	}
	whole.Send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	whole.Next()
	list(whole, `{}`, `{"tools":[{"name":"push","inputSchema":{"properties":{"branch":{},"repo":{}}}}]}`)
	whole.Close()
	wantInStderr(t, whole, `"brnach"; did you mean "branch"?`, `"psuh" matches no tool`, `"clone" matches no tool`)
	if n := strings.Count(whole.Stderr(), "\n"); n != 3 {
		t.Errorf("want each of three warnings once:\n%s", whole.Stderr())
	}
}

func TestSuggestedRulesStopARedirectionWithoutTheWatch(t *testing.T) {
	t.Parallel()
	h := newHome(t, "state_dir: state\n")
	marker := filepath.Join(h.dir, "marker")
	everyday := map[string]string{"send": "ann", "find": "two words", "list": "*.txt"}
	warn := h.proxy(nil, mailServer)
	for tool, value := range everyday {
		warn.Call(tool, map[string]string{"to": value})
	}
	warn.Send(`{"jsonrpc":"2.0","id":"r","method":"tools/call","params":{"name":"list","arguments":{"to":"x > marker"}}}`)
	warn.Await(`"r"`)
	if err := os.Remove(marker); err != nil {
		t.Fatalf("the redirection did no harm in warn mode: %v", err)
	}

	config, _ := h.sh(`"$0" suggest --config config.yaml > new.yaml && mv new.yaml config.yaml && cat config.yaml`, 0)
	deny := h.proxy(nil, mailServer)
	for tool, value := range everyday {
		if result := deny.Call(tool, map[string]string{"to": value}); result.IsError {
			t.Errorf("%s: %s", value, testkit.Text(result))
		}
		for _, attack := range []string{value + " > marker", "x>marker", "$HOME"} {
			testkit.Refused(t, deny.Call(tool, map[string]string{"to": attack}))
		}
	}
	testkit.Refused(t, deny.Call("unseen", map[string]string{"to": "x > marker"}))
	if !strings.Contains(config, "would refuse 1 of them") {
		t.Errorf("the config does not list the redirection:\n%s", config)
	}
}
