// Package shellexec runs bash scripts in a workspace, under a policy and inside
// a kernel sandbox. It knows nothing of MCP; package shelltool makes tools of it.
//
// A script is judged whole before any of it runs, and each program again as bash
// starts it. Bash runs under a worker process, which is the importing program
// started again: this package takes that process over during initialization, so
// main is never reached there, but the init functions of other packages may run
// and should have no side effects.
package shellexec

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/secret"
	"github.com/sinkguard/sinkguard/shellexec/internal/mirror"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

const (
	// maxRunning is how many calls run at once. Others wait their turn.
	maxRunning = 64
)

// Executor runs scripts in one workspace. It is safe for concurrent use.
type Executor struct {
	current  atomic.Pointer[resolvedConfig] // see config
	tracker  atomic.Pointer[protected.Tracker]
	journal  *journal.Journal // nil if it is turned off
	mirror   *mirror.Mirror
	kept     *kept.Store
	ownEnv   *protected.OwnFiles
	secrets  secret.Set // the values that results do not show
	editing  sync.Mutex // held for each edit
	slots    chan struct{}
	jobs     atomic.Int64 // how many are running
	starting sync.Mutex   // makes counting the jobs and adding one a single step
	lastJob  atomic.Int64

	recovered         atomic.Bool // a call has looked for interrupted ones
	warnedNoGitBackup atomic.Bool // a result has said that the repository has no backup

	mu          sync.Mutex
	trackers    []*protected.Tracker // calls may still use the earlier ones
	sessions    map[*Session]bool    // nil once closed
	root, cache os.FileInfo          // the two directories when last seen
	roots       int                  // how often one of them was replaced
}

// New checks a config and probes the sandbox. A fault in the config is a
// [*ConfigError]; on a system where commands cannot run, the error is
// [errors.ErrUnsupported]. Call Close when done.
func New(c Config) (*Executor, error) {
	if err := worker.Available(); err != nil {
		return nil, err
	}
	s, err := resolve(c)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(s.Root); err != nil || !info.IsDir() {
		return nil, badKey("root", "%s is not a directory; name the workspace with --root", s.Root)
	}
	if s.bash == "" {
		return nil, errNoBash
	}
	if err := s.prepareOwnDirs(); err != nil {
		return nil, err
	}
	e := &Executor{
		mirror: mirror.New(s.MirrorDir, s.MirrorSize),
		kept:   kept.In(s.StateDir), ownEnv: protected.LoadOwnFiles(s.StateDir, s.Root),
		slots: make(chan struct{}, maxRunning), sessions: map[*Session]bool{},
	}
	e.adopt(s)
	if !s.NoJournal {
		if e.journal, err = journal.Open(journalConfig(e.config)); err != nil {
			return nil, &ConfigError{Key: "journal", Err: err}
		}
	}
	return e, nil
}

// prepareOwnDirs sees to it that commands cannot reach the state directory or the mirror.
func (s *resolvedConfig) prepareOwnDirs() error {
	if s.insideGrant(s.StateDir) {
		if !s.Tier.HasExceptions() {
			return badKey("state_dir", "%s is where commands may write, and the %s tier cannot hide it there; move "+
				"it out of the workspace and shell.write", s.StateDir, s.Tier)
		}
		if err := os.MkdirAll(s.StateDir, 0o700); err != nil { // only what exists can be hidden
			return &ConfigError{Key: "state_dir", Err: err}
		}
	}
	if s.exposedMirror() {
		if err := os.MkdirAll(s.MirrorDir, 0o700); err != nil { // only what exists can be protected
			return &ConfigError{Key: "mirror_dir", Err: err}
		}
	}
	return nil
}

// Root returns the workspace, as an absolute path with symlinks resolved.
func (e *Executor) Root() string { return e.config().Root }

// StateDir returns the config's StateDir, or its default.
func (e *Executor) StateDir() string { return e.config().StateDir }

// Wait returns the config's Wait, or its default.
func (e *Executor) Wait() time.Duration { return e.config().Wait }

// Describe tells a model, briefly, what works here.
func (e *Executor) Describe() string {
	s := e.config()
	text := fmt.Sprintf("The workspace is %s. %s", s.Root, s.policy.Describe())
	if version := oldBashVersion(s.bash); version != "" {
		text += " The shell is bash " + version + ", which has no associative arrays, mapfile or globstar."
	}
	switch s.Tier {
	case sandbox.Namespaces:
		text += " Outside the workspace, system directories are readable and /tmp is writable."
	case sandbox.Landlock, sandbox.Seatbelt:
		text += " Outside the workspace, system directories are readable; for scratch files use $TMPDIR, not /tmp."
	case sandbox.None:
		text += " For scratch files use $TMPDIR."
	}
	switch {
	case s.Tier == sandbox.None || s.Network:
	case len(s.Hosts) > 0 && s.brokered():
		text += " Of the network, commands reach only " + shorten(strings.Join(s.Hosts, ", "), 300) + "."
	default:
		text += " The network is off."
	}
	if s.Tier == sandbox.Seatbelt && !s.Network {
		text += " To reach any port on localhost, even your own server's, name it in access.ports."
	}
	return text + fmt.Sprintf(" Only a job has stdin or a terminal. After %v a call goes on as a job, and it ends "+
		"after %v unless you give a timeout (at most %v). Of long output, the start and end are shown.",
		s.Wait, s.Timeout, maxTimeout)
}

// Close closes every session.
func (e *Executor) Close() error {
	e.mu.Lock()
	sessions := slices.Collect(maps.Keys(e.sessions))
	trackers := e.trackers
	e.sessions, e.trackers = nil, nil
	e.mu.Unlock()
	var errs []error
	for _, s := range sessions {
		errs = append(errs, s.Close())
	}
	for _, tracker := range trackers {
		tracker.Close()
	}
	return errors.Join(errs...)
}
