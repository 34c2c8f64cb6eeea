package git

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

func TestLinkedRepositoryMustNameTheRoot(t *testing.T) {
	for name, c := range map[string]struct {
		gitDir string
		files  map[string]string
		want   string
	}{
		"work tree": {"main/worktrees/a",
			map[string]string{"gitdir": "../../../root/.git", "commondir": "../.."}, "main"},
		"another's work tree": {"main/worktrees/a",
			map[string]string{"gitdir": "../../../other/.git", "commondir": "../.."}, ""},
		"made up in the cache": {"cache/worktrees/a",
			map[string]string{"gitdir": "../../../root/.git", "commondir": "../../../main"}, ""},
		"submodule": {"modules/a", map[string]string{"config": "[core]\n\tworktree = ../../root\n"},
			"modules/a"},
		"another's submodule": {"modules/a", map[string]string{"config": "[core]\n\tworktree = ../../other\n"}, ""},
	} {
		top := workspace.Resolve(t.TempDir())
		put := func(name, text string) {
			path := filepath.Join(top, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		put("root/.git", "gitdir: ../"+c.gitDir)
		for file, text := range c.files {
			put(c.gitDir+"/"+file, text)
		}
		if got, _ := workspace.Rel(top, linkedRepository(filepath.Join(top, "root"))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
