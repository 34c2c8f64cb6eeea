package watch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

var (
	hostile = []byte(`{"repo":"x; touch marker"}`)
	script  = shell("gh repo view x; touch marker")
)

func shell(script string) injection.Exec {
	return injection.Exec{Path: "/bin/sh", Args: []string{"sh", "-c", script}}
}

func newWatch(t testing.TB) (w *Watch, clock *time.Time) {
	t.Helper()
	guard, err := sink.New(sink.Config{})
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	w = New(&gate.Gate{Guard: func() *sink.Guard { return guard }}, true)
	w.now = func() time.Time { return now }
	return w, &now
}

func (w *Watch) runs(e injection.Exec) bool { return w.allows(e, true) }

func (w *Watch) stops() bool { return !w.idle() && !w.runs(script) }

func ignore(*Call) {}

func TestHowLongACallCounts(t *testing.T) {
	for name, tt := range map[string]struct {
		end   func(*Call)
		limit time.Duration
	}{
		"answered":  {(*Call).Done, recentTime},
		"cancelled": {(*Call).Release, detachedTime},
	} {
		w, clock := newWatch(t)
		c := w.Add("t", hostile, func(*Call) { t.Errorf("%s: refused after its end", name) })
		*clock = clock.Add(2 * detachedTime) // time in flight does not count
		if w.idle() {
			t.Errorf("%s: forgotten in flight", name)
		}
		tt.end(c)
		if *clock = clock.Add(tt.limit); !w.stops() {
			t.Errorf("%s: forgotten early", name)
		}
		if *clock = clock.Add(time.Second); w.stops() {
			t.Errorf("%s: never forgotten", name)
		}
	}
}

func TestTheMiddleOfALongArgument(t *testing.T) {
	for name, tt := range map[string]struct {
		items int
		end   func(*Call)
		after time.Duration
	}{
		"answered":           {2_000, (*Call).Done, 0},
		"huge and cancelled": {10_000, (*Call).Release, 0},
		"huge and answered":  {10_000, (*Call).Done, 0},
		"huge and long gone": {10_000, (*Call).Release, recentTime + time.Second},
	} {
		w, clock := newWatch(t)
		half := strings.Repeat(`"`+strings.Repeat("a", 100)+`",`, tt.items)
		tt.end(w.Add("t", []byte(`{"repos":[`+half+`"x; touch marker",`+half+`""]}`), ignore))
		if *clock = clock.Add(tt.after); !w.runs(shell("gh repo view x; true")) || !w.stops() {
			t.Errorf("%s: the wrong script is stopped", name)
		}
	}
}

func TestOnlyAnsweredCallsMakeRoom(t *testing.T) {
	large := []byte(`{"a":"` + strings.Repeat("a", maxRecentBytes) + `"}`)
	for name, flood := range map[string]func(*Watch){
		"count": func(w *Watch) {
			for range maxRecentCalls {
				w.Add("t", nil, ignore).Done()
			}
		},
		"size": func(w *Watch) {
			w.Add("t", large, ignore).Done()
			w.Add("t", nil, ignore).Done()
		},
	} {
		w, _ := newWatch(t)
		c := w.Add("t", hostile, ignore)
		if flood(w); !w.stops() {
			t.Errorf("%s: a call in flight was pushed out", name)
		}
		c.Done()
		if flood(w); w.stops() {
			t.Errorf("%s: an answered call stayed", name)
		}
	}
}

func TestFullUntilACallIsDone(t *testing.T) {
	w, _ := newWatch(t)
	for range maxOpenCalls - 1 {
		w.Add("t", nil, nil)
	}
	if w.Full() {
		t.Error("full early")
	}
	last := w.Add("t", nil, ignore)
	if !w.Full() {
		t.Error("not full at the limit")
	}
	if last.Done(); w.Full() {
		t.Error("still full")
	}
}

func TestEachCallWithTheSameValueIsRefusedOnce(t *testing.T) {
	w, _ := newWatch(t)
	w.Add("t", hostile, ignore).Done()
	stops := map[*Call]int{}
	count := func(c *Call) { stops[c]++ }
	a, b := w.Add("t", hostile, count), w.Add("t", hostile, count)
	for range 4 {
		if !w.stops() {
			t.Fatal("the script may run")
		}
	}
	if stops[a] != 1 || stops[b] != 1 || a.Refusal() == nil || b.Refusal() == nil {
		t.Errorf("stops: %v", stops)
	}
}

