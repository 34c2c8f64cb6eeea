package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func put(t *testing.T, root string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(name), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestAccess(t *testing.T) {
	base := Resolve(t.TempDir())
	root := filepath.Join(base, "w[1]")
	put(t, root, ".env", "api/.env.local", ".env.example", "py/.env/bin/python", "real.json", "keys/a.pem")
	put(t, base, "out/secret", "out/deep/x")
	sh(t, root, "ln -s ../out/deep link; ln -s ../out/new dangling; ln -s .env alias; "+
		"ln -s real.json .mcp.json; ln -s loop loop")
	layout := New(Config{
		Root: root, Read: []string{"../docs", "../tmp/ro"}, Write: []string{"../tmp", "../job-*"},
		Protect: []string{"deploy"}, Hide: []string{"*.pem"},
	})
	for path, want := range map[string]Access{
		"new/file": Writable, ".": Writable, "loop": Writable, "../tmp/x": Writable, "../job-1/x": Writable,
		"../docs/a": Readable, "../tmp/ro/a": Readable,
		"..": Outside, "../w[1]x": Outside, "../docs2": Outside, "link/x": Outside, "link/../secret": Outside,
		"dangling": Outside,
		".env":     Hidden, "api/.env.local": Hidden, "alias": Hidden, "keys/a.pem": Hidden, "b.pem": Hidden,
		".env.example": Writable, "py/.env": Writable, "new/.env": Writable,
		".envrc": Protected, "a/.Cursor/Hooks.json": Protected, ".cursor/rules/a": Writable,
		".husky/_/pre-commit": Protected,
		"a.code-workspace":    Protected, ".github/workflows/ci.yml": Writable,
		"node_modules/a/.vscode/tasks.json": Writable,
		"vendor/a/.envrc":                   Writable, "vendor/a/.git/config": Protected,
		".claude/node_modules/a": Protected, ".git/modules/config/HEAD": Writable,
		".git/config": Protected, ".git/hooks/pre-commit": Protected, "a/.GIT/hooks": Protected,
		".git/commondir":          Protected,
		".git/modules/a/b/config": Protected, ".git/modules/a/refs/heads/config": Writable,
		".git/refs/heads/hooks": Writable,
		".git/index":            Writable, ".mcp.json": Protected, "a/.cursor/mcp.json": Protected, "x.mcp.json": Writable,
		"deploy/prod.yaml": Protected, "deployment": Writable,
	} {
		if got := layout.Access(root + "/" + path); got != want {
			t.Errorf("Access(%s) = %d, want %d", path, got, want)
		}
	}
	if got := layout.Access("/etc/passwd"); got != Readable {
		t.Errorf("Access(/etc/passwd) = %d, want Readable", got)
	}
}

func TestListedPathsHoldInAnyCaseWhereTheFileSystemIgnoresIt(t *testing.T) {
	defer func(was bool) { ignoresCase = was }(ignoresCase)
	root := Resolve(t.TempDir())
	layout := New(Config{Root: root, Protect: []string{"Deploy"}, Hide: []string{"keys", "*.pem"}})
	for path, want := range map[string]Access{"deploy/a": Protected, "KEYS/a": Hidden, "a/b.PEM": Hidden} {
		for ignores, want := range map[bool]Access{true: want, false: Writable} {
			if ignoresCase = ignores; layout.Access(filepath.Join(root, path)) != want {
				t.Errorf("%s, ignoring case %t: want %d", path, ignores, want)
			}
		}
	}
}

func TestAHomeBeneathASystemDirectoryIsOutside(t *testing.T) {
	t.Setenv("HOME", "/opt/app")
	l := New(Config{Root: "/opt/app/project", Read: []string{"~/data"}})
	for path, want := range map[string]Access{"/opt/other": Readable, "/opt/app/a": Outside, "/opt/app/data": Readable} {
		if got := l.Access(path); got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}
