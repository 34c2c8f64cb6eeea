package shellexec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	maxOwnFiles = 256
	maxEnvFile  = 1 << 20
	// writeTime is how long after a command opens a file a change to it counts as that command's.
	writeTime = 3 * time.Second
)

// ownEnvFiles holds the .env files that commands created, which they may go on reading and
// changing. One that anybody else changes is theirs from then on, and hidden like any other.
// It is safe for concurrent use.
type ownEnvFiles struct {
	store string // a JSON object like sums, so that a later server knows them too

	mu     sync.Mutex
	sums   map[string]string    // by path, the SHA-256 of what commands left there
	opened map[string]time.Time // when a call that has not ended last began to write it
}

func openOwnEnvFiles(stateDir, root string) *ownEnvFiles {
	o := &ownEnvFiles{store: filepath.Join(workspace.StateDirFor(stateDir, root), "own-env.json"),
		opened: map[string]time.Time{}}
	if json.Unmarshal(workspace.ReadRegular(o.store, maxEnvFile), &o.sums) != nil || o.sums == nil {
		o.sums = map[string]string{} // the files are then hidden
	}
	return o
}

func checksum(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256(workspace.ReadRegular(path, maxEnvFile)))
}

// owns reports whether the file at path is as commands left it. The caller holds mu.
func (o *ownEnvFiles) owns(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if opened, ok := o.opened[path]; ok {
		return info.ModTime().Before(opened.Add(writeTime))
	}
	sum, ok := o.sums[path]
	return ok && sum == checksum(path)
}

// list returns the files that are the commands' own now.
func (o *ownEnvFiles) list() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	paths := slices.Concat(slices.Collect(maps.Keys(o.sums)), slices.Collect(maps.Keys(o.opened)))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !o.owns(path) })
}

// use reports whether a file is the commands' own, or becomes so as it is created.
func (o *ownEnvFiles) use(path string, write, creates bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	own := creates && len(o.sums)+len(o.opened) < maxOwnFiles || o.owns(path)
	if own && write {
		o.opened[path] = time.Now()
	}
	return own
}

// settle notes the content of files that a call wrote, and returns those that are still own.
func (o *ownEnvFiles) settle(paths []string) (own []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, path := range paths {
		if o.owns(path) {
			o.sums[path], own = checksum(path), append(own, path)
		}
		delete(o.opened, path)
	}
	maps.DeleteFunc(o.sums, func(path, _ string) bool { return !o.owns(path) })
	// If this fails, a later server hides them.
	if data, err := json.Marshal(o.sums); err == nil && os.MkdirAll(filepath.Dir(o.store), 0o700) == nil {
		_ = atomicfile.Write(o.store, data, atomicfile.Options{})
	}
	return own
}

// usesOwnEnv reports whether path is a .env file, or one of its kin, that is the commands' own.
func (c *call) usesOwnEnv(path string, write, creates bool) bool {
	if !workspace.IsEnvLike(filepath.Base(path)) || !workspace.Within(c.config.Root, path) ||
		c.config.layout.Concealed(path) {
		return false
	}
	own := c.session.executor.own.use(path, write, creates)
	if own && write {
		c.wroteEnv.add(path)
	}
	return own
}

// onEnvFile is usesOwnEnv for a notice. It also learns the values that a program is about to read.
func (c *call) onEnvFile(f *intercept.File) bool {
	write := f.Op != intercept.Read
	own := c.usesOwnEnv(f.Path, write, write && !f.Exists && f.Op != intercept.Mkdir)
	if !write && !own && f.Exists && workspace.HoldsSecrets(f.Path) && workspace.Within(c.config.Root, f.Path) {
		c.session.executor.secrets.Load(f.Path) // the person may have changed it since the call began
	}
	return own
}

// settleOwnEnv runs when a call has ended. The values that the model spelled out itself
// are no secret from it, and masking them would only keep it from editing its file.
func (c *call) settleOwnEnv(result *Result) {
	if c.config.rules.NoListener && !c.background {
		for _, w := range result.Writes {
			path := filepath.Join(c.config.Root, w.Path)
			if strings.Contains(c.label, filepath.Base(path)) {
				c.usesOwnEnv(path, true, w.Op == "create" ||
					slices.Contains(c.access.Write, path) && !slices.Contains(c.wanted.Write, path))
			}
		}
	}
	paths := c.wroteEnv.take()
	if len(paths) == 0 {
		return
	}
	sent := c.label
	if f := c.work.File; f != nil {
		sent = string(f.Content) + f.Edit.New
	}
	e := c.session.executor
	for _, path := range e.own.settle(paths) {
		e.secrets.Exempt(path, sent)
	}
}
