//go:build unix

package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestTrackedEnvIsNotHidden(t *testing.T) {
	for _, setup := range []string{
		"git init -q",
		"git init -q; git config index.version 4",
		"git init -q --object-format=sha256",
	} {
		root := t.TempDir()
		sh(t, root, "mkdir -p a/long api intent web z; "+
			"touch a/long/name a/long/other api/.env intent/.env web/.env z/.env")
		sh(t, root, setup+"; git add a api z; git add -N intent")
		layout := workspace.New(workspace.Config{Root: root, Tracked: Tracked})
		for name, want := range map[string]workspace.Access{"api": workspace.Writable, "z": workspace.Writable,
			"web": workspace.Hidden, "intent": workspace.Hidden} {
			if got := layout.Access(filepath.Join(root, name, ".env")); got != want {
				t.Errorf("%s: Access(%s/.env) = %d, want %d", setup, name, got, want)
			}
		}
	}
}

func TestLinkedRepository(t *testing.T) {
	base := workspace.Resolve(t.TempDir())
	sh(t, base, `git init -q main; git -C main -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m one
		git -C main worktree add -q ../linked; mkdir forged; cp linked/.git forged/`)
	for name, want := range map[string]string{"linked": filepath.Join(base, "main", ".git"), "forged": "", "main": ""} {
		if got := linkedRepository(filepath.Join(base, name)); got != want {
			t.Errorf("linkedRepository(%s) = %q, want %q", name, got, want)
		}
	}
}

func TestExcludes(t *testing.T) {
	home := workspace.Resolve(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	sh(t, home, `mkdir -p project .config/git; printf '*.log' > .config/git/ignore
		echo hunter2 > key; ln -s ../key project/ignore`)
	root := home + "/project"
	hidden := []string{root + "/api/.env", root + "/a b*", home + "/key"}
	const ours = "\n.env\n/a\\ b\\*\n"
	if got := string(Excludes(root, hidden)); got != "*.log"+ours {
		t.Errorf("got %q", got)
	}
	if err := os.WriteFile(home+"/.gitconfig", []byte("[core]\nexcludesFile = ~/project/ignore\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := string(Excludes(root, hidden)); got != ours {
		t.Errorf("by way of the workspace, got %q", got)
	}
}

func TestConfigIsReadAsGitReadsIt(t *testing.T) {
	dir := t.TempDir()
	for _, config := range []string{
		"[core]\n\tbare = false\n[remote \"a b\"]\n\turl = ../x # why\n",
		"\uFEFF[Core]\r\n\tHooksPath = \".husky/_\"\r\n; comment\r\n",
		"[core] pager = \"a;b\" c ; d\n[alias]x=\"say \\\"hi\\\"\\n\"\n",
		"[branch \"a\\\"]\"]\n\tmerge = x\\\n[core]fsmonitor=y\n",
		"[branch \"a\"]\n\tmerge = x # \\\n[core]fsmonitor=y\n",
		"[a]\nb = c\\\\\nd = e",
	} {
		if err := os.WriteFile(dir+"/config", []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		settings, ok := ParseConfig([]byte(config))
		var got string
		for _, s := range settings {
			got += strings.TrimSuffix(s.Section+"."+s.Subsection, ".") + "." + s.Key + "\n" + s.Value + "\x00"
		}
		if want := sh(t, dir, "git config -z --list --file config"); got != want || !ok {
			t.Errorf("%q: got %q, %v, want %q", config, got, ok, want)
		}
	}
	if _, ok := ParseConfig([]byte("[core]\npager = \"open\n")); ok {
		t.Error("an open quote was accepted")
	}
}

func TestOnlyBookkeeping(t *testing.T) {
	const start = "[core]\nbare = false\n[remote \"origin\"]\nurl = ../up\n[branch \"old\"]\nremote = ../gone\n"
	before, _ := ParseConfig([]byte(start))
	for after, want := range map[string]bool{
		start + "[branch \"a\"]\nremote = origin\nmerge = refs/heads/a": true,
		start + "[core]\nfilemode = true":                               true,
		strings.Split(start, "[branch")[0]:                              true,
		start + "[branch \"a\"]\nremote = ext::sh":                      false,
		start + "[branch \"a\"]\nmergeoptions = -s mine":                false,
		start + "[core]\nbare = true":                                   false,
		start + "[core]\nfsmonitor = x":                                 false,
		start + "[include]\npath = ../x":                                false,
		"[core]\nbare = false\n":                                        false,
	} {
		if settings, _ := ParseConfig([]byte(after)); OnlyBookkeeping(before, settings) != want {
			t.Errorf("%q: want %v", after, want)
		}
	}
}
