// Package confine runs an upstream server in the sandbox and behind the host filter, with
// grants that follow from its command line.
package confine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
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

	commandPaths
	readable     []string
	given, tools []string // of those, what it was given or consists of, and what it only needs to run
	ours         []string // the files by which it could change its next start
	inProjects   []string // the data directories inside projects, which are otherwise read-only

	mu       sync.Mutex
	reported map[string]bool
}

// Start has start run cmd, confined. Call stop once the process has ended. If start
// itself succeeded, the caller must wait for the process even after an error.
func Start(c Config, cmd *exec.Cmd, start func() error) (stop func(), err error) {
	support := sandbox.CachedProbe(c.StateDir)
	cmd.Dir, err = filepath.Abs(cmd.Dir)
	if err := cmp.Or(cmd.Err, support.CanConfine(), err); err != nil {
		return nil, err
	}
	if c.Landlock && support.Tier == sandbox.Namespaces {
		support.Tier = sandbox.Landlock
	}
	temp, err := sandbox.NewTemp(support.Tier.TempParent())
	if err != nil {
		return nil, err
	}
	c.StateDir = workspace.Resolve(c.StateDir)
	s := &server{
		Config: c, kept: kept.In(c.StateDir), reported: map[string]bool{},
		spec: sandbox.Spec{Support: support, Temp: temp, Dir: workspace.Resolve(cmd.Dir), Sockets: c.Sockets},
	}
	cache, closeCache := openCache(c.Name, cmd.Args)
	stopServer, err := s.start(cmd, cache, start)
	release := func() {
		closeCache()
		_ = sandbox.RemoveTemp(temp) // or the next start does
	}
	if err != nil {
		sandbox.ForgetProbe(c.StateDir)
		release()
		return nil, err
	}
	if cache != "" {
		go expireCaches(filepath.Dir(cache))
	}
	return func() {
		stopServer()
		release()
	}, nil
}

func (s *server) start(cmd *exec.Cmd, cache string, start func() error) (stop func(), err error) {
	env, err := s.prepare(cmd, cache)
	if err != nil {
		return nil, err
	}
	filter := &hostfilter.Filter{Grants: s.hosts, Report: s.onConnection, Names: new(hostfilter.Names)}
	if s.spec.Tier != sandbox.Seatbelt {
		cmd.Env = environ(env)
		handler := intercept.Handler{Exec: s.onExec, File: s.onFile}
		program := sandbox.Program{Spec: s.spec, Filter: filter, Scope: intercept.Listings, Handler: handler}
		return program.Start(cmd, start)
	}
	// No listener reports what the server does, so all is settled beforehand.
	s.protectByName()
	if err := ipc.WithholdInherited(); err != nil {
		return nil, err
	}
	if s.spec.Ports, s.spec.HasHosts, stop, err = filter.Listen(env); err != nil {
		return nil, err
	}
	cmd.Env = environ(env)
	s.spec.Wrap(cmd)
	if err = start(); err != nil {
		stop()
	}
	return stop, err
}

func environ(env map[string]string) (entries []string) {
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// prepare works out the grants, and returns the server's environment.
func (s *server) prepare(cmd *exec.Cmd, cache string) (env map[string]string, err error) {
	env = map[string]string{}
	for _, entry := range cmd.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	if err := s.grant(cmd, env); err != nil {
		return nil, err
	}
	temp := s.spec.Tier.TempDir(s.spec.Temp)
	if cache != "" {
		s.spec.Write, s.readable = append(s.spec.Write, cache), append(s.readable, cache)
	} else {
		cache = filepath.Join(temp, "cache")
	}
	for name, dir := range map[string]string{
		"TMPDIR": temp, "XDG_CACHE_HOME": cache, "npm_config_cache": cache + "/npm", "UV_CACHE_DIR": cache + "/uv",
	} {
		if own := env[name]; own == "" || !workspace.WithinAny(s.data, workspace.Resolve(own)) {
			delete(env, strings.ToUpper(name))
			env[name] = dir
		}
	}
	maps.Copy(env, hostfilter.Env(true))
	s.launcher, err = s.newLauncher(cmd, env, cache)
	return env, err
}

func (s *server) hosts() hostfilter.Grants {
	always := s.kept.Server(s.Name)
	hosts, ports := slices.Concat(s.Hosts, always.Hosts), slices.Concat(s.Ports, always.Ports)
	return s.launcher.grants(hostfilter.Grants{Hosts: hosts, Ports: ports})
}

func (s *server) onConnection(c hostfilter.Connection) {
	var needs *approval.Grant
	if c.Needs != nil {
		needs = &approval.Grant{Server: s.Name, Hosts: c.Needs.Hosts, Ports: c.Needs.Ports}
		grant, _ := json.Marshal(c.Needs) // plain data
		s.warn(fmt.Sprintf("connect to %s, which takes confine: %s", c.Target, grant))
	}
	audit.Dialed(s.Audit, audit.Call{Server: s.Name}, c.Target, c.Address, c.Err, needs)
}

func (s *server) onExec(e *intercept.Exec) bool {
	s.launcher.onExec(e)
	if _, file, found := e.Locate(); found {
		_ = s.checkRead(file, false) // the kernel refuses it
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