func TestOneCallsTextInAnothersScript(t *testing.T) {
	const count = `grep 'hello' f | wc -l`
	for _, tt := range []struct {
		earlier, script string
		runs            bool
	}{
		{`"| wc -l"`, count, true},
		{`"cd . && echo"`, `cd . && echo hello`, true},
		{`"all:\n\tgo vet && go test -race\n"`, `go vet && go test -race`, true},
		{`"hello\\"`, `grep "say \"hello\"" f`, true},
		{`"x; touch marker"`, `grep 'hello' x; touch marker`, false},
		{`"dir/x; touch marker"`, `grep 'hello' x; touch marker`, false},
		{`"go vet && go test -race"`, `go vet && go test -race`, false},
	} {
		w, _ := newWatch(t)
		w.Add("t", []byte(`{"a":`+tt.earlier+`}`), ignore).Done()
		if w.runs(shell(tt.script)) {
			t.Errorf("%s: %q runs with no other call to explain it", tt.earlier, tt.script)
		}
		w.Add("u", []byte(`{"a":"hello"}`), ignore)
		if got := w.runs(shell(tt.script)); got != tt.runs {
			t.Errorf("%s: %q runs: %v", tt.earlier, tt.script, got)
		}
	}

	w, _ := newWatch(t)
	w.Add("t", []byte(`{"a":"| wc -l"}`), ignore)
	w.Add("t", []byte(`{"a":"hello"}`), ignore)
	if !w.runs(shell(`grep '| wc -l' f | wc -l`)) || !w.runs(shell(count)) {
		t.Error("two calls at once stop each other")
	}
}

func TestTheCallWhoseValueWasQuotedIsNotRefused(t *testing.T) {
	quoted := shell("gh repo view 'x; touch marker'")
	for unsafe, scripts := range [][]injection.Exec{{script, quoted}, {quoted, script}} {
		w, _ := newWatch(t)
		calls := []*Call{w.Add("t", hostile, ignore), w.Add("u", hostile, ignore)}
		for _, s := range scripts {
			w.runs(s)
		}
		if calls[unsafe].Refusal() == nil || calls[1-unsafe].Refusal() != nil {
			t.Errorf("call %d is not the only one refused", unsafe)
		}
	}
}

func TestAScriptOfOneOfTwoToolsIsNeithersOwn(t *testing.T) {
	push := shell("git status && git push")
	w, _ := newWatch(t)
	status, deploy := w.Add("status", nil, ignore), w.Add("deploy", nil, ignore)
	w.runs(push)
	status.Done()
	deploy.Done()
	w.Add("status", []byte(`{"flags":"&& git push"}`), ignore)
	if w.runs(push) {
		t.Error("status may run the script of deploy")
	}
}

func TestAScriptThatTheToolRanBefore(t *testing.T) {
	push := shell("git commit -F msg && git push origin")
	for _, tt := range []struct {
		tool, first string
		runs        bool
	}{
		{"save", `{"message":"hello"}`, true},
		{"other", `{"message":"hello"}`, false},
		{"save", `{"remote":"origin"}`, false},
		{"save", `{"command":"msg && git push"}`, false},
	} {
		w, _ := newWatch(t)
		guard, _ := sink.New(sink.Config{CommandArgs: []string{"command"}})
		w.gate.Guard = func() *sink.Guard { return guard }
		first := w.Add(tt.tool, []byte(tt.first), ignore)
		if !w.runs(push) {
			t.Fatalf("%s is stopped", tt.first)
		}
		first.Done()
		first.move(nil)
		w.Add("save", []byte(`{"message":"&& git push"}`), ignore)
		if got := w.runs(push); got != tt.runs {
			t.Errorf("after %s %s, runs: %v", tt.tool, tt.first, got)
		}
	}
}

func TestAnAnsweredCallThatRepeatsAToolsTemplate(t *testing.T) {
	const template = `cd "$(git rev-parse --show-toplevel)" && grep -F -e `
	w, _ := newWatch(t)
	search := func(value, more string) (ran bool, c *Call) {
		c = w.Add("search", []byte(`{"v":"`+value+`"}`), ignore)
		defer c.Done()
		return w.runs(shell(template + "'" + value + "'" + more)), c
	}
	search("first", "")
	w.Add("save", []byte(`{"v":"set -e\ncd \"$(git rev-parse --show-toplevel)\"\nmake\n"}`), ignore).Done()
	if ran, _ := search("hello", ""); !ran {
		t.Error("the tool's own syntax is blamed on the saved script")
	}
	w.Add("save", []byte(`{"v":"x; touch marker"}`), ignore).Done()
	ran, c := search("hello", " x; touch marker")
	if ran || c.Refusal() != nil || c.Explain([]byte(`{"result":{"text":"log: Permission denied"}}`)) != nil {
		t.Error("a stored injection ran, or the call that met it is refused whatever its result")
	}
	d := c.Explain([]byte(`{"result":{"text":"spawnSync /bin/sh EACCES","isError": true}}`))
	if d == nil || !strings.Contains(d.Detail, `"save"`) {
		t.Errorf("the explanation: %+v", d)
	}
}

