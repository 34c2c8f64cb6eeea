// Package protected keeps commands from changing protected files and from reading hidden
// ones. A [Guard] judges each file call by name. A [Tracker] finds the files that exist,
// which the sandbox also mounts read-only or masks.
package protected

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/internal/workspace/inotify"
)

const (
	// MaxDirs is how many directories are searched, the shallowest first.
	MaxDirs = 50_000
	// Without inotify, the root is searched before every call and the rest this often.
	searchEvery = 5 * time.Second
)

// Tracker finds the Mounts of one workspace. It is asked before every call, so it searches
// once and then follows inotify events. It is safe for concurrent use.
type Tracker struct {
	layout       *workspace.Layout
	linked       string // the repository outside the workspace that it is a work tree of, or ""
	userSettings func() []git.Setting

	// What the search has found.
	mu         sync.Mutex
	events     *inotify.Watcher // nil if inotify is unavailable
	searched   time.Time
	incomplete bool
	visited    bool                 // since last was built
	candidates map[string]candidate // the paths that may need a mount
	holders    map[string]bool      // the files of the kinds that hold secret values

	// What follows from that.
	last         Mounts
	secrets      []*heldFile           // every file once hidden, wherever it is now
	repositories map[string]repository // by the top of the work tree
	links        []workspace.Unit      // the targets of symlinks

	projects map[string]history // by directory; the guards keep it
}

type candidate struct {
	commandsRepository bool        // it is a .git below the root that a command made
	public             os.FileInfo // the version of it that was found to be no secret
}

// Track returns a tracker, which does no work until it is asked.
func Track(layout *workspace.Layout, linkedRepository string) *Tracker {
	return &Tracker{
		layout: layout, linked: linkedRepository, candidates: map[string]candidate{}, holders: map[string]bool{},
		repositories: map[string]repository{}, projects: map[string]history{},
		userSettings: sync.OnceValue(func() []git.Setting { return git.ReadUser(layout.Root()).Settings }),
	}
}

// Current returns the Mounts as it is now.
func (t *Tracker) Current() Mounts { return t.mounts(true) }

// Recent is Current for a call that only reads, under a Guard. Such a call needs new Mounts
// only if something in the workspace was made.
func (t *Tracker) Recent() Mounts { return t.mounts(false) }

func (t *Tracker) mounts(rebuild bool) Mounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refresh(user); rebuild || t.visited {
		t.last, t.visited = t.build(), false
	}
	return t.last
}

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
	t.events.Close()
	for _, secret := range t.secrets {
		_ = secret.Close()
	}
	t.events, t.secrets = nil, nil
}

// author says who created a directory entry.
type author int

const (
	unknown author = iota // it was found by a search, and may be an old one
	user
	command
)

// refresh updates the candidates, and attributes new entries to by.
func (t *Tracker) refresh(by author) {
	root := t.layout.Root()
	if t.events != nil {
		var created []string
		complete := t.events.Read(func(path string, _ inotify.Event) { created = append(created, path) })
		t.visited = t.visited || created != nil
		for _, path := range created {
			if info, err := os.Lstat(path); err == nil && t.visit(path, info.IsDir(), by) {
				t.search(path, by)
			}
		}
		// People do move a workspace aside and clone it again.
		if complete && t.watch(root) {
			return
		}
	} else if time.Since(t.searched) < searchEvery {
		t.list(root, unknown)
		return
	}
	t.events.Close()
	t.events, t.incomplete = inotify.New(), false
	t.search(root, unknown)
	t.searched = time.Now()
}

func (t *Tracker) search(top string, by author) {
	for queue, listed := []string{top}, 0; len(queue) > 0; queue, listed = queue[1:], listed+1 {
		if listed >= MaxDirs || t.events != nil && t.events.Len() >= MaxDirs {
			t.incomplete = true
			return
		}
		t.watch(queue[0]) // first, so that nothing is made unseen between the two
		queue = append(queue, t.list(queue[0], by)...)
	}
}

// watch follows the directory now at dir, and reports whether it did so already.
// It gives up on inotify if the user has no watch left.
func (t *Tracker) watch(dir string) bool {
	if t.events == nil {
		return false
	}
	known, err := t.events.Add(dir, dir, inotify.Created, inotify.Replaced)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.ENOMEM) {
		t.events.Close()
		t.events = nil
	}
	return known
}

// list visits the entries of dir, and returns the directories to search next.
func (t *Tracker) list(dir string, by author) (next []string) {
	t.visited = true
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be searched
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); t.visit(path, entry.IsDir(), by) {
			next = append(next, path)
		}
	}
	return next
}

// visit notes path if it may need a mount, and reports whether to search it.
func (t *Tracker) visit(path string, isDir bool, by author) bool {
	name, dir := filepath.Base(path), filepath.Dir(path)
	isGit, concealed := name == ".git", t.layout.Concealed(path)
	if isGit {
		t.holders[filepath.Join(path, "config")] = true
	} else if !isDir && workspace.HoldsSecrets(path) {
		t.holders[path] = true
	}
	// One mount protects a directory and all in it, but it may still hold a secret.
	if isGit || concealed || !isDir && (workspace.NamesBeneath(name) != nil || workspace.IsEnvName(name)) ||
		t.layout.Protected(path) && !t.layout.Protected(dir) {
		if _, known := t.candidates[path]; !known || by != unknown {
			// A repository that a command has only moved is still the user's.
			made := by == command && isGit && dir != t.layout.Root() && !t.last.had(path)
			t.candidates[path] = candidate{commandsRepository: made}
		}
	}
	return isDir && !isGit && !concealed && !slices.Contains(workspace.DependencyDirs, name)
}
