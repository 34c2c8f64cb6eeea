package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
)

func TestAKeptRuleIsAConfig(t *testing.T) {
	for _, g := range []approval.Grant{
		{Server: "s", Tool: "t", FreeTextArgs: []string{"a"}},
		{Server: "s", Tool: "resources/read", UnwatchedArgs: []string{"uri"}},
		{Server: "s", Tool: "t", CommandArgs: []string{"a"}, Allow: []string{"git push"}},
		{Server: "s", Tool: "t", CommandArgs: []string{"a"}},
		{Server: "s", Hosts: []string{"example.test"}, Write: []string{"/data"}},
		{
			Workspace: "/w", Allow: []string{"make"}, Hosts: []string{"example.test"}, Ports: []int{80},
			Read: []string{"/r"},
		},
	} {
		src, err := kept.Format(g)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(src+"guard: {screen_all_str_args: true}"), 0o600); err != nil {
			t.Fatal(err)
		}
		if file, err := Load(path); err != nil {
			t.Errorf("%s: %v", src, err)
		} else if err := file.Err(); err != nil {
			t.Errorf("%s: %v", src, err)
		}
	}
}

func TestSalvage(t *testing.T) {
	for _, src := range []string{
		"guard: [\nstate_dir: kept here # a comment\n",
		"\ufeffstate_dir: 'kept here'\r\nshel: {}\r\n",
		`{"guard": {"mode": deny, "state_dir": "kept here"`,
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(src), 0o600); err != nil {
			t.Fatal(err)
		}
		if file := Salvage(path); file == nil || file.StateDir != filepath.Join(filepath.Dir(path), "kept here") {
			t.Errorf("%q: %+v", src, file)
		}
	}
}
