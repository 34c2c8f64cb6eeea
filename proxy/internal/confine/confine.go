// Package confine runs an upstream server in the sandbox and behind the host filter, with
// grants that follow from its command line.
package confine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// maxReports bounds the refusals that one run of a server reports.
const maxReports = 1024

// Config describes the confinement of one server.
type Config struct {
	Name string
	// Read, Write, Hosts and Ports are granted besides the rules kept in StateDir.
	Read, Write, Hosts []string
	Ports              []int
	// The server can neither read StateDir nor change ConfigFile.
	StateDir, ConfigFile string
	// Landlock chooses that tier although there is a better one.
	Landlock bool
	// OnExec, if set, judges each program that the server starts.
	OnExec func(*intercept.Exec) bool
	// Sockets are directories of unix sockets that the server may connect to.
	Sockets []string
	// Audit gets each connection and refusal, and Log the warnings.
	Audit, Log *zap.Logger
}

// server holds the grants of one run. Its paths have their symlinks resolved.
type server struct {
	Config
	spec     sandbox.Spec
	kept     *kept.Store
	launcher *launcher

	readable, data []string
	ours, code     []string // never written
	// projects are read-only too, but for the grants inside them.
	projects, inProjects []string
	trees, searched      []string // see commandPaths

	mu       sync.Mutex
	reported map[string]bool
}

// Start has start run cmd, confined. Call stop once the process has ended. If start
// itself succeeded, the caller must wait for the process even after an error.
func Start(c Config, cmd *exec.Cmd, start func() error) (stop func(), err error) {
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	support := sandbox.CachedProbe(c.StateDir)
	defer func() {
		if err != nil {
			sandbox.ForgetProbe(c.StateDir)
		}
	}()
	if err := support.CanConfine(); err != nil {
		return nil, err
	}
	if c.Landlock && support.Tier == sandbox.Namespaces {
		support.Tier = sandbox.Landlock
	}
	if cmd.Dir, err = filepath.Abs(cmd.Dir); err != nil {
		return nil, err
	}
	temp, err := sandbox.NewTemp(support.Tier.TempParent())
	if err != nil {
		return nil, err
	}
	c.StateDir = workspace.Resolve(c.StateDir)
	s := &server{
		Config: c, kept: kept.In(c.StateDir), reported: map[string]bool{},
		spec: sandbox.Spec{
			Tier: support.Tier, ABI: support.ABI, SandboxExec: support.SandboxExec, Temp: temp, Sockets: c.Sockets,
		},
	}
	if err := s.prepare(cmd); err != nil {
		return nil, errors.Join(err, sandbox.RemoveTemp(temp))
	}
	if support.Tier == sandbox.Seatbelt {
		return s.startSeatbelt(cmd, start)
	}
	return sandbox.Program{
		Spec: s.spec, Filter: &hostfilter.Filter{Grants: s.hosts, Report: s.onConnection},
		Scope: intercept.Listings, Handler: intercept.Handler{Exec: s.onExec, File: s.onFile},
	}.Start(cmd, start)
}

// prepare works out the grants, and gives cmd its environment.
func (s *server) prepare(cmd *exec.Cmd) (err error) {
	env := map[string]string{}
	for _, entry := range cmd.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	temp := s.spec.Tier.TempDir(s.spec.Temp)
	cache, lasting := s.cacheDir(cmd.Args)
	if err := s.grant(cmd, env); err != nil {
		return err
	}
	if lasting {
		s.spec.Write, s.readable = append(s.spec.Write, cache), append(s.readable, cache)
	} else {
		cache = filepath.Join(temp, "cache")
	}
	for name, dir := range map[string]string{
		"TMPDIR": temp, "XDG_CACHE_HOME": cache, "npm_config_cache": cache + "/npm", "UV_CACHE_DIR": cache + "/uv",
	} {
		if own := env[name]; own == "" || !within(s.data, workspace.Resolve(own)) {
			delete(env, strings.ToUpper(name))
			env[name] = dir
		}
	}
	maps.Copy(env, hostfilter.Env(true))
	if s.launcher, err = s.newLauncher(cmd, env, cache); err != nil {
		return err
	}
	cmd.Env = nil
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return nil
}

// cacheDir makes the private cache that the server keeps from run to run, if it can.
func (s *server) cacheDir(args []string) (string, bool) {
	base, ok := workspace.CacheDir()
	dir := filepath.Join(base, "servers", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", s.Name, args))))
	return workspace.Resolve(dir), ok && os.MkdirAll(dir, 0o700) == nil
}

func (s *server) hosts() hostfilter.Grants {
	always := s.kept.Server(s.Name)
	listed := hostfilter.Grants{Hosts: slices.Concat(s.Hosts, always.Hosts), Ports: slices.Concat(s.Ports, always.Ports)}
	return s.launcher.grants(listed)
}

func (s *server) onConnection(c hostfilter.Connection) {
	var needs *approval.Grant
	if refused, ok := errors.AsType[*hostfilter.RefusedError](c.Err); ok {
		needs = &approval.Grant{Server: s.Name, Hosts: refused.Grant.Hosts, Ports: refused.Grant.Ports}
		s.warn("connect to " + c.Target)
	}
	audit.Dialed(s.Audit, audit.Call{Server: s.Name}, c.Target, c.Address, c.Err, needs)
}

func (s *server) onExec(e *intercept.Exec) bool {
	s.launcher.onExec(e)
	if _, file, found := e.Locate(); found {
		s.reportRead(file, false)
	}
	return s.OnExec == nil || s.OnExec(e)
}

// deny records that the server may not do something, and the grant that would let it, if any can.
func (s *server) deny(what string, needs *approval.Grant) {
	if needs != nil {
		needs.Server = s.Name
	}
	if s.warn(what) {
		audit.Denied(s.Audit, audit.Call{Server: s.Name}, "the confined server may not "+what, needs)
	}
}

// warn logs a refusal, and reports whether it is a new one.
func (s *server) warn(what string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reported[what] || len(s.reported) == maxReports {
		return false
	}
	s.reported[what] = true
	s.Log.Warn(fmt.Sprintf(`the confined server %q may not %s; see "sinkguard activity"`, s.Name, text.Line(what)))
	return true
}
