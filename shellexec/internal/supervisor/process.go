//go:build unix

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/creack/pty"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
)

func init() { role.Play(serve) }

// A workerSet is the supervisor's own view of its workers. A worker adopts the
// orphans of its tree, so any other child of the supervisor has lost its
// worker and must go.
type workerSet struct {
	mu       sync.Mutex
	running  map[int]bool
	ended    map[int]syscall.WaitStatus // until the server asks
	overlays sandbox.Overlays
}

func serve(args []string) error {
	tier, network, temp := sandbox.Tier(args[0]), args[1] == "true", args[2]
	conn, err := ipc.Open[request, reply](ipc.FirstExtra)
	if err != nil {
		return err
	}
	// A file that the server was started with would be a way past any sandbox.
	if err := ipc.WithholdInherited(); err != nil {
		return err
	}
	if tier == sandbox.Namespaces {
		if err := sandbox.InitNamespaces(network, ipc.FirstExtra+1); err != nil {
			return err
		}
	}
	if err := proc.Adopt(); err != nil {
		return err
	}
	f := &workerSet{running: map[int]bool{}, ended: map[int]syscall.WaitStatus{}, overlays: sandbox.Overlays{}}
	// Only the server's leaving ends a supervisor. Ignoring the signals instead
	// would make every command ignore them too.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		for range signals {
			f.mu.Lock()
			before := len(f.running)
			if proc.Reap(f.note); len(f.running) < before {
				f.sweep(0)
			}
			f.mu.Unlock()
		}
	}()
	for {
		q, files, err := conn.Recv()
		if err != nil || conn.Send(f.answer(q, files)) != nil {
			break
		}
	}
	f.mu.Lock()
	for pid := range f.running {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	proc.Sweep(nil, nil)
	return sandbox.RemoveTemp(temp)
}

func (f *workerSet) answer(q request, files []*os.File) (r reply) {
	defer ipc.CloseAll(files...)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case q.Spec != nil:
		if err := f.spawn(q, files, &r); err != nil {
			r.Error = err.Error()
		}
	case q.Layers != nil:
		r.Layers = f.overlays.Refresh(q.Layers)
	case q.Kill != 0:
		if f.running[q.Kill] {
			_ = syscall.Kill(-q.Kill, syscall.SIGKILL) // most of the tree, in one step that no fork can outrun
		}
		f.sweep(q.Kill)
		r.Status = f.ended[q.Kill]
		delete(f.ended, q.Kill)
	default:
		tree := proc.Descendants(q.Measure, nil)
		r.Usage = Usage{Memory: proc.Memory(q.Measure), Processes: len(tree)}
		for _, p := range tree {
			r.Usage.Memory += proc.Memory(p.PID)
		}
	}
	return r
}

func (f *workerSet) spawn(q request, files []*os.File, r *reply) error {
	if len(files) != 2 {
		return errors.New("start a worker: too many open files")
	}
	extra := []*os.File{files[0]}
	if q.Terminal {
		// The worker could not open one: only the Namespaces tier has terminals of its own.
		master, slave, err := pty.Open()
		if err != nil {
			return fmt.Errorf("open a terminal: %w", err)
		}
		defer ipc.CloseAll(master, slave)
		_ = pty.Setsize(slave, &pty.Winsize{Rows: 50, Cols: 200}) // programs cope without a size
		if extra = append(extra, master, slave); q.Spec.Tier != sandbox.Namespaces {
			q.Spec.Write = append(q.Spec.Write, slave.Name()) // /dev/stdout leads there
		}
	}
	cmd := sandbox.Command(q.Spec, q.Role)
	cmd.ExtraFiles, cmd.Stderr = extra, files[1]
	if err := startDetached(cmd); err != nil {
		return err
	}
	r.PID = cmd.Process.Pid
	f.running[r.PID] = true
	return cmd.Process.Release()
}

// sweep ends the worker doomed, if it is not 0, and all that has no worker.
func (f *workerSet) sweep(doomed int) {
	proc.Sweep(func(pid int) bool { return f.running[pid] && pid != doomed }, f.note)
}

// note records the end of a child, if it was a worker.
func (f *workerSet) note(pid int, status syscall.WaitStatus) {
	if f.running[pid] {
		delete(f.running, pid)
		f.ended[pid] = status
		_ = syscall.Kill(-pid, syscall.SIGKILL) // where orphans cannot be adopted, the group is all there is
	}
}
