package middleware_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/sink"
)

func TestCVEs(t *testing.T) {
	for _, c := range unsafeserver.Cases() {
		t.Run(c.Server, func(t *testing.T) {
			config := sink.Config{ShellArgs: []string{c.Argument}}
			if c.Installer {
				config = sink.Config{InstallerArgs: []string{c.Argument}}
			}
			start := func(opts ...server.ServerOption) func(string) unsafeserver.Caller {
				return func(dir string) unsafeserver.Caller {
					s := unsafeserver.New(dir, opts...)
					return func(tool string, arguments any) *mcp.CallToolResult {
						raw, err := json.Marshal(arguments)
						if err != nil {
							t.Fatal(err)
						}
						return call(t.Context(), t, s, tool, string(raw))
					}
				}
			}
			r := newRig(t, config)
			c.Verify(t, start(), start(server.WithToolHandlerMiddleware(middleware.New(r.guard, r.opts...))))
		})
	}
}

func TestWireRequests(t *testing.T) {
	metachar := func(argument string) testkit.Finding {
		return testkit.Finding{Argument: argument, Token: ";", Verdict: "deny_shell_metachar"}
	}
	for arguments, want := range map[string]testkit.Finding{
		injected:                        metachar("repo"),
		`{"repo":["a","b\u003b id"]}`:   metachar("repo[1]"),
		`{"REPO":"b; id"}`:              metachar("REPO"),
		`{"repo":"b; id","repo":"a"}`:   {Verdict: "deny_uninspectable"},
		`{"repo":{"k":"b; id","k":""}}`: {Verdict: "deny_uninspectable"},
		`"repo; id"`:                    {Verdict: "deny_uninspectable"},
	} {
		t.Run(arguments, func(t *testing.T) {
			r := newRig(t, sink.Config{ShellArgs: []string{"repo"}})
			s := server.NewMCPServer("host", "1", r.protect())
			s.AddTool(mcp.NewTool("tool"), r.handle)
			got := testkit.Refused(t, call(t.Context(), t, s, "tool", arguments))
			if got.Verdict != want.Verdict || want.Token != "" && got != want {
				t.Errorf("refused as %+v, want %+v", got, want)
			}
			r.expect(t, 0, "refused")
		})
	}
}

func TestCallsWithoutArgumentsRun(t *testing.T) {
	r := newRig(t, denyAll)
	s := server.NewMCPServer("host", "1", r.protect())
	s.AddTool(mcp.NewTool("tool"), r.handle)
	request(t.Context(), t, s, "tools/call", `{"name":"tool"}`)
	call(t.Context(), t, s, "tool", `null`)
	call(t.Context(), t, s, "tool", `{}`)
	r.expect(t, 3, "allowed", "allowed", "allowed")
	if r.logs.Len() != 0 {
		t.Errorf("clean calls logged %v", r.logs.All())
	}
}

func TestRequestsBuiltInGo(t *testing.T) {
	type arguments struct {
		Repo string `json:"repo"`
		Body []byte `json:"body"`
		Next *arguments
	}
	type blob []byte
	cyclicMap := map[string]any{}
	cyclicMap["a"], cyclicMap["b"] = cyclicMap, cyclicMap
	cyclicStruct := &arguments{}
	cyclicStruct.Next = cyclicStruct
	const allow, metachar, uninspectable = "", "deny_shell_metachar", "deny_uninspectable"

	for name, tc := range map[string]struct {
		value   any
		raw     string
		verdict string
	}{
		"nil":                 {nil, "", allow},
		"nil map":             {map[string]any(nil), "", allow},
		"clean struct":        {arguments{Repo: "a/b", Body: []byte{0xff, 'a'}}, "", allow},
		"clean bytes":         {[]byte(clean), "", allow},
		"map":                 {map[string]any{"repo": "a; id"}, "", metachar},
		"typed map":           {map[string][]string{"repo": {"a", "a && id"}}, "", metachar},
		"struct":              {&arguments{Next: &arguments{Repo: "$(id)"}}, "", metachar},
		"raw message":         {json.RawMessage(injected), "", metachar},
		"bytes":               {[]byte(injected), "", metachar},
		"bytes in a map":      {map[string]any{"repo": []byte("a; id")}, "", metachar},
		"named bytes":         {map[string]any{"repo": blob("a; id")}, "", metachar},
		"bytes in a struct":   {arguments{Body: []byte("a; id")}, "", metachar},
		"nested raw message":  {map[string]any{"repo": json.RawMessage(`"a\u003b id"`)}, "", metachar},
		"nested duplicate":    {map[string]any{"repo": json.RawMessage(`{"a":1,"a":2}`)}, "", uninspectable},
		"malformed":           {json.RawMessage(`{"repo":`), "", uninspectable},
		"cyclic map":          {cyclicMap, "", uninspectable},
		"cyclic struct":       {cyclicStruct, "", uninspectable},
		"function":            {map[string]any{"f": func() {}}, "", uninspectable},
		"string":              {clean, "", uninspectable},
		"only raw":            {nil, injected, metachar},
		"only raw, clean":     {nil, clean, allow},
		"raw is the bad one":  {map[string]any{"repo": "a"}, injected, metachar},
		"map is the bad one":  {map[string]any{"repo": "a; id"}, clean, metachar},
		"both clean, unequal": {map[string]any{"repo": "a"}, clean, allow},
		"cycle beside raw":    {cyclicMap, clean, uninspectable},
	} {
		t.Run(name, func(t *testing.T) {
			params := mcp.CallToolParams{Name: "tool", Arguments: tc.value, RawArguments: json.RawMessage(tc.raw)}
			run := func(config sink.Config) (*rig, *mcp.CallToolResult) {
				r := newRig(t, config)
				result, err := middleware.New(r.guard, r.opts...)(r.handle)(t.Context(),
					mcp.CallToolRequest{Params: params})
				if err != nil {
					t.Fatal(err)
				}
				return r, result
			}
			denying, result := run(denyAll)
			if tc.verdict == allow {
				denying.expect(t, 1, "allowed")
				return
			}
			if got := testkit.Refused(t, result); got.Verdict != tc.verdict {
				t.Errorf("refused as %+v, want %s", got, tc.verdict)
			}
			denying.expect(t, 0, "refused")
			warning, _ := run(warnAll)
			warning.expect(t, 1, "warned")
		})
	}
}

