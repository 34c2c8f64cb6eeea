// Package journal records what each call changes in a workspace, by whatever
// program, and can undo it.
//
// The journal keeps an index and a copy of the workspace, and a scan finds what differs
// from them. Between Begin and End, Notice says which paths are the call's work, and sees
// to it that their former state is kept. Any other change is the user's.
//
// Any number of calls may run at once, in one process or several: the store is locked only
// inside this package's methods. A call whose process dies is completed by whoever uses the
// store next. store.go describes the stored files.
package journal

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/appendlog"
	"github.com/sinkguard/sinkguard/internal/journal/blobs"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/internal/workspace/inotify"
)

// Config names a workspace and bounds its journal. A zero limit means its default.
type Config struct {
	// Root is the workspace. Its store is a directory under StateDir, which many
	// workspaces and processes may share. Both are required.
	Root, StateDir string
	// GitDir is the git directory outside Root that the workspace belongs to, if
	// commands may write it.
	GitDir string
	// Exclude adds to the default exclusions, and Include takes from both. An
	// entry is a glob for a name at any depth or, with a slash, a path from Root.
	Exclude, Include []string
	// MaxFileSize is the largest file that is copied before every call: 16 MiB.
	MaxFileSize int64
	// MaxFiles is the most files and directories that Root may hold: 250,000.
	MaxFiles int
	// MaxSize bounds the store: 2 GiB. The copy of Root may take three quarters.
	MaxSize int64
	// MaxAge is how long a change is kept: 30 days.
	MaxAge time.Duration
	// Brief is how long a call with no listener may take before the user is likely
	// to have saved a file meanwhile: a second.
	Brief time.Duration
	// Own are directories that the caller itself writes while calls run. Like
	// StateDir, they are not seen at all.
	Own []string
	// Protected, if set, names root-relative paths that commands may not change.
	// They are kept whatever the exclusions say, unless a directory above them is
	// left out. It is called from several goroutines.
	Protected func(rel string) bool
}

// Journal is one workspace's change record. It is safe for concurrent use.
type Journal struct {
	config     Config
	ownerID    string // tells its calls from those of other processes
	dir        string
	root       tree.Root
	rules      tree.Rules
	nextExpiry atomic.Int64

	// turn guards the fields below, and is held while waiting for the store's lock.
	turn       chan struct{}
	recordings []*Recording
	claims     map[string]*claims // by the ID of a pending call
	watcher    *inotify.Watcher   // nil unless a claim has lately been open

	// The store, as it was when the lock was last held. See forget.
	index      *tree.Index
	indexFile  tree.Entry // differs from the file once another process has scanned
	blobs      *blobs.Store
	historyLog appendlog.File
	history    []summary // oldest first
	pending    []*record
	unsaved    []tree.Delta // applied to the index in memory only
	diskFull   bool         // store no content that can wait
	outdated   bool         // the version file is missing or has an earlier number
	treeSize   int64        // the bytes of the workspace's copy
	measured   time.Time    // when a full scan last found the workspace within the limits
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
	c.Brief = cmp.Or(c.Brief, time.Second)
	j := &Journal{
		config: c, ownerID: rand.Text(), dir: filepath.Join(workspace.StateDirFor(c.StateDir, c.Root), "journal"),
		root: tree.Root{Dir: c.Root, Git: c.GitDir}, rules: tree.Rules{MaxFileSize: c.MaxFileSize, Keep: c.Protected},
		turn: make(chan struct{}, 1), claims: map[string]*claims{},
	}
	sources := git.NewSources()
	j.rules.HasSource = func(path string) bool { return sources.Has(j.root.Abs(path)) }
	j.forget()
	var err error
	if j.rules.Exclude, err = tree.Compile(c.Exclude); err != nil {
		return nil, fmt.Errorf("shell.journal.exclude: %w", err)
	}
	if j.rules.Include, err = tree.Compile(c.Include); err != nil {
		return nil, fmt.Errorf("shell.journal.include: %w", err)
	}
	if j.rules.Exclude.Match(".git") {
		j.root.Git = ""
	}
	for _, own := range append([]string{c.StateDir, filepath.Dir(filepath.Dir(j.dir))}, c.Own...) {
		if rel, ok := workspace.Rel(c.Root, workspace.Resolve(own)); ok {
			j.rules.Own = append(j.rules.Own, rel)
		}
	}
	return j, nil
}
