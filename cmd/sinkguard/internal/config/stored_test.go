package config

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

func loadSample(t *testing.T, path string) *File {
	t.Helper()
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return loadText(t, string(stored))
}

// A released sample is never rewritten, so a new key goes into a new one.
func TestEveryKeyHasAStoredSample(t *testing.T) {
	isSet := map[string]bool{}
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		isSet[path] = isSet[path] || !v.IsZero()
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
			return
		}
		for field, value := range v.Fields() {
			if key := field.Tag.Get("yaml"); key != "" && key != "-" {
				walk(join(path, key), value)
			}
		}
	}
	walk("", reflect.ValueOf(new(File)))
	samples, _ := filepath.Glob("testdata/version*.yaml") // the pattern is valid
	for _, sample := range samples {
		walk("", reflect.ValueOf(loadSample(t, sample)))
	}
	for path, set := range isSet {
		if !set {
			t.Errorf("no testdata/version*.yaml sets %s", path)
		}
	}
}

func TestVersion1KeepsItsSettings(t *testing.T) {
	f := loadSample(t, "testdata/version1.yaml")
	if f.Audit.MaxSize != 128<<20 || len(f.Warnings) > 0 {
		t.Errorf("audit %+v, warnings %q", f.Audit, f.Warnings)
	}
	wantShell := shellexec.Config{
		Root: "~/project", StateDir: filepath.Join(os.Getenv("HOME"), "sinkguard-state"), Profile: "readonly",
		Allow: []policy.Rule{{Pattern: "make lint"}},
		Ask:   []policy.Rule{{Pattern: "git tag"}},

		Deny: []policy.Rule{{Pattern: "git clean -f"}, {Pattern: "cargo publish", Message: "Releases go through CI."}},

		Default: policy.Deny, Writes: policy.Ask, Sandbox: "required", Network: true,
		Sockets: []string{"/run/postgresql/.s.PGSQL.5432"}, Read: []string{"~/datasets"}, Write: []string{"../build"},
		Protect: []string{"migrations", f.Path}, Hide: []string{"*.key"}, Env: []string{"PG*"},
		Timeout: 90 * time.Second, MaxOutput: 64 << 10, MaxMemory: 2 << 30, Oversize: 4 << 20,
		MirrorDir: "~/mirror", MirrorSize: 1 << 30, NoJournal: true,
		Journal: shellexec.JournalConfig{
			Exclude: []string{"tmp"}, Include: []string{"dist"},
			MaxFileSize: 8 << 20, MaxFiles: 5000, MaxSize: 256 << 20, MaxAge: 7 * 24 * time.Hour,
		},
	}
	if got := f.ShellConfig(); !reflect.DeepEqual(got, wantShell) {
		t.Errorf("shell:\ngot  %+v\nwant %+v", got, wantShell)
	}
	wantProxy := Proxy{
		ShellReplaces: []string{"page_script"},
		Tools:         proxy.Filter{Allow: []string{"page_*"}, Deny: []string{"get_token", "page_delete"}},
	}
	if got := f.ProxyFor("wiki"); !reflect.DeepEqual(got, wantProxy) {
		t.Errorf("proxy:\ngot  %+v\nwant %+v", got, wantProxy)
	}
}

func TestVersion1KeepsItsVerdicts(t *testing.T) {
	f := loadSample(t, "testdata/version1.yaml")
	for _, tt := range []struct {
		server, tool, arguments string
		verdict                 sink.Verdict
		allowed                 bool
	}{
		{"", "t", `{"note":"a; b","release":"next","reducer":"min","title":"a & b","line":"uptime"}`, sink.Allow, true},
		{"", "t", `{"host":"a > b"}`, sink.DenyShellMetachar, false},
		{"", "t", `{"unnamed":"a; b"}`, sink.DenyShellMetachar, false},
		{"", "t", `{"title":["a"]}`, sink.DenyShellMetachar, false},
		{"", "t", `{"fields":{"a b":1}}`, sink.DenyShellMetachar, false},
		{"", "t", `{"release":"latest"}`, sink.DenyNotAVersion, false},
		{"", "t", `{"reducer":"sum"}`, sink.DenyDispatchName, false},
		{"", "t", `{"ref":"-x"}`, sink.DenyOption, false},
		{"", "t", `{"line":"reboot"}`, sink.DenyCommand, false},
		{"", "t", `{"line":"df"}`, sink.AskCommand, false},
		{"", "draft_mail", `{"note":"a; b"}`, sink.DenyShellMetachar, true},
		{"wiki", "t", `{"host":"a; b"}`, sink.Allow, true},
	} {
		guard, err := f.NewGuard(tt.server)
		if err != nil {
			t.Fatal(err)
		}
		if d := guard.Check(tt.tool, []byte(tt.arguments)); d.Verdict != tt.verdict || d.Allowed != tt.allowed {
			t.Errorf("%+v: got %s, allowed %t", tt, d.Verdict, d.Allowed)
		}
	}
}
