package journal

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// SQLite keeps one database in up to four files. Restoring only some of them corrupts it.
var sqliteSuffixes = []string{"-wal", "-shm", "-journal"}

// sqliteFiles returns the files of the database that path would be a part of, the main one first.
func sqliteFiles(path string) []string {
	for _, suffix := range sqliteSuffixes {
		if main, ok := strings.CutSuffix(path, suffix); ok {
			path = main
			break
		}
	}
	files := []string{path}
	for _, suffix := range sqliteSuffixes {
		files = append(files, path+suffix)
	}
	return files
}

// companions returns edits that change nothing, with the state of the files that may
// belong with those of edits.
func (j *Journal) companions(edits []edit) (states []edit) {
	for _, e := range edits {
		for _, path := range sqliteFiles(string(e.Path)) {
			if now := j.index.Get(path); now.Kind == tree.File && path != string(e.Path) {
				unchanged := tree.Delta{Path: tree.Text(path), Before: now, After: now}
				states = append(states, edit{Delta: unchanged, At: e.At})
			}
		}
	}
	return states
}

// revertDatabases plans for the databases that the target wrote, each as a whole.
func (p *plan) revertDatabases() {
	for _, d := range p.parts.writes {
		files := sqliteFiles(string(d.Path))
		main := files[0]
		involved := func(path string) bool { return p.now(path).Kind == tree.File || p.oldest(path) != nil }
		if _, planned := p.groups[main]; planned || !slices.ContainsFunc(files[1:], involved) ||
			p.oldest(main) == nil ||
			p.now(main).Kind != tree.Absent && string(p.root.Head(main, 16)) != "SQLite format 3\x00" {
			continue
		}
		for _, path := range files {
			now, want, unchanged := p.now(path), tree.Entry{}, p.now(path).Size == 0
			if oldest := p.oldest(path); oldest != nil {
				_, reach := p.trace(path)
				want, unchanged = oldest.Before, reach == toStart
			}
			delete(p.want, path)
			if p.groups[path] = main; alike(now, want) {
				continue
			}
			p.conflicts[path] = !unchanged && !strings.HasSuffix(path, "-shm") && !p.resumed // readers write that too
			p.set(path, want)
		}
	}
}
