// Package protected keeps commands from changing protected files and from reading hidden
// ones. A [Guard] judges each file call by name. A [Tracker] finds the files that exist,
// which the sandbox also mounts read-only or masks.
package protected

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// Mounts lists the paths that need a protected mount at one moment.
type Mounts struct {
	Pin, Protect, Hide []string
	// GitConfig is protected too, except for a call that may write git's config.
	GitConfig []string
	// Key changes when a path is added, removed or replaced. A mount holds for
	// one inode, so mounts made under another key are stale.
	Key string
	// Incomplete is set if the workspace was too large to search to its end.
	Incomplete bool
}

// Tracker finds the Mounts of one workspace. It is asked before every call, so it searches
// once and then follows inotify events. It is safe for concurrent use.
type Tracker struct {
	layout *workspace.Layout
	linked string // the repository outside the workspace that it is a work tree of

	userSettings func() []git.Setting

	mu         sync.Mutex
	events     *notifier // nil if inotify is unavailable
	searched   time.Time
	dirs       int
	incomplete bool
	visited    bool            // since last was built
	candidates map[string]bool // true for a repository that a command made
	secrets    []*handle       // every file once hidden, wherever it is now
	holders    map[string]bool // the files of the kinds that hold secret values
	public     map[string]os.FileInfo
	inodes     []os.FileInfo
	last       Mounts
	generation int

	repositories map[string]*repository // by the top of the work tree
	links        []workspace.Unit       // the targets of symlinks
	// projects holds the directories whose protected files commands have touched: true
	// if they brought them, and false if they took the user's away.
	projects map[string]bool
}

// Track returns a tracker, which does no work until it is asked.
func Track(layout *workspace.Layout, linkedRepository string) *Tracker {
	return &Tracker{
		layout: layout, linked: linkedRepository, candidates: map[string]bool{}, holders: map[string]bool{},
		public:       map[string]os.FileInfo{},
		repositories: map[string]*repository{}, projects: map[string]bool{},
		userSettings: sync.OnceValue(func() []git.Setting { return git.ReadUser(layout.Root()).Settings }),
	}
}

// Current returns the Mounts as it is now.
func (t *Tracker) Current() Mounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh(user)
	return t.build()
}

// Recent is Current for a call that only reads, under a Guard. Such a call needs new Mounts
// only if something in the workspace was made.
func (t *Tracker) Recent() Mounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refresh(user); t.visited {
		return t.build()
	}
	return t.last
}

func (t *Tracker) build() Mounts {
	b := &builder{Mounts: Mounts{Incomplete: t.incomplete}}
	t.links, t.visited = nil, false
	for _, path := range append(slices.Sorted(maps.Keys(t.candidates)), t.layout.Named()...) {
		t.addMounts(b, path)
	}
	if t.linked != "" {
		b.repository(t.linked)
		top := git.Top(t.layout.Root())
		if b.repository(git.Dir(top)); top != "" && t.repositories[top] == nil {
			t.repositories[top] = new(repository)
		}
	}
	targets := t.targets()
	slices.SortFunc(targets, func(a, b workspace.Unit) int { return strings.Compare(a.Path, b.Path) })
	for _, target := range targets {
		if !slices.Contains(b.GitConfig, target.Path) {
			b.add(&b.Protect, target.Path)
		}
	}
	t.secrets = slices.DeleteFunc(t.secrets, func(secret *handle) bool {
		if path, ok := secret.path(); ok && b.add(&b.Hide, path) != nil {
			return false
		}
		secret.close()
		return true
	})
	b.Key = t.last.Key
	if !slices.EqualFunc(b.inodes, t.inodes, os.SameFile) || !slices.Equal(b.paths(), t.last.paths()) {
		t.generation++
		b.Key = fmt.Sprint(t.generation)
	}
	t.last, t.inodes = b.Mounts, b.inodes
	return b.Mounts
}

func (s Mounts) paths() []string { return slices.Concat(s.Pin, s.Protect, s.GitConfig, s.Hide) }

// AfterCommand notes what a command has just made. A repository that it made
// below the root gets no mounts, since with them it could not be removed again.
func (t *Tracker) AfterCommand() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh(command)
}

// SecretFiles returns the workspace's files for which [workspace.HoldsSecrets] is true, as
// of the last call of Current or AfterCommand. Some may be gone.
func (t *Tracker) SecretFiles() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.holders))
}

// Close releases the tracker's descriptors.
func (t *Tracker) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events.close()
	for _, secret := range t.secrets {
		secret.close()
	}
	t.events, t.secrets = nil, nil
}

// addMounts adds the mounts that path needs, if any.
func (t *Tracker) addMounts(b *builder, path string) {
	root := t.layout.Root()
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&os.ModeSymlink != 0 {
		t.addLink(path)
	}
	switch {
	case os.IsPermission(err) && workspace.Within(root, path):
		b.add(&b.Hide, path)
	case err != nil:
		delete(t.candidates, path)
		delete(t.public, path)
		if filepath.Base(path) == ".git" {
			delete(t.repositories, filepath.Dir(path))
		}
	case t.layout.Concealed(path) && !workspace.Within(root, path):
		b.add(&b.Hide, path)
	case t.layout.Concealed(path) || t.isSecret(path, info):
		t.hideForever(b, workspace.Resolve(path))
	case filepath.Base(path) == ".git" && !t.layout.Protected(path):
		if top := filepath.Dir(path); t.repositories[top] == nil {
			t.repositories[top] = new(repository)
		}
		if !t.candidates[path] {
			b.workTree(root, path)
		}
	case t.layout.Protected(path):
		// Otherwise .cursor could be moved aside, and made again.
		dir := filepath.Dir(path)
		if dir != root && strings.HasPrefix(filepath.Base(dir), ".") && workspace.Within(root, dir) {
			b.add(&b.Pin, dir)
		}
		b.protect(&b.Protect, path)
	}
}

// isSecret reads git's index only once for each version of a file.
func (t *Tracker) isSecret(path string, info os.FileInfo) bool {
	if info.Mode()&os.ModeSymlink != 0 {
		var err error
		if info, err = os.Stat(path); err != nil {
			return false
		}
	}
	if t.isHidden(info) {
		return true
	}
	old := t.public[path]
	if os.SameFile(info, old) && info.ModTime().Equal(old.ModTime()) && info.Size() == old.Size() {
		return false
	}
	if t.layout.IsSecret(path) {
		return true
	}
	t.public[path] = info
	return false
}

func (t *Tracker) isHidden(info os.FileInfo) bool {
	return slices.ContainsFunc(t.secrets, func(secret *handle) bool { return os.SameFile(secret.info, info) })
}

// hideForever hides a file by its inode, so that it stays hidden if its directory
// is moved or it is added to git's index.
func (t *Tracker) hideForever(b *builder, path string) {
	info, err := os.Lstat(path)
	if err != nil || !workspace.Within(t.layout.Root(), path) {
		return
	}
	b.add(&b.Hide, path)
	if !t.isHidden(info) {
		if secret := open(path, info); secret != nil {
			t.secrets = append(t.secrets, secret)
		}
	}
}