func TestEditByEarlierMiddlewareIsScreened(t *testing.T) {
	r := newRig(t, denyAll)
	inPlace := editing(func(p *mcp.CallToolParams) { p.Arguments.(map[string]any)["repo"] = "a; id" })
	s := server.NewMCPServer("host", "1", inPlace, r.protect())
	s.AddTool(mcp.NewTool("tool"), r.handle)
	testkit.Refused(t, call(t.Context(), t, s, "tool", clean))
	r.expect(t, 0, "refused")
}

func TestWarnModeLogsAndRuns(t *testing.T) {
	r := newRig(t, warnAll)
	s := server.NewMCPServer("host", "1", r.protect())
	s.AddTool(mcp.NewTool("tool"), r.handle)
	if result := call(t.Context(), t, s, "tool", injected); result.IsError || testkit.Text(result) != "ran" {
		t.Errorf("result = %+v, want the handler's", result)
	}
	r.expect(t, 1, "warned")
	if r.logs.Len() != 1 {
		t.Fatalf("logged %v, want one warning", r.logs.All())
	}
	want := "map[argument:repo server:host token:; tool:tool verdict:deny_shell_metachar]"
	if got := fmt.Sprint(r.logs.All()[0].ContextMap()); got != want {
		t.Errorf("warning has %s, want %s", got, want)
	}
}

// The example passes no logger, so this also shows that findings are visible by default.
func TestExampleServer(t *testing.T) {
	for mode, wantRefusal := range map[string]bool{"deny": true, "warn": false} {
		t.Run(mode, func(t *testing.T) {
			cmd := exec.Command(testkit.Build(t, "./examples/middleware"), "-mode", mode)
			testkit.NonRoot(t, cmd)
			client := testkit.Start(t, cmd)
			client.Initialize()
			if result := client.Call("comment",
				map[string]any{"repo": "a/b", "body": "Fine; merging."}); result.IsError {
				t.Errorf("clean call failed: %s", testkit.Text(result))
			}
			if result := client.Call("comment",
				map[string]any{"repo": "a/b; id", "body": "hi"}); result.IsError != wantRefusal {
				t.Errorf("injection: isError = %v: %s", result.IsError, testkit.Text(result))
			}
			client.Close()
			if stderr := client.Stderr(); strings.Count(stderr, "deny_shell_metachar") != 1 ||
				strings.Contains(stderr, "a/b") {
				t.Errorf("stderr should name one finding and no value:\n%s", stderr)
			}
		})
	}
}

func TestNilGuardFailsAtOnce(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "guard is nil") {
			t.Errorf("recovered %s", got)
		}
	}()
	middleware.New(nil)
}

func TestDoesNotImportTheExecutor(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if list := string(deps); strings.Contains(list, "/shellexec\n") || strings.Contains(list, "/internal/sandbox") ||
		!strings.Contains(list, "sinkguard/sink\n") {
		t.Errorf("dependencies:\n%s", list)
	}
}
