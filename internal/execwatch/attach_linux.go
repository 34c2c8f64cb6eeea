package execwatch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/ipc"
	"github.com/sinkguard/sinkguard/internal/reexec"
)

const starterRole reexec.Role = "sinkguard-watched"

func init() { starterRole.Play(startWatched) }

// Attach changes cmd, which is not yet started, so that decide is asked about
// its own exec and every one beneath it. The process keeps its environment,
// directory and pid. Call stop when the tree is gone: after that, and if this
// process dies, no exec in the tree succeeds.
//
// Check [Available] first. Otherwise cmd exits with a message and starts nothing.
func Attach(cmd *exec.Cmd, decide Decide) (stop func(), err error) {
	conn, peer, err := ipc.Pair[bool, bool]()
	if err != nil {
		return nil, err
	}
	if len(cmd.Args) == 0 {
		cmd.Args = []string{cmd.Path}
	}
	cmd.Args = slices.Concat([]string{string(starterRole), strconv.Itoa(ipc.FirstExtra + len(cmd.ExtraFiles)), cmd.Path}, cmd.Args)
	cmd.Path, cmd.ExtraFiles = reexec.Self(), append(slices.Clip(cmd.ExtraFiles), peer)

	serving := make(chan func(), 1)
	go func() {
		defer close(serving)
		_, files, _ := conn.Recv() // without a listener there is nothing to serve
		conn.Close()
		if len(files) == 1 {
			serving <- Serve(files[0], decide)
		}
	}()
	return sync.OnceFunc(func() {
		conn.Close()
		ipc.CloseAll(peer)
		if stop, ok := <-serving; ok {
			stop()
		}
	}), nil
}

// startWatched hands its parent a listener, and becomes the program.
func startWatched(args []string) error {
	fd, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	conn, err := ipc.Open[bool, bool](fd)
	if err != nil {
		return err
	}
	listener, err := Self()
	if err != nil {
		return err
	}
	err = conn.Send(true, listener)
	// With a listener of its own, the program could answer for itself.
	if err := cmp.Or(err, listener.Close()); err != nil {
		return err
	}
	return &os.PathError{Op: "start", Path: args[1], Err: syscall.Exec(args[1], args[2:], os.Environ())}
}

// Available returns nil if execs can be watched here, and else an error that
// wraps [ErrUnavailable] and says why not. It finds out by watching one.
func Available() error { return available() }

var available = sync.OnceValue(func() error {
	var seen Exec
	cmd := &exec.Cmd{Path: os.DevNull, Dir: "/", Env: starterRole.Command().Env}
	stop, err := Attach(cmd, func(e *Exec) bool {
		seen = *e
		return false
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	out, err := cmd.CombinedOutput()
	stop()
	switch {
	case slices.Equal(seen.Args, []string{os.DevNull}):
		return nil
	case seen.Err != nil:
		err = fmt.Errorf("the arguments of a child cannot be read (%w); see the sysctl kernel.yama.ptrace_scope", seen.Err)
	case len(out) > 0:
		err = errors.New(strings.TrimSpace(string(out)))
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
})
