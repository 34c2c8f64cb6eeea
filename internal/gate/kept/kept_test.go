package kept

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/approval"
)

func TestAnotherProcessSeesEachChangeAtOnce(t *testing.T) {
	dir := t.TempDir()
	writer, reader := In(dir), In(dir)
	for i, host := range []string{"a.example.test", "b.example.test", "c.example.test"} {
		rule, err := writer.Keep(approval.Grant{Workspace: "/w", Hosts: []string{host}})
		if err != nil {
			t.Fatal(err)
		}
		if i == 1 { // so that the reader trusts the timestamp
			old := time.Now().Add(-time.Hour)
			_ = os.Chtimes(filepath.Join(dir, "kept"), old, old)
		}
		if got := reader.Shell("/w").Hosts; !slices.Equal(got, []string{host}) {
			t.Errorf("after keeping %s: %q", host, got)
		}
		if other := slices.Concat(reader.Shell("/other").Hosts, reader.Server("/w").Hosts); other != nil {
			t.Errorf("others got %q", other)
		}
		if _, err := writer.Drop(rule.ID); err != nil || len(reader.Rules()) != 0 {
			t.Errorf("after dropping it: %v, %v", reader.Rules(), err)
		}
	}
	if _, err := writer.Drop("../audit"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("dropping a path: %v", err)
	}
}

func TestADamagedRuleIsNamedAndCanBeDropped(t *testing.T) {
	for _, content := range []string{"", "shell: [", "version: 1\nshell:\n  root: /w\n"} {
		store := In(t.TempDir())
		rule, err := store.Keep(approval.Grant{Workspace: "/w", Hosts: []string{"example.test"}})
		if err != nil || store.Damaged() != nil {
			t.Fatal(err, store.Damaged())
		}
		if err := os.WriteFile(store.path(rule.ID), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := store.Damaged(); len(got) != 1 || !strings.Contains(got[0], "--drop "+rule.ID) ||
			store.Rules() != nil {
			t.Errorf("%q: damaged %q, rules %v", content, got, store.Rules())
		}
		if _, err := store.Drop(rule.ID); err != nil || store.Damaged() != nil {
			t.Errorf("%q, dropped: %v, %q", content, err, store.Damaged())
		}
	}
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{
		"null", "a: b", "x\nshell: {root: /}", "- y", "&a", "\x1bc", " q ", "1e3", "é\u202e", "]",
	} {
		dir := t.TempDir()
		want := approval.Grant{Server: name, Tool: name, FreeTextArgs: []string{name}}
		if _, err := In(dir).Keep(want); err != nil {
			t.Errorf("%q: %v", name, err)
		} else if got := In(dir).Rules(); len(got) != 1 || !reflect.DeepEqual(got[0].Grant, want) {
			t.Errorf("%q came back as %+v", name, got)
		}
	}
}

func TestWhatCannotBeKept(t *testing.T) {
	dir := t.TempDir()
	for name, g := range map[string]approval.Grant{
		"nothing":         {Workspace: "/w"},
		"no tool":         {Workspace: "/w", FreeTextArgs: []string{"a"}},
		"a server's rule": {Server: "s", Allow: []string{"ls"}},
		"no owner":        {Hosts: []string{"example.test"}},
		"every tool":      {Server: "s", Tool: "*", FreeTextArgs: []string{"a"}},
		"state_dir":       {Workspace: "/w", Write: []string{filepath.Join(dir, "kept")}},
		"a mix of scopes": {Server: "s", Tool: "t", FreeTextArgs: []string{"a"}, Hosts: []string{"example.test"}},
	} {
		if _, err := In(dir).Keep(g); err == nil {
			t.Errorf("%s was kept", name)
		}
	}
}

func TestTheFormatIsTheConfigs(t *testing.T) {
	for want, g := range map[string]approval.Grant{
		"shell:\n  root: /w\n  allow: [git push]\n  ports: [5432]\n": {
			Workspace: "/w", Allow: []string{"git push"}, Ports: []int{5432},
		},
		"servers:\n  s:\n    proxy:\n      confine:\n        read: [/a]\n": {Server: "s", Read: []string{"/a"}},
		"servers:\n  s:\n    guard:\n      tools:\n        t:\n          command_args: [c]\n" +
			"          commands:\n            profile: open\n": {Server: "s", Tool: "t", CommandArgs: []string{"c"}},
	} {
		if got, err := Format(g); got != "version: 1\n"+want {
			t.Errorf("got\n%s%v", got, err)
		}
	}
}
