// Package journal records what each call changes in a workspace, by whatever
// program, and can undo it.
//
// Begin takes the before-images and End finds what differs. Any number of
// calls may run at once, in one process or several: the store is locked only
// inside this package's methods. A call whose process dies is completed by
// whoever uses the store next. format.go describes the stored files.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Config names a workspace and bounds its journal. A zero limit means its default.
type Config struct {
	// Root is the workspace. Its store is a directory under StateDir, which many
	// workspaces and processes may share. Both are required.
	Root, StateDir string
	// Exclude adds to the default exclusions, and Include takes from both. An
	// entry is a glob for a name at any depth or, with a slash, a path from Root.
	Exclude, Include []string
	// MaxFileSize is the largest file whose content is kept: 16 MiB.
	MaxFileSize int64
	// MaxFiles is the most files and directories that Root may hold: 250,000.
	MaxFiles int
	// MaxSize bounds the store: 2 GiB. The copy of Root may take three quarters.
	MaxSize int64
	// MaxAge is how long a change is kept: 30 days.
	MaxAge time.Duration
	// Own are directories that the caller itself writes while calls run. Like
	// StateDir, they are not seen at all.
	Own []string
	// Protected, if set, names root-relative paths that End may have to revert.
	// They are kept whatever the exclusions say, unless a directory above them is
	// left out. It is called from several goroutines.
	Protected func(rel string) bool
}

// Journal is one workspace's change record. It is safe for concurrent use.
type Journal struct {
	config Config
	dir    string
	rules  tree.Rules
	turn   chan struct{} // held by the goroutine that has, or waits for, the store's lock
	store  *store        // nil until first used, and after an error
}

// Open checks c. It creates nothing, reads no tree and keeps no lock.
func Open(c Config) (*Journal, error) {
	if c.Root == "" || c.StateDir == "" {
		return nil, errors.New("the journal needs a root and a state directory")
	}
	if c.MaxFileSize < 0 || c.MaxFiles < 0 || c.MaxSize < 0 || c.MaxAge < 0 {
		return nil, errors.New("a limit under shell.journal is negative")
	}
	c.Root, c.StateDir = workspace.Resolve(c.Root), workspace.Resolve(c.StateDir)
	c.MaxFileSize, c.MaxFiles = cmp.Or(c.MaxFileSize, 16<<20), cmp.Or(c.MaxFiles, 250_000)
	c.MaxSize, c.MaxAge = cmp.Or(c.MaxSize, 2<<30), cmp.Or(c.MaxAge, 30*24*time.Hour)
	j := &Journal{
		config: c,
		dir:    filepath.Join(workspace.StateDirFor(c.StateDir, c.Root), "journal"),
		rules:  tree.Rules{MaxFileSize: c.MaxFileSize, Keep: c.Protected},
		turn:   make(chan struct{}, 1),
	}
	var err error
	if j.rules.Exclude, err = tree.Compile(c.Exclude); err != nil {
		return nil, fmt.Errorf("shell.journal.exclude: %w", err)
	}
	if j.rules.Include, err = tree.Compile(c.Include); err != nil {
		return nil, fmt.Errorf("shell.journal.include: %w", err)
	}
	for _, own := range append([]string{c.StateDir, filepath.Dir(filepath.Dir(j.dir))}, c.Own...) {
		if rel, ok := workspace.Rel(c.Root, workspace.Resolve(own)); ok {
			j.rules.Own = append(j.rules.Own, rel)
		}
	}
	return j, nil
}
