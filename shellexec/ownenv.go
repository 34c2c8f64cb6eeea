package shellexec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// usesOwnEnv reports whether path is a .env file, or one of its kin, that is the commands' own.
// In a write grant, so can any file be that its name would hide.
func (c *call) usesOwnEnv(path string, write, creates bool) bool {
	s := c.config
	if !workspace.HoldsSecrets(path) || s.layout.Concealed(path) {
		return false
	}
	if inside := workspace.Within(s.Root, path); inside && !workspace.IsEnvLike(filepath.Base(path)) ||
		!inside && !s.layout.IsShared(path) {
		return false
	}
	own := c.session.executor.ownEnv.Use(path, write, creates)
	if own && write {
		c.wroteEnv.add(path)
	}
	return own
}

// ownsEnv reports whether path is the commands' own, or was so and is gone.
func (c *call) ownsEnv(path string) bool {
	if slices.Contains(c.ownEnv, path) {
		if _, err := os.Lstat(path); os.IsNotExist(err) {
			return true
		}
	}
	return c.usesOwnEnv(path, false, false)
}

// onEnvFile is usesOwnEnv for a notice. It also learns the values that a program is about to read.
func (c *call) onEnvFile(f *intercept.File) bool {
	if f.Op == intercept.Rename && workspace.Within(c.config.Root, f.Path) && isDir(f.From) {
		c.wroteEnv.add(c.session.executor.ownEnv.Move(f.From, f.Path)...)
	}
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
	for _, path := range e.ownEnv.Settle(paths) {
		e.secrets.Exempt(path, sent)
	}
}
