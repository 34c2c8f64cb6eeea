package confine

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// startSeatbelt starts cmd where no listener reports what it does, so all is settled beforehand.
func (s *server) startSeatbelt(cmd *exec.Cmd, start func() error) (stop func(), err error) {
	spec := &s.spec
	defer func() {
		if err != nil {
			err = errors.Join(err, sandbox.RemoveTemp(spec.Temp))
		}
	}()
	if err := errors.Join(s.launcher.withoutListener(), ipc.WithholdInherited()); err != nil {
		return nil, err
	}
	for _, dir := range s.data {
		if s.isProtectedItself(dir) {
			continue
		} else if workspace.NamesBeneath(filepath.Base(dir)) != nil {
			dir = filepath.Dir(dir) // the names have two parts
		}
		spec.ProtectProject(dir, true, workspace.GitControls, s.grantedByName())
	}
	for _, project := range s.projects {
		spec.ProtectNames = append(spec.ProtectNames, workspace.Match{Dir: project, Open: s.inProjects})
	}
	spec.Protect, spec.Dir = append(spec.Protect, s.ours...), workspace.Resolve(cmd.Dir)

	env := map[string]string{}
	port, stopProxy, err := (&hostfilter.Filter{Grants: s.hosts, Report: s.onConnection}).Listen(env)
	if err != nil {
		return nil, err
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value) // the last one counts
	}
	grants := s.hosts()
	spec.Ports, spec.HasHosts = append([]int{port}, grants.Ports...), len(grants.Hosts) > 0
	spec.Wrap(cmd)
	if err := start(); err != nil {
		stopProxy()
		return nil, err
	}
	return func() {
		stopProxy()
		_ = sandbox.RemoveTemp(spec.Temp) // the next start tries again
	}, nil
}

// grantedByName returns the data directories that are granted although their names are protected.
func (s *server) grantedByName() (dirs []string) {
	for _, dir := range s.data {
		if s.isProtectedItself(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

var credentialLine = text.LazyRegexp(`(?im)^.*(auth|token|passw|secret|key|://[^/\s]*@).*$`)

// withoutListener limits the launcher to what the server may have too, since nothing tells when
// that starts: the registries that its settings name, and those settings without their credentials.
func (l *launcher) withoutListener() error {
	if l == nil {
		return nil
	}
	l.downloading.Store(false)
	l.lasting = l.registries
	settings, err := os.ReadFile(l.settings)
	if err != nil {
		return err
	}
	return os.WriteFile(l.settings, credentialLine().ReplaceAll([]byte(text.Decode(settings)), nil), 0o600)
}
