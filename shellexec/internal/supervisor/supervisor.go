//go:build unix

// Package supervisor is the process that owns a session's namespaces, starts
// its workers, and sees to it that nothing outlives the worker that started it,
// or the server. It runs no script, so no script can crash or hang it.
package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
)

const (
	role proc.Role = "sinkguard-supervisor"
	// replyTimeout bounds every wait for the supervisor.
	replyTimeout = 15 * time.Second
)

// A request sets one of Spec, Layers, Kill and Measure.
type request struct {
	Spec          *sandbox.Spec // comes with the worker's socket and stderr
	Role          proc.Role
	Layers        []sandbox.Layer
	Terminal      bool
	Kill, Measure int
}

type reply struct {
	Error  string
	PID    int
	Status syscall.WaitStatus
	Usage  Usage
	Layers []sandbox.Layer
}

// Usage is what a worker's tree holds at one moment.
type Usage struct {
	Memory    int64 // in bytes
	Processes int
}

// Supervisor is the server's handle on the process. It is safe for concurrent use.
type Supervisor struct {
	// Network is that of its workers.
	Network *broker.Network

	cmd    *exec.Cmd
	stderr *capture.Buffer
	exited chan struct{}

	mu   sync.Mutex
	conn *ipc.Conn[reply, request]
}

// Start starts a supervisor, which removes the directory temp when it ends in
// order: on Close, or when this process dies.
func Start(tier sandbox.Tier, network bool, temp string) (*Supervisor, error) {
	conn, peer, err := ipc.Pair[reply, request]()
	if err != nil {
		return nil, err
	}
	s := &Supervisor{
		cmd:    role.Command(string(tier), strconv.FormatBool(network), temp),
		stderr: capture.New(2048), exited: make(chan struct{}), conn: conn,
	}
	s.cmd.ExtraFiles, s.cmd.Stderr = []*os.File{peer}, s.stderr
	defer func() { ipc.CloseAll(s.cmd.ExtraFiles...) }()
	if s.Network, err = tier.Isolate(s.cmd, network); err != nil {
		conn.Close()
		return nil, err
	}
	if err := startDetached(s.cmd); err != nil {
		conn.Close()
		s.Network.Close()
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	go func() {
		_ = s.cmd.Wait() // its stderr says more than its status
		s.Network.Close()
		close(s.exited)
	}()
	return s, nil
}

// startDetached starts cmd with no terminal, and out of reach of signals to
// its parent's process group.
func startDetached(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setsid = true
	return cmd.Start()
}

// Spawn starts a worker in role within spec, and returns its id. With terminal, the
// two descriptors after its socket are the master and the slave of a new terminal.
func (s *Supervisor) Spawn(spec *sandbox.Spec, role proc.Role, terminal bool, socket, stderr *os.File) (int, error) {
	r, err := s.ask(request{Spec: spec, Role: role, Terminal: terminal}, socket, stderr)
	return r.PID, err
}

// Mount brings layers up to date for the workers, and returns those that could be mounted.
func (s *Supervisor) Mount(layers []sandbox.Layer) ([]sandbox.Layer, error) {
	r, err := s.ask(request{Layers: layers})
	return r.Layers, err
}

// Kill ends a worker and all that it started, and returns how the worker ended.
func (s *Supervisor) Kill(id int) (syscall.WaitStatus, error) {
	r, err := s.ask(request{Kill: id})
	return r.Status, err
}

// Measure returns the usage of a worker's tree.
func (s *Supervisor) Measure(id int) (Usage, error) {
	r, err := s.ask(request{Measure: id})
	return r.Usage, err
}

func (s *Supervisor) ask(q request, files ...*os.File) (reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn.SetDeadline(time.Now().Add(replyTimeout))
	var r reply
	err := s.conn.Send(q, files...)
	if err == nil {
		r, _, err = s.conn.Recv()
	}
	if err != nil {
		_ = s.cmd.Process.Kill() // a late reply would answer the wrong request
		<-s.exited
		said, _ := s.stderr.Text()
		return r, fmt.Errorf("the supervisor has ended: %w; %s", err, said)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// Alive reports whether the process is still running.
func (s *Supervisor) Alive() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// Close ends the supervisor and every process beneath it.
func (s *Supervisor) Close() {
	s.conn.Close()
	select {
	case <-s.exited:
	case <-time.After(replyTimeout):
		_ = s.cmd.Process.Kill()
	}
}
