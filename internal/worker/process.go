//go:build unix

package worker

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/ipc"
	"github.com/sinkguard/sinkguard/internal/proctree"
	"github.com/sinkguard/sinkguard/internal/reexec"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	role reexec.Role = "sinkguard-worker"
	// linger is how long a process may outlast its script, as the reader of a
	// process substitution does.
	linger = 150 * time.Millisecond
)

// A request sets one field. Setup comes first, and once.
type request struct {
	Setup *Setup
	Call  *Call // comes with stdout and stderr
	Stop  bool
}

// A reply answers Setup, with nothing, and each Call.
type reply struct {
	Outcome Outcome
}

func init() { role.Play(serve) }

func serve([]string) error {
	conn, err := ipc.Inherited[request, reply]()
	if err != nil {
		return err
	}
	if err := errors.Join(sandbox.Seal(), proctree.Adopt()); err != nil {
		return err
	}
	first, _, err := conn.Recv()
	if err != nil {
		return err
	}
	sh := shell{base: first.Setup.Env}
	if sh.policy, err = policy.New(first.Setup.Policy); err != nil {
		return err
	}
	if err := conn.Send(reply{}); err != nil {
		return err
	}
	// Should the supervisor be gone too, this is the last who can clean up.
	defer proctree.Sweep(nil, nil)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for {
		q, files, err := conn.Recv()
		switch {
		case err != nil:
			return nil // the server has left
		case q.Stop:
			stop()
		case len(files) != 2:
			return errors.New("the output pipes did not arrive: too many open files")
		default:
			go func() {
				outcome := sh.run(ctx, q.Call, files[0], files[1])
				ipc.CloseAll(files...)
				endStrays(ctx, &outcome)
				_ = conn.Send(reply{Outcome: outcome}) // Recv notices that the server has left
			}()
		}
	}
}

// endStrays kills what the script has left running.
func endStrays(ctx context.Context, outcome *Outcome) {
	for deadline := time.Now().Add(linger); proctree.Reap(nil); time.Sleep(2 * time.Millisecond) {
		if outcome.Refusal == nil && ctx.Err() == nil && time.Now().Before(deadline) {
			continue
		}
		for _, p := range proctree.Descendants(os.Getpid(), nil) {
			if !p.Zombie && len(outcome.Strays) < 10 && !slices.Contains(outcome.Strays, p.Name) {
				outcome.Strays = append(outcome.Strays, p.Name)
			}
		}
		if !proctree.Sweep(nil, nil) {
			outcome.Spent = true
		}
		return
	}
}