func TestAHookedShellStartsNoDeniedProgram(t *testing.T) {
	guard, err := sink.New(sink.Config{Presets: []string{"mcp-server-commands"}})
	if err != nil {
		t.Fatal(err)
	}
	w := New(&gate.Gate{Guard: func() *sink.Guard { return guard }}, true)
	w.Add("run_command", []byte(`{"command":"python3","stdin":"os.system('reboot now'); os.system('ls -l')"}`), ignore)
	for script, want := range map[string]hook.Answer{
		"reboot now": hook.Refuse, "2>/dev/null reboot": hook.Refuse, "reboot = now": hook.Refuse,
		"ls -l": hook.Allow, "reboot() { ls; }; reboot": hook.Allow,
		"reboot now # reboot() {": hook.Refuse, "no_reboot() { ls; }; reboot now": hook.Refuse,
		"reboot now; reboot() { :; }": hook.Refuse, "reboot() { :; } & reboot now": hook.Refuse,
		"reboot() { :; }; unset -f reboot; reboot now": hook.Refuse,
	} {
		if got := w.DecideHooked(hook.Request{Path: "/bin/sh", Args: shell(script).Args}); got != want {
			t.Errorf("%s: got %q", script, got)
		}
	}
	for input, want := range map[string]hook.Answer{"reboot = 1\n": hook.Allow, "reboot = -f\n": hook.Refuse} {
		if got := w.DecideHooked(hook.Request{Input: input}); got != want {
			t.Errorf("%q as input: got %q", input, got)
		}
	}
}

func TestQuotesThatTheServerPutsBack(t *testing.T) {
	for first, runs := range map[string]bool{`ffprobe "clip.mp4"`: false, `ffprobe clip.mp4`: true} {
		w, _ := newWatch(t)
		c := w.Add("t", []byte(`{"a":"clip.mp4"}`), ignore)
		w.runs(shell(first))
		c.Done()
		w.Add("t", []byte(`{"a":"\"a\" -y \"b\""}`), ignore)
		if got := w.runs(shell(`ffprobe "a" -y "b"`)); got != runs {
			t.Errorf("after %s, runs: %v", first, got)
		}
	}
}

// BenchmarkAfterALargeCall shows what an answered call of 10 MB costs a later shell.
func BenchmarkAfterALargeCall(b *testing.B) {
	for name, lines := range map[string]int{"none": 0, "10MB": 1 << 20} {
		b.Run(name, func(b *testing.B) {
			w, _ := newWatch(b)
			w.Add("t", []byte(`{"a":"`+strings.Repeat(`a | b; c\n`, lines)+`"}`), ignore).Done()
			w.Add("t", []byte(`{"a":"hello"}`), ignore)
			e := shell(`grep 'hello' f | wc -l; true`)
			w.runs(e) // the first reads the large call
			for b.Loop() {
				w.runs(e)
			}
		})
	}
}

func TestAScriptThatAProgramRunsForItsOperand(t *testing.T) {
	for _, viaNpm := range []bool{true, false} {
		w, _ := newWatch(t)
		w.Add("t", []byte(`{"script":"jest"}`), ignore).AllowAsking(nil)
		if viaNpm {
			w.runs(shell("npm run jest"))
		}
		if w.runs(shell("jest")) != viaNpm {
			t.Errorf("by way of npm: %v, but it runs: %v", viaNpm, !viaNpm)
		}
	}
}

func TestWhatWasSeenIsRecordedAgainInANewLog(t *testing.T) {
	w, _ := newWatch(t)
	dir := t.TempDir()
	logger, closeLog, err := audit.Open(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = closeLog() }()
	w.gate.Audit = logger
	for range 2 {
		for range 2 {
			audit.Screened(logger, audit.Call{Tool: "t"}, sink.Decision{Allowed: true, Verdict: sink.Allow})
			c := w.Add("t", []byte(`{"repo":"owner/name"}`), ignore)
			w.runs(shell("gh repo view 'owner/name'"))
			c.Done()
		}
		file := filepath.Join(dir, audit.FileName)
		if log, _ := os.ReadFile(file); strings.Count(string(log), `"single"`) != 1 {
			t.Errorf("got %s", log)
		}
		_ = os.Remove(file)
	}
}
