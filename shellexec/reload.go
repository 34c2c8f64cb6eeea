package shellexec

import (
	"reflect"
	"slices"

	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
)

// Reload makes later calls follow c. Sessions keep their state, and calls and jobs that
// are running keep the config that they started with. After an error nothing has changed.
//
// Root, StateDir, Sandbox and the settings of the mirror and the journal stay as they were.
func (e *Executor) Reload(c Config) error {
	if _, err := c.withDefaults(); err != nil { // a fault in what stays would stop the next start
		return err
	}
	old := e.config()
	c.Root, c.StateDir, c.Sandbox = old.Root, old.StateDir, old.Sandbox
	c.MirrorDir, c.MirrorSize, c.Journal, c.NoJournal = old.MirrorDir, old.MirrorSize, old.Journal, old.NoJournal
	s, err := resolve(c)
	if err != nil || reflect.DeepEqual(s.Config, old.Config) {
		return err
	}
	if err := s.prepareOwnDirs(); err != nil {
		return err
	}
	e.adopt(s)
	return nil
}

// adopt makes s the current config.
func (e *Executor) adopt(s *resolvedConfig) {
	e.mu.Lock()
	defer e.mu.Unlock()
	paths := func(c *resolvedConfig) [][]string { return [][]string{c.Protect, c.Hide, c.Read, c.Write} }
	old := e.config()
	if old != nil {
		s.generation = old.generation + 1
	}
	if old == nil || !slices.EqualFunc(paths(old), paths(s), slices.Equal) {
		tracker := protected.Track(s.layout, s.linked)
		e.trackers = append(e.trackers, tracker)
		e.tracker.Store(tracker)
	}
	e.current.Store(s)
}

// config returns the current config. A call reads it once, and keeps it.
func (e *Executor) config() *resolvedConfig { return e.current.Load() }

func (s *Session) config() *resolvedConfig { return s.executor.config() }
