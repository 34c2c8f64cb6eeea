package git

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Sources tells which of the [workspace.DependencyDirs] hold files that git tracks, as a package
// named venv does. It is safe for concurrent use.
type Sources struct {
	mu    sync.Mutex
	byTop map[string]sourceDirs
}

type sourceDirs struct {
	index fs.FileInfo // as it was when read
	dirs  map[string]bool
}

// NewSources returns a Sources that has read no index yet.
func NewSources() *Sources { return &Sources{byTop: map[string]sourceDirs{}} }

// Has reports whether git tracks more beneath dir than a placeholder such as .gitkeep.
func (s *Sources) Has(dir string) bool {
	top := Top(filepath.Dir(dir))
	index, err := os.Stat(filepath.Join(Dir(top), "index"))
	if top == "" || err != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byTop[top]
	if !os.SameFile(index, known.index) || !index.ModTime().Equal(known.index.ModTime()) {
		known = sourceDirs{index, readSourceDirs(top)}
		s.byTop[top] = known
	}
	return known.dirs[dir]
}

func readSourceDirs(top string) map[string]bool {
	dirs := map[string]bool{}
	for file := range trackedFiles(Dir(top)) {
		for dir := path.Dir(file); len(dir) > 1 && !strings.Contains(file, "/.git"); dir = path.Dir(dir) {
			if slices.Contains(workspace.DependencyDirs, path.Base(dir)) {
				dirs[filepath.Join(top, dir)] = true
			}
		}
	}
	return dirs
}
