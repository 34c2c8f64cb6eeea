package activity

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/sink"
)

// record returns a line as the first release wrote it, with no id.
func record(second int, tool, rest string) string {
	return fmt.Sprintf(`{"time":"2020-01-01T00:00:%02dZ","version":1,"server":"s","tool":%q,%s}`+"\n", second%60, tool,
		rest)
}

const (
	refused = `"verdict":"deny_shell_metachar","outcome":"refused","argument":"repo[1]","token":";","arguments":[]`
	allowed = `"verdict":"allow","outcome":"allowed","arguments":[{"name":"repo","type":"string","size":14}]`
)

func writeLog(t testing.TB, lines ...string) (stateDir string) {
	stateDir = t.TempDir()
	if err := os.WriteFile(filepath.Join(stateDir, audit.FileName), []byte(strings.Join(lines, "")),
		0o600); err != nil {
		t.Fatal(err)
	}
	return stateDir
}

func TestFolding(t *testing.T) {
	shell := func(detail, approval string) string {
		return fmt.Sprintf(`"verdict":"deny_command","outcome":"refused","arguments":[],`+
			`"shell":{"command":"sudo x","root":"/w","reason":"R","detail":%q,"approval":%q}`, detail, approval)
	}
	dir := writeLog(t,
		record(1, "clone", refused), record(2, "clone", allowed), "torn{\n",
		record(3, "run", shell("one", "")), record(4, "run", shell("two", "")), record(5, "run", shell("one", "")),
		record(6, "run", shell("three", "asked by elicitation")),
		record(7, "gone", `"verdict":"deny_command","outcome":"undelivered","arguments":[]`),
		record(8, "clone", strings.Replace(refused, `";"`, `"|"`, 1)))
	logger, closeLog, err := audit.Open(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = closeLog() }()
	audit.Screened(logger, audit.Call{Server: "s", Tool: "clone", Arguments: []byte(`{"repo":["a","b;c"]}`)},
		sink.Decision{Verdict: sink.DenyShellMetachar, Argument: "repo[1]", Token: ";", Detail: "why"})
	for _, host := range []string{"a.example.test", "b.example.test", "b.example.test"} {
		audit.Denied(logger, audit.Call{Server: "s"}, host, &approval.Grant{Server: "s", Hosts: []string{host}})
	}

	entries, more, err := open(dir, "").next(10)
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Why, " ", e.Count, e.Excerpts, e.Always != nil))
	}
	want := []string{"two 1 [sudo x] false", "one 2 [sudo x] false", "why 3 [b;c] true", "a.example.test 1 [] true",
		"b.example.test 2 [] true"}
	if err != nil || more || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, %v", got, more, err)
	}
	if latest, more, _ := open(dir, "").next(1); !more || len(latest) != 1 || latest[0].Count != 2 {
		t.Errorf("the latest one: %+v, %v", latest, more)
	}
}

func TestARecordWithoutANoteCanBeApproved(t *testing.T) {
	dir := writeLog(t, record(1, "clone", refused))
	entries, _, _ := open(dir, "s").next(1)
	if e, found, err := Find(dir, entries[0].ID); !found || e.Always.Tool != "clone" ||
		!slices.Equal(e.Always.FreeTextArgs, []string{"repo"}) {
		t.Errorf("got %+v, %v", e, err)
	}
}

func TestDamageHidesNoWholeRecord(t *testing.T) {
	repeat := record(1, "clone", `"id":"a",`+refused)
	dir := writeLog(t, repeat, repeat[:100]+"\n", strings.TrimSpace(record(2, "last", refused)))
	var out, told strings.Builder
	err := Print(t.Context(), &out, dir, Options{}, func(remark string) { told.WriteString(remark) })
	if err != nil || !strings.Contains(out.String(), "clone") || !strings.Contains(out.String(), "last") ||
		!strings.Contains(told.String(), "not a whole record") {
		t.Errorf("printed %s and told %s, %v", &out, &told, err)
	}
}

// BenchmarkFullLog reads 64 MiB in which every record is a refusal.
func BenchmarkFullLog(b *testing.B) {
	for name, kinds := range map[string]int{"repeats": 100, "distinct": 1 << 30} {
		var lines []string
		for i, size := 0, 0; size < 64<<20; i++ {
			lines = append(lines, record(i, "clone", fmt.Sprintf(`"id":"%010d",%s`, i%kinds, refused)))
			size += len(lines[i])
		}
		dir := writeLog(b, lines...)
		b.Run(name+"/list", func(b *testing.B) {
			for b.Loop() {
				if entries, _, err := open(dir, "").next(maxShown); len(entries) != min(kinds, maxShown) {
					b.Fatal(len(entries), err)
				}
			}
		})
		b.Run(name+"/find", func(b *testing.B) {
			for b.Loop() {
				if _, found, err := Find(dir, "0000000007"); !found {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestEachFindingOfTheWatchReplacesOneWarning(t *testing.T) {
	dir := t.TempDir()
	logger, closeLog, err := audit.Open(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = closeLog() }()
	// The calls overlap, and the server tries the last one again after it has answered.
	for range 3 {
		audit.Screened(logger, audit.Call{Server: "s", Tool: "t"},
			sink.Decision{Allowed: true, Verdict: sink.DenyShellMetachar, Argument: "v", Token: ";"})
	}
	for i, value := range []string{"a; id", "b; id", "b; id"} {
		audit.Watched(logger, "s", "t", sink.Decision{Verdict: sink.DenyInjection, Argument: "v"}, value, i == 2)
	}
	if got := Summary(dir); !strings.HasPrefix(got, "3 refused, 1 found") {
		t.Error(got)
	}
}
